import * as vscode from "vscode";

interface Settings {
  program: string;
  home: string;
  defaultScope: "workspace" | "global";
  notifications: "sound" | "toast" | "statusBar" | "off";
  chatTools: "runbell" | "copilotScheduler";
  confirmChatTools: "always" | "destructiveOnly" | "minimal";
  logLevel: "none" | "error" | "info" | "debug";
}

export function setting<Name extends keyof Settings>(name: Name): Settings[Name] {
  return vscode.workspace.getConfiguration("runbell").get(name) as Settings[Name];
}

export function onSettingChange(names: (keyof Settings)[], listener: () => void): vscode.Disposable {
  return vscode.workspace.onDidChangeConfiguration((change) => {
    if (names.some((name) => change.affectsConfiguration(`runbell.${name}`))) listener();
  });
}

/** The window's folders that the daemon can reach. */
export function folders(): vscode.WorkspaceFolder[] {
  return (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
}
