// This window as the daemon knows it, and the daemon's view of the tasks from here.

import { randomBytes } from "node:crypto";
import * as vscode from "vscode";
import { chatAgents, chatModels, modelName } from "./chat/offer";
import { type Daemon, Refusal } from "./daemon";
import { log, messageOf } from "./log";
import { folders } from "./settings";
import type { View } from "./shapes";
import { until } from "./waiting";

const HEARTBEAT_MS = 20_000;
const NOTHING: View = { tasks: [], missed: [], failed: [], chat_in_use: false };

/** Runs one at a time. However often it is asked meanwhile, it runs once more. */
function coalesced(job: () => Promise<void>): () => Promise<void> {
  let last = Promise.resolve();
  let next: Promise<void> | undefined;
  return () =>
    (next ??= last =
      last.then(async () => {
        next = undefined;
        await job().catch((error: unknown) => log("error", messageOf(error)));
      }));
}

export class Presence {
  readonly path = `/editors/${randomBytes(8).toString("hex")}`;
  view = NOTHING;
  isLoaded = false;
  private offer = { models: [] as string[], agents: [] as string[] };
  private focusedAt = 0;
  private readonly changes = new vscode.EventEmitter<View>();
  readonly onChange = this.changes.event;
  private readonly timer = setInterval(() => void this.survey(), HEARTBEAT_MS);
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly daemon: Daemon) {
    const beat = () => void this.beat();
    this.listeners = [
      daemon.onState((state) => {
        if (state === "connected") {
          beat();
          void this.survey();
        } else this.show(NOTHING);
      }),
      daemon.onEvent(() => void this.refresh()),
      vscode.lm.onDidChangeChatModels(() => void this.survey()),
      vscode.extensions.onDidChange(() => void this.survey()),
      vscode.workspace.onDidChangeWorkspaceFolders(beat),
      vscode.workspace.onDidGrantWorkspaceTrust(beat),
      vscode.window.onDidChangeWindowState(({ focused }) => {
        if (focused) beat();
      }),
    ];
  }

  readonly refresh = coalesced(async () => {
    if (this.daemon.state !== "connected") return;
    const language = vscode.env.language.startsWith("ja") ? "ja" : "en";
    try {
      this.show(await this.daemon.call<View>("GET", `${this.path}?language=${language}`));
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      // Not registered yet, or given up on: the next heartbeat mends both.
    }
  });

  async loaded(): Promise<void> {
    if (!(await until(() => this.isLoaded, 30)))
      throw new Error(vscode.l10n.t("Runbell's daemon does not answer. The log may say why."));
  }

  async leave(): Promise<void> {
    clearInterval(this.timer);
    for (const listener of this.listeners) listener.dispose();
    await this.daemon.call("DELETE", this.path).catch(() => undefined);
  }

  /** Apart from the heartbeat, since a provider may take long to list its models. */
  readonly survey = coalesced(async () => {
    const [models, agents] = await Promise.all([chatModels(), chatAgents()]);
    this.offer = { models: models.map(modelName), agents };
    await this.beat();
  });

  private readonly beat = coalesced(async () => {
    if (this.daemon.state !== "connected") return;
    if (vscode.window.state.focused) this.focusedAt = Date.now() / 1000;
    await this.daemon.call("PUT", this.path, {
      pid: process.pid,
      version: `${vscode.env.appName} ${vscode.version}`,
      is_trusted: vscode.workspace.isTrusted,
      focused_at: this.focusedAt,
      folders: folders().map((folder) => folder.uri.fsPath),
      ...this.offer,
    });
    await this.refresh();
  });

  private show(view: View): void {
    this.view = view;
    this.isLoaded = view !== NOTHING;
    this.changes.fire(view);
  }
}
