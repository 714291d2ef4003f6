// The sidebar: tasks by scope, each with its next run and its last outcome.

import * as vscode from "vscode";
import { l10n } from "vscode";
import type { Presence } from "./presence";
import type { Scope, Task } from "./shapes";
import { faultIn, moment, word } from "./words";

const MOST_EXPANDED = 8;
const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
const ICONS: Record<string, [string, string?] | undefined> = {
  running: ["play-circle", "charts.blue"],
  pending: ["watch"],
  completed: ["pass", "testing.iconPassed"],
  delivered: ["send"],
  failed: ["error", "testing.iconFailed"],
  blocked: ["warning", "list.warningForeground"],
  unknown: ["question", "list.warningForeground"],
  cancelled: ["circle-slash"],
  skipped: ["debug-step-over"],
  disabled: ["debug-pause", "disabledForeground"],
  paused: ["debug-pause", "list.warningForeground"],
  needs_approval: ["shield", "list.warningForeground"],
  invalid: ["error", "testing.iconFailed"],
};

export class Row extends vscode.TreeItem {
  children: Row[] = [];
  task?: Task;
}

export class TaskTree implements vscode.TreeDataProvider<Row> {
  private readonly changes = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changes.event;

  constructor(private readonly presence: Presence) {
    let shown = "";
    presence.onChange(({ tasks }) => {
      const current = JSON.stringify([tasks, new Date().toDateString()]);
      if (current !== shown) this.changes.fire(undefined);
      shown = current;
    });
  }

  getTreeItem(row: Row): Row {
    return row;
  }

  getChildren(parent?: Row): Row[] {
    if (parent) return parent.children;
    const { tasks } = this.presence.view;
    const titles: [Scope, string][] = [
      ["workspace", l10n.t("This workspace")],
      ["global", l10n.t("Global")],
      ["elsewhere", l10n.t("Other folders")],
    ];
    return titles.flatMap(([scope, title]) => {
      const own = tasks.filter((task) => task.scope === scope);
      const group = new Row(title, scope === "elsewhere" ? Collapsed : Expanded);
      group.id = scope;
      group.description = String(own.length);
      group.children = own.map((task) => taskRow(task, own.length <= MOST_EXPANDED));
      return own.length ? [group] : [];
    });
  }
}

function icon(name: string | null): vscode.ThemeIcon {
  const [id, colour] = ICONS[name ?? ""] ?? ["bell"];
  return new vscode.ThemeIcon(id, colour ? new vscode.ThemeColor(colour) : undefined);
}

function taskRow(task: Task, isExpanded: boolean): Row {
  const row = new Row(task.name, isExpanded ? Expanded : Collapsed);
  const [next, last] = [nextOf(task), lastOf(task)];
  row.task = task;
  row.description = task.summary ?? undefined;
  row.iconPath = icon(task.last_status === "running" || !ICONS[task.state] ? task.last_status : task.state);
  row.tooltip = [
    task.name,
    task.description,
    task.summary,
    next,
    last,
    task.engine,
    task.scope !== "global" && task.cwd,
  ]
    .filter(Boolean)
    .join("\n");
  row.contextValue = [
    "task",
    task.enabled && task.state !== "paused" ? "on" : "off",
    task.scope,
    ["running", "pending"].includes(task.last_status ?? "") ? "busy" : "idle",
  ].join(" ");
  if (next) row.children.push(detail(next, task.error ? "runbell.openFile" : "runbell.edit", { task }));
  if (last) row.children.push(detail(last, "runbell.showRun", task.last_run_id));
  if (!row.children.length) row.collapsibleState = None;
  // Under the same id, a row that gets its first child would stay folded.
  row.id = `${row.children.length ? "branch" : "leaf"} ${task.name}`;
  return row;
}

function detail(text: string, command: string, argument: unknown): Row {
  const row = new Row(text, None);
  row.command = { command, title: text, arguments: [argument] };
  return row;
}

function nextOf({ state, error, next_run }: Task): string | undefined {
  if (error) return `${word(state)}: ${faultIn(error).text}`;
  if (state !== "active") return word(state);
  return next_run ? l10n.t("Next: {0}", moment(next_run)) : undefined;
}

function lastOf({ last_status, last_reason, last_run }: Task): string | undefined {
  if (!last_status || !last_run) return undefined;
  if (last_reason === "editor") return l10n.t("Waits for a trusted window on its folder");
  const reason = last_reason && !["error", "question"].includes(last_reason) ? ` (${last_reason})` : "";
  return `${word(last_status, last_reason)}${reason}: ${moment(last_run)}`;
}
