// Whether the person is typing in a file. VS Code tells nothing of a terminal or of Chat's own box.

import * as vscode from "vscode";
import { until } from "./waiting";

const PAUSE_MS = 5000;

export class Typing implements vscode.Disposable {
  private lastAt = 0;
  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    const isInFront = document === vscode.window.activeTextEditor?.document && document.uri.scheme !== "output";
    const isPeekEmptied = document.isUntitled && !document.getText();
    if (isInFront && contentChanges.length && !isPeekEmptied) this.lastAt = Date.now();
  });

  async pause(signal: AbortSignal): Promise<void> {
    await until(() => signal.aborted || Date.now() - this.lastAt > PAUSE_MS, Infinity);
  }

  dispose(): void {
    this.listener.dispose();
  }
}
