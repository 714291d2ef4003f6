// Chat takes a model's effort only from chatLanguageModels.json, so it is set there for one reply.

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { log, messageOf } from "../log";
import { until } from "../waiting";
import { Blocked } from "./blocked";
import { FILE, groupsIn, withEffort } from "./modelSettings";
import { DEFAULT_VENDOR } from "./offer";
import { peek } from "./peek";

const NUDGE = "Runbell, for a moment";
const KEY = "effortToRestore";

interface Change {
  uri: string;
  before: string;
  after: string;
}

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
    await this.state.update(KEY, { uri: this.uri.toString(), before, after } satisfies Change);
    await write(this.uri, after);
  }

  /** Unless someone has changed the file since. */
  async restore(): Promise<void> {
    const change = this.state.get<Change>(KEY);
    if (!change) return;
    const uri = vscode.Uri.parse(change.uri);
    const current = await read(uri);
    if (isDeepStrictEqual(groupsIn(current), groupsIn(change.after)) || current.includes(NUDGE))
      await write(uri, change.before);
    await this.state.update(KEY, undefined);
  }
}

async function read(uri: vscode.Uri): Promise<string> {
  return Buffer.from(await vscode.workspace.fs.readFile(uri)).toString();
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
    throw new Blocked("model", `\`effort\` cannot be set, since Chat did not read ${FILE}. Reload the window.`);
  await vscode.lm.selectChatModels({ vendor: DEFAULT_VENDOR }); // applies the settings to the models
}

/** Chat reads an open document in place of the file, so that must change too. */
async function save(uri: vscode.Uri, text: string): Promise<void> {
  const opened = () => vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  await until(() => !opened(), 3); // Chat itself has it open for a moment
  const document = opened();
  if (!document) return vscode.workspace.fs.writeFile(uri, Buffer.from(text));
  if (document.isDirty)
    throw new Blocked("model", `\`effort\` cannot be set while ${FILE} has unsaved changes. Save it.`);
  const edit = new vscode.WorkspaceEdit();
  edit.replace(uri, new vscode.Range(0, 0, document.lineCount, 0), text.replace(/^\ufeff/, ""));
  await vscode.workspace.applyEdit(edit);
  await document.save();
}
