// The text of Chat's settings for its models: JSON with comments.

import { applyEdits, modify, parse, type ParseError } from "jsonc-parser";
import { Blocked } from "./blocked";

export const FILE = "chatLanguageModels.json";

interface Group {
  vendor?: string;
  settings?: Record<string, { reasoningEffort?: string } | undefined>;
}

export function groupsIn(text: string): (Group | null)[] | undefined {
  const errors: ParseError[] = [];
  const parsed: unknown =
    parse(text.replace(/^\ufeff/, " "), errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? [];
  return !errors.length && Array.isArray(parsed) ? (parsed as (Group | null)[]) : undefined;
}

export function withEffort(text: string, { vendor, id }: { vendor: string; id: string }, effort: string): string {
  const groups = groupsIn(text);
  if (!groups) {
    throw new Blocked("model", `\`effort\` cannot be set, since ${FILE} is not a valid list. Correct it.`);
  }
  const own = groups.findLastIndex((group) => group?.vendor === vendor && group.settings?.[id]);
  const index = own < 0 ? groups.findIndex((group) => group?.vendor === vendor) : own;
  if (groups[index]?.settings?.[id]?.reasoningEffort === effort) return text;
  const edits =
    index < 0
      ? modify(text, [-1], { name: "Copilot", vendor, settings: { [id]: { reasoningEffort: effort } } }, {})
      : modify(text, [index, "settings", id, "reasoningEffort"], effort, {});
  return applyEdits(text, edits);
}
