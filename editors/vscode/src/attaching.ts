// Choosing a new task's attachments.

import { isAbsolute, relative, sep } from "node:path";
import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Daemon } from "./daemon";
import { askChoice, type Step } from "./steps";
import { plain } from "./words";

const BROWSE = "/browse"; // which no relative path can be

/** The step keeps the answer in `chosen`, as paths from `cwd`. */
export async function attachmentStep(daemon: Daemon, cwd: string, chosen: Set<string>): Promise<Step> {
  const query = new URLSearchParams({ cwd }).toString();
  const found = await daemon.call<Record<"recommended" | "others", string[]>>("GET", `/attachments?${query}`);
  return async (place) => {
    for (;;) {
      const files = new Set([...chosen, ...found.recommended, ...found.others]);
      const items = [
        { label: `$(folder-opened) ${l10n.t("Browse...")}`, name: BROWSE, alwaysShow: true },
        ...[...files].map((name) => ({ label: plain(name), name })),
      ];
      const move = await askChoice(place, l10n.t("Files to attach, if any"), items, chosen, true);
      if (!chosen.delete(BROWSE)) return move;
      for (const name of await browse(cwd)) chosen.add(name);
    }
  };
}

async function browse(cwd: string): Promise<string[]> {
  const options = { defaultUri: vscode.Uri.file(cwd), canSelectMany: true, openLabel: l10n.t("Attach") };
  return ((await vscode.window.showOpenDialog(options)) ?? []).flatMap(({ fsPath }) => {
    const parts = relative(cwd, fsPath).split(sep);
    if (parts[0] !== ".." && !isAbsolute(parts.join(sep))) return parts.join("/");
    void vscode.window.showWarningMessage(
      l10n.t("{0} is outside the task's folder. Copy it there first.", plain(fsPath)),
    );
    return [];
  });
}
