// What needs a look, in the status bar and on the sidebar's icon.

import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Daemon } from "./daemon";
import type { Presence } from "./presence";

export function showBadge(daemon: Daemon, presence: Presence, tree: vscode.TreeView<unknown>): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "Runbell";
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");

  function update(): void {
    const { missed, failed } = presence.view;
    const isStopped = daemon.state === "stopped";
    const counts = [
      missed.length && l10n.t("{0} missed", missed.length),
      failed.length && l10n.t("{0} failed", failed.length),
    ]
      .filter(Boolean)
      .join(", ");
    item.text = isStopped ? `$(bell-slash) ${l10n.t("Runbell is stopped")}` : `$(bell-dot) Runbell: ${counts}`;
    item.command = isStopped ? "runbell.start" : "runbell.review";
    item.tooltip = isStopped
      ? l10n.t("Nothing runs until it is started. Click to start it.")
      : l10n.t("Click to look at these runs.");
    tree.badge = { value: missed.length + failed.length, tooltip: counts };
    if (isStopped || counts) item.show();
    else item.hide();
    const state = daemon.state === "connected" && !presence.isLoaded ? "starting" : daemon.state;
    void vscode.commands.executeCommand("setContext", "runbell.state", state);
  }

  return vscode.Disposable.from(item, presence.onChange(update), daemon.onState(update));
}
