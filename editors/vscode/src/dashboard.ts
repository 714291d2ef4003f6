// The daemon's own pages, in a frame.

import { randomBytes } from "node:crypto";
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { messageOf } from "./log";
import { runbell } from "./program";
import { plain } from "./words";

/** What a page says of itself, or a link that was clicked in it. */
type Message = { page: string; title: string } | { link: string };

const isForm = (page: string) => /^\/(new|tasks\/)/.test(page);

export class Dashboard implements vscode.Disposable {
  // The page that each shows now, since a person can move about in one.
  private readonly pages = new Map<vscode.WebviewPanel, string>();

  constructor(
    private readonly extension: vscode.Uri,
    private readonly daemon: Daemon,
  ) {}

  async edit(page: string, title: string): Promise<void> {
    const open = this.showing((shown) => decodeURIComponent(shown) === decodeURIComponent(page));
    if (open && !page.startsWith("/new")) open.reveal();
    else await this.load(page, title);
  }

  /** Never over a form, so that looking at a run costs no half-written task. */
  async show(page: string): Promise<void> {
    await this.load(page, "Runbell", (shown) => !isForm(shown));
  }

  dispose(): void {
    for (const panel of this.pages.keys()) panel.dispose();
  }

  private showing(fits: (page: string) => boolean): vscode.WebviewPanel | undefined {
    return [...this.pages].find(([, page]) => fits(page))?.[0];
  }

  private async load(page: string, title: string, mayReplace?: (page: string) => boolean): Promise<void> {
    const link = new URL((await runbell<{ url: string }>("ui", "--embedded")).url);
    link.searchParams.set("to", page);
    const [origin, nonce] = [await reachable(link.origin), randomBytes(16).toString("hex")];
    const panel = (mayReplace && this.showing(mayReplace)) ?? this.create(title);
    this.pages.set(panel, page);
    panel.webview.html = `<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-${nonce}'; frame-src ${origin}">
<style>html, body, iframe { width: 100%; height: 100%; margin: 0; padding: 0; border: 0; display: block }</style>
<script nonce="${nonce}">
const editor = acquireVsCodeApi();
addEventListener("message", (event) => event.origin === "${origin}" && editor.postMessage(event.data));
</script>
<iframe title="Runbell" allow="clipboard-write" src="${origin}${link.pathname}${link.search.replaceAll("&", "&amp;")}"></iframe>`;
    panel.reveal();
  }

  private create(title: string): vscode.WebviewPanel {
    const options = { enableScripts: true, enableForms: true, retainContextWhenHidden: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel("runbell", title, vscode.ViewColumn.Active, options);
    panel.iconPath = vscode.Uri.joinPath(this.extension, "media", "bell.svg");
    panel.onDidDispose(() => this.pages.delete(panel));
    panel.webview.onDidReceiveMessage((message: Message) => {
      if ("link" in message) {
        this.open(message.link).catch((error: unknown) => vscode.window.showErrorMessage(plain(messageOf(error))));
      } else {
        this.pages.set(panel, message.page);
        panel.title = message.title;
      }
    });
    return panel;
  }

  /** A browser outside is not signed in, so a run's log opens as a document. */
  private async open(link: string): Promise<void> {
    const log = /^\/api\/v1(\/runs\/\d+\/log)$/.exec(link)?.[1];
    if (log) {
      const content = await this.daemon.text(log);
      await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content, language: "log" }));
    } else if (/^(https?|mailto):/i.test(link)) await vscode.env.openExternal(vscode.Uri.parse(link));
  }
}

/** A remote window forwards the port. A proxy under a path, as code-server has, cannot serve these pages. */
async function reachable(origin: string): Promise<string> {
  const outside = new URL((await vscode.env.asExternalUri(vscode.Uri.parse(origin))).toString());
  return outside.pathname === "/" ? outside.origin : origin;
}
