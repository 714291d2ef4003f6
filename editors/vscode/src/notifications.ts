// Telling the person that a run has ended.

import { execFile } from "node:child_process";
import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Daemon } from "./daemon";
import { log } from "./log";
import type { Presence } from "./presence";
import { setting } from "./settings";
import type { Run } from "./shapes";
import { plain, word } from "./words";

// VS Code lets no extension make a sound.
const PLAYERS: Partial<Record<NodeJS.Platform, [string, string[]]>> = {
  darwin: ["afplay", ["/System/Library/Sounds/Glass.aiff"]],
  linux: ["canberra-gtk-play", ["--id", "complete"]],
  win32: ["powershell", ["-NoProfile", "-Command", "[System.Media.SystemSounds]::Asterisk.Play()"]],
};

export function notifyOfRuns(daemon: Daemon, presence: Presence): vscode.Disposable {
  return daemon.onEvent(({ kind, data }) => {
    const run = data as Run;
    // `unread` leaves out a repeated block, and an answer with nothing to report.
    if (kind !== "run" || !(run.unread || run.status === "delivered")) return;
    const scope = presence.view.tasks.find((task) => task.name === run.task)?.scope;
    if (scope === "workspace" || vscode.window.state.focused) void notify(run);
  });
}

async function notify(run: Run): Promise<void> {
  const mode = setting("notifications");
  const headline = `${run.task}: ${word(run.status, run.reason)}`;
  if (mode === "statusBar") vscode.window.setStatusBarMessage(`$(bell) ${plain(headline)}`, 15_000);
  if (mode !== "sound" && mode !== "toast") return;
  const player = PLAYERS[process.platform];
  if (mode === "sound" && player) {
    execFile(...player, { windowsHide: true }, (error) => {
      if (error) log("error", `No sound could be played: ${error.message}`);
    });
  }
  const show = run.error ? vscode.window.showWarningMessage : vscode.window.showInformationMessage;
  const button = run.waiting ? l10n.t("Reply") : l10n.t("Show Run");
  if (await show(plain(run.error ? `${headline}. ${run.error}` : headline), button)) {
    await vscode.commands.executeCommand(run.waiting ? "runbell.replyToRun" : "runbell.showRun", run.id);
  }
}
