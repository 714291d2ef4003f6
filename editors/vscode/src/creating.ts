// A new task, in a few questions. The daemon judges every answer.

import * as vscode from "vscode";
import { l10n } from "vscode";
import { attachmentStep } from "./attaching";
import { chatAgents, chatModels, modelName } from "./chat/offer";
import type { Daemon } from "./daemon";
import type { Presence } from "./presence";
import { folders, setting } from "./settings";
import type { Saved } from "./shapes";
import { askChoice, askText, type Choice, type Step, walk } from "./steps";
import { moment, plain } from "./words";

const COSTLY_INTERVAL_MS = 5 * 60_000;
const choice = (name: string): Choice => ({ label: plain(name), name });

/** Null is a global task, and undefined a cancelled choice. */
export async function folderForNewTask(): Promise<string | null | undefined> {
  return setting("defaultScope") === "global" || !folders().length ? null : chooseFolder();
}

export async function chooseFolder(): Promise<string | undefined> {
  const open = folders();
  if (!open.length) throw new Error(l10n.t("Open a folder first."));
  return (open.length > 1 ? await vscode.window.showWorkspaceFolderPick() : open[0])?.uri.fsPath;
}

export async function askAndCreate(daemon: Daemon, presence: Presence): Promise<Saved | undefined> {
  const cwd = await folderForNewTask();
  if (cwd === undefined) return;
  const typed = { prompt: "", schedule: "", name: "" };
  const [agent, model, attachments] = [new Set<string>(), new Set<string>(), new Set<string>()];
  let saved: Saved | undefined;

  const text =
    (key: keyof typeof typed, prompt: string, placeholder: string, accept?: (text: string) => unknown): Step =>
    (place) =>
      askText(place, {
        prompt,
        placeholder,
        value: typed[key],
        typed: (answer) => {
          typed[key] = answer;
          return key === "schedule" && answer ? preview(daemon, answer) : undefined;
        },
        accept: (answer) => {
          if (!answer) throw new Error(l10n.t("This cannot be empty. For example: {0}", placeholder));
          typed[key] = answer;
          return accept?.(answer);
        },
      });
  const save = async () => {
    await presence.survey(); // the daemon checks the choices against what it has last heard
    saved = await daemon.call<Saved>("POST", "/tasks", {
      ...typed,
      engine: "vscode",
      cwd,
      model: [...model][0],
      agent: agent.has("agent") ? null : [...agent][0],
      attachments: attachments.size ? [...attachments] : null,
    });
  };
  await walk(l10n.t("New Runbell Task"), [
    text("prompt", l10n.t("What should Chat do?"), l10n.t("Summarize yesterday's commits.")),
    text(
      "schedule",
      l10n.t("When? For example: weekdays at 9:00, every 2h, tomorrow at 8, 0 9 * * 1, manual"),
      "weekdays at 9:00",
      (schedule) => preview(daemon, schedule),
    ),
    async (place) => askChoice(place, l10n.t("Agent or participant"), (await chatAgents()).map(choice), agent),
    async (place) => askChoice(place, l10n.t("Model"), await models(), model),
    ...(cwd ? [await attachmentStep(daemon, cwd, attachments)] : []),
    // Saved from inside the last box, so that a refusal costs none of the answers.
    text("name", l10n.t("A name for the task"), "daily-summary", save),
  ]);
  return saved;
}

async function models(): Promise<Choice[]> {
  const offered = (await chatModels()).map((each) => ({
    label: plain(each.name),
    description: plain(modelName(each)),
    name: modelName(each),
  }));
  return [{ label: l10n.t("Default"), name: "" }, ...offered];
}

/** Throws for a schedule that could not be saved. */
async function preview(daemon: Daemon, schedule: string): Promise<vscode.InputBoxValidationMessage> {
  const forecast = (text: string) => {
    const query = new URLSearchParams({ schedule: text, count: "3" }).toString();
    return daemon.call<{ summary: string; next_runs: string[] }>("GET", `/preview?${query}`);
  };
  const { Info, Warning } = vscode.InputBoxValidationSeverity;
  const { summary, next_runs: times } = await forecast(schedule);
  if (!times.length) {
    if (summary !== (await forecast("manual")).summary)
      throw new Error(l10n.t("That has passed. Give a time to come."));
    return { message: l10n.t("No run is scheduled"), severity: Info };
  }
  const message = l10n.t("Next: {0}", times.map(moment).join(" · "));
  const isCostly = times
    .slice(1)
    .some((time, at) => Date.parse(time) - Date.parse(times[at] ?? "") < COSTLY_INTERVAL_MS);
  const warning = l10n.t("Runs are less than 5 minutes apart, which can use up an agent's quota quickly.");
  return isCostly ? { message: `${warning} ${message}`, severity: Warning } : { message, severity: Info };
}
