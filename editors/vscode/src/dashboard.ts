// The daemon's own pages, in a frame.

import * as vscode from "vscode";
import { runbell } from "./program";

export class Dashboard implements vscode.Disposable {
  // One for forms and one for the rest, so that looking at a run never costs a half-written task.
  private readonly panels = new Map<string, vscode.WebviewPanel>();

  constructor(private readonly extension: vscode.Uri) {}

  async edit(page: string, title: string): Promise<void> {
    const open = this.panels.get(page);
    if (open && !page.startsWith("/new")) open.reveal();
    else await this.load(open ? `${page} ${String(Date.now())}` : page, page, title);
  }

  async show(page: string): Promise<void> {
    await this.load("runs", page, "Runbell");
  }

  dispose(): void {
    for (const panel of this.panels.values()) panel.dispose();
  }

  private async load(key: string, page: string, title: string): Promise<void> {
    const link = new URL((await runbell<{ url: string }>("ui", "--embedded")).url);
    link.searchParams.set("to", page);
    const origin = await reachable(link.origin);
    const panel = this.panels.get(key) ?? this.create(key, title);
    panel.webview.html = `<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; frame-src ${origin}">
<style>html, body, iframe { width: 100%; height: 100%; margin: 0; padding: 0; border: 0; display: block }</style>
<iframe title="Runbell" allow="clipboard-write" src="${origin}${link.pathname}${link.search.replaceAll("&", "&amp;")}"></iframe>`;
    panel.reveal();
  }

  private create(key: string, title: string): vscode.WebviewPanel {
    const options = { enableScripts: true, enableForms: true, retainContextWhenHidden: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel("runbell", title, vscode.ViewColumn.Active, options);
    panel.iconPath = vscode.Uri.joinPath(this.extension, "media", "bell.svg");
    panel.onDidDispose(() => this.panels.delete(key));
    this.panels.set(key, panel);
    return panel;
  }
}

/** A remote window forwards the port. A proxy under a path, as code-server has, cannot serve these pages. */
async function reachable(origin: string): Promise<string> {
  const outside = new URL((await vscode.env.asExternalUri(vscode.Uri.parse(origin))).toString());
  return outside.pathname === "/" ? outside.origin : origin;
}
