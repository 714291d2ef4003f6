import * as vscode from "vscode";
import { until } from "../waiting";

export class NothingOpened extends Error {}

/** Some facts Chat gives only by opening a document. This reads it, and closes it again. */
export async function peek(
  command: string,
  isIt: (document: vscode.TextDocument) => boolean,
  secondsToBegin = 20,
): Promise<{ uri: vscode.Uri; text: string }> {
  const tabs = () => vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const uriOf = (tab: vscode.Tab) => (tab.input instanceof vscode.TabInputText ? tab.input.uri.toString() : "");
  const before = new Set(tabs().map(uriOf));
  const wereDrafts = new Set(vscode.workspace.textDocuments.filter((each) => each.isUntitled));
  await vscode.commands.executeCommand(command);
  const find = () => vscode.workspace.textDocuments.find((each) => !wereDrafts.has(each) && isIt(each));
  const isNew = (uri: string) => uri.startsWith("untitled:") && !before.has(uri);
  const hasBegun = () => find() !== undefined || tabs().map(uriOf).some(isNew);
  if (!(await until(hasBegun, secondsToBegin))) throw new NothingOpened(`${command} opened nothing.`);
  const document = await until(find, 20); // on a slow machine, a tab comes well before its text
  if (!document) throw new Error(`What ${command} opened could not be read.`);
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
