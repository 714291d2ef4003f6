// Answering a run. Allowing a command is for a person, so that is done on the run's page and not with the token.

import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Daemon } from "./daemon";
import type { Dashboard } from "./dashboard";
import type { Run } from "./shapes";
import { plain } from "./words";

/** `reference` is a run's id, or a task's name for its latest run. */
export async function reply(daemon: Daemon, dashboard: Dashboard, reference: number | string): Promise<void> {
  const run = await daemon.call<Run>("GET", `/runs/${encodeURIComponent(reference)}`);
  if (run.waiting && run.asks.length) return dashboard.show(`/runs/${String(run.id)}`);
  const text = await vscode.window.showInputBox({
    title: l10n.t("Reply to {0}", plain(run.task)),
    prompt: run.waiting ? plain(run.error ?? "") : l10n.t("It goes on in the same session, and on the same branch."),
    ignoreFocusOut: true,
  });
  if (!text) return;
  const { id } = await daemon.call<Run>("POST", `/runs/${String(run.id)}/reply`, { text });
  vscode.window.setStatusBarMessage(l10n.t("Run {0} has your reply.", id), 5000);
}
