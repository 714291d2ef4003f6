// What Chat offers in this window.

import * as vscode from "vscode";

export const DEFAULT_VENDOR = "copilot";

interface Manifest {
  contributes?: { chatParticipants?: { name: string; isDefault?: boolean }[] };
}

export async function chatModels(): Promise<vscode.LanguageModelChat[]> {
  return vscode.lm.selectChatModels();
}

/** As a task's `model` names it. */
export function modelName({ vendor, id }: vscode.LanguageModelChat): string {
  return vendor === DEFAULT_VENDOR ? id : `${vendor}/${id}`;
}

/** Prompt files go by the name that Chat shows. */
export function findModel(models: vscode.LanguageModelChat[], asked: string): vscode.LanguageModelChat | undefined {
  return (
    models.find((model) => modelName(model) === asked) ??
    models.find(({ vendor, id, name }) => [`${vendor}/${id}`, name, `${name} (${vendor})`].includes(asked))
  );
}

/** Modes and custom agents by name, then participants as `@name`. */
export async function chatAgents(): Promise<string[]> {
  const modes = await vscode.commands.executeCommand<{ name: string; visibility: { userInvocable: boolean } }[]>(
    "workbench.action.chat.getHandoffs",
  );
  const participants = vscode.extensions.all
    .flatMap((extension) => (extension.packageJSON as Manifest).contributes?.chatParticipants ?? [])
    .filter((participant) => !participant.isDefault);
  return [
    ...new Set([
      ...modes.filter((mode) => mode.visibility.userInvocable).map((mode) => mode.name),
      ...participants.map((participant) => `@${participant.name}`),
    ]),
  ];
}
