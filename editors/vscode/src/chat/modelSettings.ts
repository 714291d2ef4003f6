// The text of Chat's settings for its models: JSON with comments.

import { isDeepStrictEqual } from "node:util";
import { applyEdits, modify, parse, type ParseError, parseTree } from "jsonc-parser";
import { Blocked } from "./blocked";

export const FILE = "chatLanguageModels.json";
/** The name of a group that is added only to make Chat read the file. */
export const NUDGE = "Runbell, for a moment";

interface Group {
  name?: string;
  vendor?: string;
  settings?: Record<string, { reasoningEffort?: string } | undefined>;
}

interface Model {
  vendor: string;
  id: string;
}

export interface Change {
  before: string;
  after: string;
  model?: Model;
}

export function groupsIn(text: string): (Group | null)[] | undefined {
  const errors: ParseError[] = [];
  const parsed: unknown =
    parse(text.replace(/^\ufeff/, " "), errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? [];
  return !errors.length && Array.isArray(parsed) ? (parsed as (Group | null)[]) : undefined;
}

export function withEffort(text: string, model: Model, effort: string): string {
  const { vendor, id } = model;
  const { index, effort: present } = settingOf(text, model);
  if (present === effort) return text;
  const edits =
    index < 0
      ? modify(text, [-1], { name: "Copilot", vendor, settings: { [id]: { reasoningEffort: effort } } }, {})
      : modify(text, [index, "settings", id, "reasoningEffort"], effort, {});
  return applyEdits(text, edits);
}

/** The text without that change, and with whatever else has been changed since. */
export function undone(current: string, { before, after, model }: Change): string {
  if (current === after) return before;
  const nudge = validGroupsIn(current).findIndex((group) => group?.name === NUDGE);
  const text = nudge < 0 ? current : withoutGroup(current, nudge);
  // Adding the nudge makes Chat write the file without its comments.
  const isOnlyNudged = nudge >= 0 && [before, after].some((each) => isDeepStrictEqual(groupsIn(each), groupsIn(text)));
  if (isOnlyNudged) return before;
  if (!model) return text;
  const [was, set, is] = [settingOf(before, model), settingOf(after, model), settingOf(text, model)];
  if (is.effort !== set.effort) return text;
  if (was.effort) return withEffort(text, model, was.effort);
  if (was.index < 0 && isDeepStrictEqual(is.group, set.group)) return withoutGroup(text, is.index);
  const path = [is.index, "settings", model.id];
  const hasMore = Object.keys(is.group?.settings?.[model.id] ?? {}).length > 1;
  return applyEdits(text, modify(text, hasMore ? [...path, "reasoningEffort"] : path, undefined, {}));
}

function validGroupsIn(text: string): (Group | null)[] {
  const groups = groupsIn(text);
  if (!groups)
    throw new Blocked("model", `An \`effort\` cannot be set or put back, since ${FILE} is no valid list. Correct it.`);
  return groups;
}

function settingOf(text: string, { vendor, id }: Model): { index: number; group?: Group | null; effort?: string } {
  const groups = validGroupsIn(text);
  const own = groups.findLastIndex((group) => group?.vendor === vendor && group.settings?.[id]);
  const index = own < 0 ? groups.findIndex((group) => group?.vendor === vendor) : own;
  return { index, group: groups[index], effort: groups[index]?.settings?.[id]?.reasoningEffort };
}

/** Not by `modify`, which leaves a character of a list's last item behind. */
function withoutGroup(text: string, index: number): string {
  const items = parseTree(text, [], { allowTrailingComma: true })?.children ?? [];
  const [previous, item] = [items[index - 1], items[index]];
  if (!item) return text;
  const rest = text.slice(item.offset + item.length);
  return previous
    ? text.slice(0, previous.offset + previous.length) + rest
    : text.slice(0, item.offset) + rest.replace(/^\s*,/, "");
}
