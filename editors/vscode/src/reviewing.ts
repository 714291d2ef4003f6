// What the badge counts, as a list to work through.

import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Daemon } from "./daemon";
import type { Dashboard } from "./dashboard";
import type { Presence } from "./presence";
import { plain, word } from "./words";

interface Choice extends vscode.QuickPickItem {
  act: () => Promise<unknown>;
}

export async function review(daemon: Daemon, presence: Presence, dashboard: Dashboard): Promise<void> {
  const { missed, failed } = presence.view;
  const markRead = (ids: number[]) => daemon.call("POST", "/inbox/read", { ids });
  const choices: Choice[] = [
    ...missed.flatMap(({ id, task }) => {
      const settle = (action: string) => () => daemon.call("POST", "/missed", { action, run: String(id) });
      return [
        { label: `$(play) ${plain(task)}`, description: l10n.t("Missed: run it now"), act: settle("run") },
        { label: `$(debug-step-over) ${plain(task)}`, description: l10n.t("Missed: skip it"), act: settle("skip") },
      ];
    }),
    ...failed.map(({ id, task, status, reason, error }) => ({
      label: `$(error) ${plain(task)}`,
      description: word(status, reason),
      detail: plain(error ?? ""),
      act: () => Promise.all([dashboard.show(`/runs/${String(id)}`), markRead([id])]),
    })),
  ];
  if (failed.length)
    choices.push({
      label: `$(check-all) ${l10n.t("Mark the failures as read")}`,
      act: () => markRead(failed.map(({ id }) => id)),
    });
  const placeHolder = choices.length
    ? l10n.t("Missed and failed runs")
    : l10n.t("Nothing was missed, and nothing has failed.");
  await (await vscode.window.showQuickPick(choices, { placeHolder, matchOnDescription: true }))?.act();
}
