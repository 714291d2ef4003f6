// A new task, in a few questions. The daemon judges every answer.

import * as vscode from "vscode";
import { l10n } from "vscode";
import { chatAgents, chatModels, modelName } from "./chat/offer";
import { type Daemon, Refusal } from "./daemon";
import { messageOf } from "./log";
import type { Presence } from "./presence";
import { folders, setting } from "./settings";
import type { Saved } from "./shapes";
import { moment, plain } from "./words";

const STEPS = 6;
const title = (step: number) => `${l10n.t("New Runbell Task")} (${String(step)}/${String(STEPS)})`;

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
  const prompt = await askText(1, l10n.t("What should Chat do?"), l10n.t("Summarize yesterday's commits."));
  if (!prompt) return;
  const schedule = await askText(
    2,
    l10n.t("When? For example: weekdays at 9:00, every 2h, tomorrow at 8, 0 9 * * 1, manual"),
    "weekdays at 9:00",
    (text) => preview(daemon, text),
  );
  if (!schedule) return;
  const agents = (await chatAgents()).map((name) => ({ label: plain(name), name }));
  const agent = await pick(3, l10n.t("Agent or participant"), agents);
  if (!agent) return;
  const models = (await chatModels()).map((each) => ({
    label: plain(each.name),
    description: plain(modelName(each)),
    name: modelName(each),
  }));
  const model = await pick(4, l10n.t("Model"), [{ label: l10n.t("Default"), name: "" }, ...models]);
  if (!model) return;
  const attachments = cwd ? await askAttachments(daemon, cwd) : [];
  if (!attachments) return;
  const keys = {
    engine: "vscode",
    prompt,
    schedule,
    cwd,
    model: model.name,
    agent: agent.name === "agent" ? null : agent.name,
    attachments: attachments.length ? attachments : null,
  };
  await presence.survey(); // the daemon checks the choices against what it has last heard
  // Saved from inside the last box, so that a refusal costs none of the answers.
  return askNameAndSave((name) => daemon.call<Saved>("POST", "/tasks", { name, ...keys }));
}

async function askText(
  step: number,
  prompt: string,
  placeHolder: string,
  validateInput?: vscode.InputBoxOptions["validateInput"],
): Promise<string | undefined> {
  return (
    await vscode.window.showInputBox({ title: title(step), prompt, placeHolder, validateInput, ignoreFocusOut: true })
  )?.trim();
}

async function pick<Item extends vscode.QuickPickItem>(
  step: number,
  placeHolder: string,
  items: Item[],
): Promise<Item | undefined> {
  return vscode.window.showQuickPick(items, {
    title: title(step),
    placeHolder,
    matchOnDescription: true,
    ignoreFocusOut: true,
  });
}

async function preview(
  daemon: Daemon,
  schedule: string,
): Promise<vscode.InputBoxValidationMessage | string | undefined> {
  if (!schedule.trim()) return undefined;
  try {
    const query = new URLSearchParams({ schedule, count: "3" }).toString();
    const { next_runs: times } = await daemon.call<{ next_runs: string[] }>("GET", `/preview?${query}`);
    const message = times.length ? l10n.t("Next: {0}", times.map(moment).join(" · ")) : l10n.t("No run is scheduled");
    return { message, severity: vscode.InputBoxValidationSeverity.Info };
  } catch (error) {
    return plain(messageOf(error));
  }
}

async function askAttachments(daemon: Daemon, cwd: string): Promise<string[] | undefined> {
  const query = new URLSearchParams({ cwd }).toString();
  const { recommended, others } = await daemon.call<Record<"recommended" | "others", string[]>>(
    "GET",
    `/attachments?${query}`,
  );
  const items = [...recommended, ...others].map((path) => ({ label: plain(path), path }));
  if (!items.length) return [];
  const options = {
    title: title(5),
    placeHolder: l10n.t("Files to attach, if any"),
    canPickMany: true,
    ignoreFocusOut: true,
  } as const;
  return (await vscode.window.showQuickPick(items, options))?.map(({ path }) => path);
}

function askNameAndSave(save: (name: string) => Promise<Saved>): Promise<Saved | undefined> {
  const box = vscode.window.createInputBox();
  Object.assign(box, {
    title: title(STEPS),
    prompt: l10n.t("A name for the task"),
    placeholder: "daily-summary",
    ignoreFocusOut: true,
  });
  return new Promise<Saved | undefined>((resolve) => {
    box.onDidChangeValue(() => (box.validationMessage = undefined));
    box.onDidHide(() => resolve(undefined));
    box.onDidAccept(() => {
      if (box.busy) return;
      box.busy = true;
      save(box.value.trim()).then(resolve, (error: unknown) => {
        box.busy = false;
        box.validationMessage = plain(
          error instanceof Refusal ? error.message : l10n.t("Runbell's daemon is not running."),
        );
      });
    });
    box.show();
  }).finally(() => box.dispose());
}
