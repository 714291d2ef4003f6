// The commands of the palette and the menus.

import * as vscode from "vscode";
import { l10n } from "vscode";
import { askAndCreate, chooseFolder, folderForNewTask } from "./creating";
import { type Daemon, taskPath } from "./daemon";
import type { Dashboard } from "./dashboard";
import { channel, log, messageOf } from "./log";
import type { Presence } from "./presence";
import { INSTALL_COMMAND, NotInstalled } from "./program";
import { reply } from "./replying";
import { review } from "./reviewing";
import type { Saved, Task } from "./shapes";
import type { Row } from "./tree";
import { moment, plain } from "./words";

type Command = (argument: never) => unknown;
const run = vscode.commands.executeCommand;
const isBusy = (task: Task) => ["running", "pending"].includes(task.last_status ?? "");
/** A `cwd` list makes several tasks of one file, each named FILE@FOLDER. */
const fileOf = (task: Task) => task.name.replace(/@.*/s, "");
const foldersOf = (tasks: Task[]) =>
  tasks.length > 1 ? l10n.t("This goes for all its folders: {0}", tasks.map((task) => task.cwd).join(", ")) : "";

export function registerCommands(daemon: Daemon, presence: Presence, dashboard: Dashboard): vscode.Disposable[] {
  const post = (task: Task, action: string) => daemon.call<Saved>("POST", `${taskPath(task.name)}/${action}`);
  const promptOf = (task: Task) =>
    daemon.call<{ prompt: string; path: string }>("GET", `${taskPath(task.name)}/prompt`);
  const cancel = (task: Task) => daemon.call("POST", `/runs/${String(task.last_run_id)}/cancel`);
  const onFile = (task: Task, action: string) => post({ ...task, name: fileOf(task) }, action);
  const turn = async (task: Task, action: string, all: string) => {
    const folders = foldersOf(presence.view.tasks.filter((each) => fileOf(each) === fileOf(task)));
    const options = { modal: true, detail: folders };
    if (folders && !(await vscode.window.showWarningMessage(plain(fileOf(task)), options, all))) return;
    const saved = await onFile(task, action);
    if (action === "enable") warn(saved);
  };

  /** From a row's menu, or else by asking. */
  const onTask =
    (act: (task: Task) => unknown, fits: (task: Task) => boolean = () => true) =>
    async (row?: Row) => {
      const task = row?.task ?? (await chooseTask(presence.view.tasks.filter(fits)));
      if (task) await act(task);
    };

  const writing: Record<string, Command> = {
    create: async () => {
      const saved = await askAndCreate(daemon, presence);
      if (saved) void announce(saved);
    },
    createInEditor: async () => {
      const cwd = await folderForNewTask();
      const query = new URLSearchParams({ engine: "vscode", cwd: cwd ?? "" }).toString();
      if (cwd !== undefined) await dashboard.edit(`/new?${query}`, l10n.t("New Runbell Task"));
    },
    edit: onTask((task) => dashboard.edit(taskPath(task.name), task.name)),
    delete: onTask(async (task) => {
      const all = presence.view.tasks.filter((each) => fileOf(each) === fileOf(task));
      const [going, remove, cancelToo] = [all.filter(isBusy), l10n.t("Delete"), l10n.t("Delete and Cancel the Run")];
      const detail = [l10n.t("Its file is removed. Its history stays."), foldersOf(all), task.path]
        .filter(Boolean)
        .join("\n");
      const chosen = await vscode.window.showWarningMessage(
        l10n.t("Delete the task {0}?", plain(fileOf(task))),
        { modal: true, detail },
        ...(going.length ? [cancelToo, remove] : [remove]),
      );
      if (!chosen) return;
      await daemon.call("DELETE", `${taskPath(fileOf(task))}?if_version=${String(task.version)}`);
      // One that was pending has gone with its task, and another may have ended meanwhile.
      if (chosen === cancelToo) await Promise.allSettled(going.map(cancel));
    }),
    enable: onTask(
      (task) => turn(task, "enable", l10n.t("Enable All")),
      (task) => !task.enabled || task.state === "paused",
    ),
    disable: onTask(
      (task) => turn(task, "disable", l10n.t("Disable All")),
      (task) => task.enabled,
    ),
    runNow: onTask((task) => post(task, "run")),
    cancel: onTask(cancel, isBusy),
    reply: onTask(
      (task) => reply(daemon, dashboard, task.last_run_id ?? task.name),
      (task) => task.last_run_id !== null,
    ),
    replyToRun: (id: number) => reply(daemon, dashboard, id),
    duplicate: onTask(async (task) => {
      const { name } = await onFile(task, "copy");
      void vscode.window.showInformationMessage(l10n.t("The copy is {0}. It starts disabled.", plain(name)));
    }),
    moveHere: onTask(
      async (task) => {
        const cwd = await chooseFolder();
        if (cwd) warn(await daemon.call<Saved>("PATCH", taskPath(task.name), { cwd, if_version: task.version }));
      },
      (task) => task.scope !== "workspace",
    ),
    review: () => review(daemon, presence, dashboard),
    // The dashboard can change tasks too.
    history: (row?: Row) => dashboard.show(row?.task ? `/runs?task=${encodeURIComponent(row.task.name)}` : "/runs"),
    showRun: (id: number) => dashboard.show(`/runs/${String(id)}`),
    dashboard: () => dashboard.show("/"),
  };
  const reading: Record<string, Command> = {
    copyPrompt: onTask(async (task) => {
      await vscode.env.clipboard.writeText((await promptOf(task)).prompt);
      vscode.window.setStatusBarMessage(l10n.t("The prompt is copied."), 5000);
    }),
    openPromptFile: onTask(async (task) =>
      vscode.window.showTextDocument(vscode.Uri.file((await promptOf(task)).path)),
    ),
    openFile: onTask(
      (task) => vscode.window.showTextDocument(vscode.Uri.file(task.path ?? "")),
      (task) => Boolean(task.path),
    ),
  };
  const local: Record<string, Command> = {
    start: () => daemon.start(),
    settings: () => run("workbench.action.openSettings", "@ext:runbell.runbell"),
    locate,
    showLog: () => channel.show(),
  };

  const connected = async () => {
    if (presence.isLoaded) return;
    await daemon.start();
    await presence.loaded();
  };
  const trusted = async () => {
    if (!vscode.workspace.isTrusted) throw new Error(l10n.t("Trust this workspace to change or run tasks from it."));
    await connected();
  };
  const register = (commands: Record<string, Command>, first?: () => Promise<void>) =>
    Object.entries(commands).map(([name, command]) =>
      vscode.commands.registerCommand(`runbell.${name}`, async (argument: never) => {
        try {
          await first?.();
          await command(argument);
          void presence.refresh();
        } catch (error) {
          void report(error);
        }
      }),
    );
  return [...register(writing, trusted), ...register(reading, connected), ...register(local)];
}

