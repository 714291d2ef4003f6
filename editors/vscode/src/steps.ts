// Questions in a row, each with Back. An answer that is refused stays in its box.

import * as vscode from "vscode";
import { messageOf } from "./log";
import { plain } from "./words";

export type Move = "on" | "back" | "out";
export interface Place {
  title: string;
  step: number;
  totalSteps: number;
}
export type Step = (place: Place) => Promise<Move>;

/** False if the person left. */
export async function walk(title: string, steps: Step[]): Promise<boolean> {
  for (let at = 0; at < steps.length;) {
    const move = await steps[at]?.({ title, step: at + 1, totalSteps: steps.length });
    if (move === "out") return false;
    at += move === "on" ? 1 : -1;
  }
  return true;
}

interface TextQuestion {
  prompt: string;
  placeholder: string;
  value: string;
  /** At each key, so that going back loses nothing. What it returns or throws is shown. */
  typed: (text: string) => Promise<vscode.InputBoxValidationMessage | undefined> | undefined;
  /** Throws to refuse the answer. */
  accept: (text: string) => unknown;
}

export function askText(place: Place, { typed, accept, ...shown }: TextQuestion): Promise<Move> {
  const box = Object.assign(vscode.window.createInputBox(), shown);
  const refusal = (error: unknown) => plain(messageOf(error));
  box.onDidChangeValue(async (text) => {
    const message = await typed(text.trim())?.catch(refusal);
    if (text === box.value) box.validationMessage = message;
  });
  return moveIn(box, place, async () => {
    try {
      await accept(box.value.trim());
      return true;
    } catch (error) {
      box.validationMessage = refusal(error);
      return false;
    }
  });
}

export interface Choice extends vscode.QuickPickItem {
  name: string;
}

/** `chosen` holds the names: those to start from, and then the answer. */
export function askChoice(
  place: Place,
  placeholder: string,
  items: Choice[],
  chosen: Set<string>,
  canSelectMany = false,
): Promise<Move> {
  const list = Object.assign(vscode.window.createQuickPick<Choice>(), { placeholder, items, canSelectMany });
  list.matchOnDescription = true;
  const earlier = items.filter(({ name }) => chosen.has(name));
  if (earlier.length) list[canSelectMany ? "selectedItems" : "activeItems"] = earlier;
  return moveIn(list, place, () => {
    if (!canSelectMany && !list.selectedItems.length) return false;
    chosen.clear();
    for (const { name } of list.selectedItems) chosen.add(name);
    return true;
  });
}

function moveIn(
  input: vscode.InputBox | vscode.QuickPick<Choice>,
  place: Place,
  accepts: () => boolean | Promise<boolean>,
): Promise<Move> {
  Object.assign(input, place, { ignoreFocusOut: true, buttons: place.step > 1 ? [vscode.QuickInputButtons.Back] : [] });
  return new Promise<Move>((resolve) => {
    input.onDidHide(() => resolve("out"));
    input.onDidTriggerButton(() => resolve("back"));
    input.onDidAccept(async () => {
      if (input.busy) return;
      input.busy = true;
      if (await accepts()) resolve("on");
      input.busy = false;
    });
    input.show();
  }).finally(() => input.dispose());
}
