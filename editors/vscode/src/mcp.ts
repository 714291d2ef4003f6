// Runbell's own MCP server, offered to Chat's agent mode.

import { homedir } from "node:os";
import * as vscode from "vscode";
import { commandLine } from "./program";
import { folders, onSettingChange, setting } from "./settings";

const CONFIRM = { always: "always", destructiveOnly: "destructive", minimal: "never" };

export function offerTools(): vscode.Disposable {
  const changes = new vscode.EventEmitter<void>();
  const changed = () => changes.fire();
  return vscode.Disposable.from(
    onSettingChange(["program", "home", "confirmChatTools"], changed),
    vscode.workspace.onDidGrantWorkspaceTrust(changed),
    vscode.workspace.onDidChangeWorkspaceFolders(changed),
    vscode.lm.registerMcpServerDefinitionProvider("runbell", {
      onDidChangeMcpServerDefinitions: changes.event,
      provideMcpServerDefinitions() {
        if (!vscode.workspace.isTrusted) return [];
        const project = folders()[0]?.uri.fsPath ?? homedir();
        const line = commandLine(
          "mcp",
          "--client",
          "vscode",
          "--project",
          project,
          "--confirm",
          CONFIRM[setting("confirmChatTools")],
        );
        return [new vscode.McpStdioServerDefinition("Runbell", ...line)];
      },
    }),
  );
}
