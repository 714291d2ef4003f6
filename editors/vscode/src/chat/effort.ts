// Chat takes a model's effort only from chatLanguageModels.json, so it is set there for one reply.

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { log, messageOf } from "../log";
import { until } from "../waiting";
import { Blocked } from "./blocked";
import { type Change, FILE, groupsIn, NUDGE, undone, withEffort } from "./modelSettings";
import { DEFAULT_VENDOR } from "./offer";
import { peek } from "./peek";

const KEY = "effortToRestore";

type ChangedFile = Change & { uri: string };

export class Effort {
  private uri?: vscode.Uri;

  /** `state` outlives a window that closes in the middle of a reply. */
  constructor(private readonly state: vscode.Memento) {}

  async set(model: vscode.LanguageModelChat, effort: string): Promise<void> {
    if (model.vendor !== DEFAULT_VENDOR) {
      throw new Blocked("model", "In Chat, `effort` can be set only for Copilot's own models. Remove it.");
    }
    // Chat knows where the file is, whatever the profile and on whichever side of a remote connection.
    this.uri ??= (await peek("workbench.action.openLanguageModelsJson", ({ uri }) => uri.path.endsWith(FILE))).uri;
    const before = await read(this.uri);
    const after = withEffort(before, model, effort);
    if (after === before) return;
    const change = { uri: this.uri.toString(), before, after, model: { vendor: model.vendor, id: model.id } };
    await this.state.update(KEY, change satisfies ChangedFile);
    await write(this.uri, after);
  }

  async restore(): Promise<void> {
    const change = this.state.get<ChangedFile>(KEY);
    if (!change) return;
    const uri = vscode.Uri.parse(change.uri);
    const current = await read(uri);
    const restored = undone(current, change);
    if (restored !== current) await write(uri, restored);
    await this.state.update(KEY, undefined);
  }
}

async function read(uri: vscode.Uri): Promise<string> {
  try {
    return Buffer.from(await vscode.workspace.fs.readFile(uri)).toString();
  } catch (error) {
    if (error instanceof vscode.FileSystemError && error.code === "FileNotFound") return "[]"; // as Chat makes it
    throw error;
  }
}

/**
 * Chat may miss a change to the file, as it does in code-server. Adding a group makes it read the file again, and
 * write back what it has read, which shows that the change has arrived.
 */
async function write(uri: vscode.Uri, text: string): Promise<void> {
  const hasArrived = await until(async () => {
    await save(uri, text);
    await vscode.commands
      .executeCommand("lm.addLanguageModelsProviderGroup", { name: NUDGE, vendor: DEFAULT_VENDOR })
      .then(undefined, (error: unknown) => log("debug", messageOf(error)));
    return isDeepStrictEqual(groupsIn(await read(uri)), [
      ...(groupsIn(text) ?? []),
      { name: NUDGE, vendor: DEFAULT_VENDOR },
    ]);
  }, 30);
  await save(uri, text);
  if (!hasArrived)
    throw new Blocked(
      "model",
      `An \`effort\` cannot be set or put back: Chat did not read ${FILE}. Reload the window.`,
    );
  await vscode.lm.selectChatModels({ vendor: DEFAULT_VENDOR }); // applies the settings to the models
}

/** Chat reads an open document in place of the file, so that must change too. */
async function save(uri: vscode.Uri, text: string): Promise<void> {
  const opened = () => vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  await until(() => !opened(), 3); // Chat itself has it open for a moment
  const document = opened();
  if (!document) return vscode.workspace.fs.writeFile(uri, Buffer.from(text));
  if (document.isDirty)
    throw new Blocked("model", `An \`effort\` cannot be set or put back while ${FILE} has unsaved changes. Save it.`);
  const edit = new vscode.WorkspaceEdit();
  edit.replace(uri, new vscode.Range(0, 0, document.lineCount, 0), text.replace(/^\ufeff/, ""));
  await vscode.workspace.applyEdit(edit);
  await document.save();
}
