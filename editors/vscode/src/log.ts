import * as vscode from "vscode";
import { setting } from "./settings";

const LEVELS = ["none", "error", "info", "debug"];

export const channel = vscode.window.createOutputChannel("Runbell");

export function log(level: "error" | "info" | "debug", text: string): void {
  if (LEVELS.indexOf(level) <= LEVELS.indexOf(setting("logLevel"))) {
    channel.appendLine(`${new Date().toLocaleString("sv")} [${level}] ${text}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