async function chooseTask(tasks: Task[]): Promise<Task | undefined> {
  if (!tasks.length) {
    void vscode.window.showInformationMessage(l10n.t("There is no task to do that with."));
    return undefined;
  }
  const items = tasks.map((task) => ({ label: plain(task.name), description: plain(task.summary ?? ""), task }));
  return (await vscode.window.showQuickPick(items, { placeHolder: l10n.t("Which task?") }))?.task;
}

function warn({ warnings }: Saved): void {
  if (warnings.length) void vscode.window.showWarningMessage(plain(warnings.join(" ")));
}

async function announce(saved: Saved): Promise<void> {
  warn(saved);
  const text = saved.next_run
    ? l10n.t("{0} is saved. Next: {1}", saved.name, moment(saved.next_run))
    : l10n.t("{0} is saved.", saved.name);
  if (await vscode.window.showInformationMessage(plain(text), l10n.t("Run Now")))
    await run("runbell.runNow", { task: saved });
}

async function report(error: unknown): Promise<void> {
  log("error", messageOf(error));
  if (!(error instanceof NotInstalled)) {
    await vscode.window.showErrorMessage(plain(messageOf(error)));
    return;
  }
  const [copy, setPath] = [l10n.t("Copy Command"), l10n.t("Set Its Path")];
  if (error.isFolder) {
    const text = l10n.t("{0} is a folder. Give the path of the program itself.", plain(error.program));
    if (await vscode.window.showErrorMessage(text, setPath)) await locate();
    return;
  }
  const text = l10n.t(
    "The program {0} was not found. Install it by running `{1}` in Runbell's source folder.",
    plain(error.program),
    INSTALL_COMMAND,
  );
  const chosen = await vscode.window.showErrorMessage(text, copy, setPath);
  if (chosen === copy) await vscode.env.clipboard.writeText(INSTALL_COMMAND);
  if (chosen === setPath) await locate();
}

/** The setting is the machine's, so a remote window has it only among the remote settings. */
function locate(): Thenable<unknown> {
  return run(`workbench.action.open${vscode.env.remoteName ? "Remote" : ""}Settings`, { query: "runbell.program" });
}
