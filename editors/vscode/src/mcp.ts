// Runbell's own MCP server, offered to Chat's agent mode.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { commandLine } from "./program";
import { folders, onSettingChange, setting } from "./settings";

const CONFIRM = { always: "always", destructiveOnly: "destructive", minimal: "never" };
const TOOLS = { runbell: "runbell", copilotScheduler: "copilot" };

/** Whoever had Copilot Scheduler always ask is still asked, until they choose otherwise here. */
function confirmation(): keyof typeof CONFIRM {
  const chosen = (name: string) => vscode.workspace.getConfiguration().inspect(name)?.globalValue;
  const wasAlways = chosen("copilotScheduler.lmTools.confirmationMode") === "always";
  return wasAlways && !chosen("runbell.confirmChatTools") ? "always" : setting("confirmChatTools");
}

export function offerTools(): vscode.Disposable {
  const changes = new vscode.EventEmitter<void>();
  const changed = () => changes.fire();
  return vscode.Disposable.from(
    onSettingChange(["program", "home", "chatTools", "confirmChatTools"], changed),
    vscode.workspace.onDidGrantWorkspaceTrust(changed),
    vscode.workspace.onDidChangeWorkspaceFolders(changed),
    vscode.lm.registerMcpServerDefinitionProvider("runbell", {
      onDidChangeMcpServerDefinitions: changes.event,
      provideMcpServerDefinitions() {
        if (!vscode.workspace.isTrusted) return [];
        const project = folders()[0]?.uri.fsPath ?? homedir();
        const line = commandLine(
          "mcp",
          "--tools",
          TOOLS[setting("chatTools")],
          "--client",
          "vscode",
          "--project",
          project,
          "--confirm",
          CONFIRM[confirmation()],
        );
        return [new vscode.McpStdioServerDefinition("Runbell", ...line)];
      },
    }),
  );
}
