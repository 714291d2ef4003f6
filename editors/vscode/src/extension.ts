import * as vscode from "vscode";
import { Asks } from "./asks";
import { showBadge } from "./badge";
import { Chat } from "./chat/chat";
import { registerCommands } from "./commands";
import { Daemon } from "./daemon";
import { Dashboard } from "./dashboard";
import { helpInTaskFiles } from "./frontmatter";
import { channel } from "./log";
import { offerTools } from "./mcp";
import { notifyOfRuns } from "./notifications";
import { Presence } from "./presence";
import { onSettingChange } from "./settings";
import { TaskTree } from "./tree";
import { Typing } from "./typing";

let leave: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const daemon = new Daemon();
  const presence = new Presence(daemon);
  const typing = new Typing();
  const chat = new Chat(context, typing);
  const asks = new Asks(daemon, presence, chat);
  const dashboard = new Dashboard(context.extensionUri, daemon);
  const tree = vscode.window.createTreeView("runbell.tasks", { treeDataProvider: new TaskTree(presence) });
  const start = () => void vscode.commands.executeCommand("runbell.start");
  context.subscriptions.push(
    channel,
    daemon,
    dashboard,
    tree,
    typing,
    ...registerCommands(daemon, presence, dashboard),
    showBadge(daemon, presence, tree),
    notifyOfRuns(daemon, presence),
    helpInTaskFiles(daemon, presence),
    offerTools(),
    onSettingChange(["program", "home"], start),
  );
  const firstLull = presence.onChange(({ chat_in_use }) => {
    if (!presence.isLoaded || chat_in_use) return;
    firstLull.dispose();
    chat.tidyUp(); // after a window that closed in the middle of a reply
  });
  leave = () => {
    asks.dispose();
    return presence.leave();
  };
  start();
}

export async function deactivate(): Promise<void> {
  await leave?.();
}
