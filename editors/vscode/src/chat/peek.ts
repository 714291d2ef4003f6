import * as vscode from "vscode";
import { until } from "../waiting";

/** Some facts Chat gives only by opening a document. This reads it, and closes it again. */
export async function peek(
  command: string,
  isIt: (document: vscode.TextDocument) => boolean,
  seconds = 20,
): Promise<{ uri: vscode.Uri; text: string }> {
  const tabs = () => vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const uriOf = (tab: vscode.Tab) => (tab.input instanceof vscode.TabInputText ? tab.input.uri.toString() : "");
  const before = new Set(tabs().map(uriOf));
  const wereDrafts = new Set(vscode.workspace.textDocuments.filter((each) => each.isUntitled));
  await vscode.commands.executeCommand(command);
  const document = await until(
    () => vscode.workspace.textDocuments.find((each) => !wereDrafts.has(each) && isIt(each)),
    seconds,
  );
  if (!document) throw new Error(`${command} opened nothing.`);
  const text = document.getText();
  if (document.isUntitled) {
    const emptying = new vscode.WorkspaceEdit(); // or closing it would ask to save
    emptying.delete(document.uri, new vscode.Range(0, 0, document.lineCount, 0));
    await vscode.workspace.applyEdit(emptying);
  }
  const name = document.uri.toString();
  if (!before.has(name)) await vscode.window.tabGroups.close(tabs().filter((tab) => uriOf(tab) === name));
  return { uri: document.uri, text };
}
