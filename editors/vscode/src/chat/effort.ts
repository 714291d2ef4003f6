// Chat takes a model's effort only from chatLanguageModels.json, so it is set there for one reply.

import { applyEdits, modify, parse, type ParseError } from "jsonc-parser";
import * as vscode from "vscode";
import { until } from "../waiting";
import { Blocked } from "./blocked";
import { DEFAULT_VENDOR } from "./offer";
import { peek } from "./peek";

const FILE = "chatLanguageModels.json";
const KEY = "effortToRestore";

interface Group {
  vendor?: string;
  settings?: Record<string, { reasoningEffort?: string } | undefined>;
}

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
    if ((await read(uri)) === change.after) await write(uri, change.before);
    await this.state.update(KEY, undefined);
  }
}

function withEffort(text: string, { vendor, id }: vscode.LanguageModelChat, effort: string): string {
  const errors: ParseError[] = [];
  const parsed: unknown =
    parse(text.replace(/^\ufeff/, " "), errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? [];
  if (errors.length || !Array.isArray(parsed)) {
    throw new Blocked(
      "model",
      `\`effort\` cannot be set, since ${FILE} is not a valid list. Correct it with "Chat: Open Language Models (JSON)".`,
    );
  }
  const groups = parsed as (Group | null)[];
  const own = groups.findLastIndex((group) => group?.vendor === vendor && group.settings?.[id]);
  const index = own < 0 ? groups.findIndex((group) => group?.vendor === vendor) : own;
  if (groups[index]?.settings?.[id]?.reasoningEffort === effort) return text;
  if (index < 0 && vendor !== DEFAULT_VENDOR) {
    throw new Blocked(
      "model",
      `Chat keeps no settings for the models of ${vendor}, so \`effort\` cannot be set. Remove it.`,
    );
  }
  const edits =
    index < 0
      ? modify(text, [-1], { name: "Copilot", vendor, settings: { [id]: { reasoningEffort: effort } } }, {})
      : modify(text, [index, "settings", id, "reasoningEffort"], effort, {});
  return applyEdits(text, edits);
}

async function read(uri: vscode.Uri): Promise<string> {
  return Buffer.from(await vscode.workspace.fs.readFile(uri)).toString();
}

/** Chat reloads the file on the same event as an open document does, which is the only sign of it. */
async function write(uri: vscode.Uri, text: string): Promise<void> {
  const document = await vscode.workspace.openTextDocument(uri);
  if (document.isDirty)
    throw new Blocked("model", `\`effort\` cannot be set while ${FILE} has unsaved changes. Save it.`);
  await vscode.workspace.fs.writeFile(uri, Buffer.from(text));
  const squeezed = (each: string) => each.replace(/\s/g, "");
  if (!(await until(() => squeezed(document.getText()) === squeezed(text), 30))) {
    throw new Blocked("model", `\`effort\` cannot be set, since VS Code did not reload ${FILE}. Reload the window.`);
  }
  await vscode.lm.selectChatModels(); // applies the settings to the models
}
