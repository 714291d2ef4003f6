// Answering what runs ask of this window. The daemon has chosen the window and the moment.

import { realpath } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Chat } from "./chat/chat";
import { type Daemon, Refusal } from "./daemon";
import { log, messageOf } from "./log";
import type { Presence } from "./presence";
import type { Ask, Look } from "./shapes";

const POLL_MS = 400;
const MAX_PROMPT_BYTES = 1024 ** 2;

export class Asks implements vscode.Disposable {
  private readonly begun = new Map<string, AbortController>();
  private isPolling = false;
  private isClosing = false;
  private readonly listener: vscode.Disposable;

  constructor(
    private readonly daemon: Daemon,
    private readonly presence: Presence,
    private readonly chat: Chat,
  ) {
    this.listener = presence.onChange(() => void this.poll());
  }

  dispose(): void {
    this.isClosing = true;
    this.listener.dispose();
  }

  private async poll(): Promise<void> {
    if (this.isPolling) return;
    this.isPolling = true;
    while (!this.isClosing && this.presence.isLoaded && (this.presence.view.chat_in_use || this.begun.size)) {
      try {
        this.take(await this.daemon.call<Ask[]>("POST", `${this.presence.path}/asks`));
      } catch (error) {
        log("debug", `Asks could not be fetched: ${messageOf(error)}`);
      }
      await sleep(POLL_MS);
    }
    this.isPolling = false;
  }

  private take(asks: Ask[]): void {
    for (const [id, controller] of this.begun) {
      if (asks.some((ask) => ask.id === id)) continue;
      controller.abort(); // its run has ended: answered, cancelled or out of time
      this.begun.delete(id);
    }
    for (const ask of asks.filter(({ id }) => !this.begun.has(id))) {
      const controller = new AbortController();
      this.begun.set(ask.id, controller);
      this.answer(ask, controller.signal).catch((error: unknown) => log("error", messageOf(error)));
    }
  }

  private async answer({ id, question }: Ask, signal: AbortSignal): Promise<void> {
    const reply =
      question.kind === "look"
        ? { kind: "seen", ...(await look(question)) }
        : { kind: "outcome", ...(await this.chat.send(question, signal)) };
    // Kept until the daemon has it, through a restart.
    while (!signal.aborted && !this.isClosing) {
      try {
        await this.daemon.call("PUT", `${this.presence.path}/asks/${id}`, { reply });
        return;
      } catch (error) {
        if (error instanceof Refusal && error.status < 500) throw error;
        await sleep(POLL_MS);
      }
    }
  }
}

async function look({ path }: Look): Promise<object> {
  // A server's extensions outlive a browser that has gone. Such a window never answers this, and gets no prompt.
  await vscode.commands.getCommands();
  const isFile = (editor?: vscode.TextEditor) => editor?.document.uri.scheme === "file";
  const shown = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].find(isFile);
  let unsaved: string | undefined;
  for (const document of vscode.workspace.textDocuments.filter((each) => path && each.isDirty)) {
    const real = document.uri.scheme === "file" && (await realpath(document.uri.fsPath).catch(() => undefined));
    if (real === path) unsaved = document.getText();
  }
  if (Buffer.byteLength(JSON.stringify(unsaved ?? "")) > MAX_PROMPT_BYTES) return { is_too_large: true };
  return { workspace: vscode.workspace.name ?? "", filepath: shown?.document.uri.fsPath ?? "", unsaved };
}
