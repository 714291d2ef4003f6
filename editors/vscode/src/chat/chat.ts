// Sending one prompt to Chat, and telling what became of it.

import * as vscode from "vscode";
import { log, messageOf } from "../log";
import type { Outcome, Prompt } from "../shapes";
import type { Typing } from "../typing";
import { until } from "../waiting";
import { Blocked } from "./blocked";
import { Effort } from "./effort";
import { chatAgents, chatModels, findModel, modelName } from "./offer";
import { answerOf, CANCELLED, currentId, draft, openNew, putBack, reopen, type Turn, turns } from "./sessions";

const MOST_OF_AN_ANSWER = 300_000; // characters, which fit the API's limit of 2 MB
// Chat does these itself and sends nothing to a model. Some would lift its approvals.
const OWN_COMMAND =
  /^\s*(\/(?:clear|help|hooks|models|tools|plugins|debug|agents|skills|instructions|prompts|fork|rename|(?:disable)?(?:autoApprove|yolo)|(?:exit)?autopilot))(?![\w-])/i;

interface Plan {
  query: string;
  mode: string;
  model?: vscode.LanguageModelChat;
  files: vscode.Uri[];
}

interface Reply {
  type?: "confirmation";
  errorDetails?: { message: string };
}

export class Chat {
  // Of this window's runs, in case the person turns to one of them before a new turn has been seen.
  private readonly turnsSent = new Set<string>();
  private last: Promise<unknown> = Promise.resolve();
  private unsent = "";
  private readonly effort: Effort;
  private readonly storage: vscode.Uri;

  constructor(
    context: vscode.ExtensionContext,
    private readonly typing: Typing,
  ) {
    this.effort = new Effort(context.globalState);
    this.storage = context.globalStorageUri;
  }

  /** In turn, since a run that was cancelled may still be tidying up. */
  send(prompt: Prompt, signal: AbortSignal): Promise<Outcome> {
    const sending = this.last.then(async () => {
      const outcome = await this.attempt(prompt, signal);
      await this.restoreDraft();
      await this.restoreEffort();
      log(
        ["failed", "blocked", "unknown"].includes(outcome.status) ? "error" : "info",
        `${prompt.task}: ${outcome.status}. ${outcome.message ?? ""}`,
      );
      return outcome;
    });
    this.last = sending;
    return sending;
  }

  tidyUp(): void {
    this.last = this.last.then(() => this.restoreEffort());
  }

  private async restoreEffort(): Promise<void> {
    await this.effort.restore().catch((error: unknown) => log("error", messageOf(error)));
  }

  private async restoreDraft(): Promise<void> {
    const { unsent } = this;
    this.unsent = "";
    if (unsent) await putBack(unsent).catch((error: unknown) => log("error", messageOf(error)));
  }

  private async attempt(prompt: Prompt, signal: AbortSignal): Promise<Outcome> {
    let plan: Plan;
    let earlier: Turn[];
    try {
      plan = await check(prompt);
      await this.typing.pause(signal); // what follows takes the focus
      signal.throwIfAborted();
      this.unsent = await draft();
      await this.effort.restore();
      if (prompt.effort && plan.model) await this.effort.set(plan.model, prompt.effort);
      if (!prompt.session_id) await openNew();
      else if (!(await reopen(prompt.session_id, this.storage))) return { status: "session_lost" };
      earlier = await turns(this.storage);
      if (earlier.length && !prompt.session_id) throw new Error("the chat that is open stayed so");
    } catch (error) {
      if (signal.aborted) return { status: "cancelled" };
      if (error instanceof Blocked) return { status: "blocked", reason: error.reason, message: error.message };
      return {
        status: "blocked",
        reason: "engine",
        message: `Chat could not be made ready, so nothing was sent: ${messageOf(error)}`,
      };
    }
    if (signal.aborted) return { status: "cancelled" };
    try {
      return await this.converse(prompt, plan, earlier, signal);
    } catch (error) {
      return {
        status: "unknown",
        message: `Chat did not say what became of the prompt (${messageOf(error)}). Look in its history: it is not sent again.`,
      };
    }
  }

  private async converse(prompt: Prompt, plan: Plan, earlier: Turn[], signal: AbortSignal): Promise<Outcome> {
    const { query, mode, model, files } = plan;
    const sent = [
      `agent ${prompt.agent ?? mode}`,
      `model ${model ? modelName(model) : "(Chat's own)"}`,
      `effort ${prompt.effort ?? "(Chat's own)"}`,
    ];
    log("info", `${prompt.task}: sending with ${sent.join(", ")}, attachments ${String(files.length)}`);
    log("debug", `${prompt.task}: ${JSON.stringify({ query, files: prompt.files })}`);
    const replying = vscode.commands.executeCommand<Reply | undefined>("workbench.action.chat.open", {
      query,
      mode,
      modelSelector: model && { vendor: model.vendor, id: model.id },
      attachFiles: files,
      blockOnResponse: true,
    });
    const stopping = new Promise<"stop">((resolve) => signal.addEventListener("abort", () => resolve("stop")));
    // The person may turn to another chat, which is neither to be stopped nor taken for the answer. An earlier run's
    // has the same text, so the turn is known by its id as soon as it shows.
    let ownId: string | undefined;
    const others = new Set([...this.turnsSent, ...earlier.map((turn) => turn.requestId)]);
    const isOwn = ({ requestId, message }: Turn) =>
      ownId ? requestId === ownId : isSameText(message.text, query) && !others.has(requestId);
    const ownTurn = (shown: Turn[]) => {
      const turn = shown.findLast(isOwn);
      if (turn) this.turnsSent.add(turn.requestId);
      return turn;
    };
    let hasEnded = false;
    const [reply] = await Promise.all([
      Promise.race([replying, stopping]).finally(() => (hasEnded = true)),
      until(async () => (ownId = ownTurn(await turns(this.storage).catch(() => []))?.requestId) ?? hasEnded, 30).then(
        () => this.restoreDraft(),
      ),
    ]);
    if (reply === "stop") {
      if (await until(async () => ownTurn((await turns(this.storage)).slice(-1)), 5)) {
        await vscode.commands.executeCommand("workbench.action.chat.cancel");
      }
      return { status: "cancelled" };
    }
    if (!reply) throw new Error("it may be busy, or want a sign-in");
    const shown = await turns(this.storage);
    const turn = ownTurn(shown);
    const isFirst = prompt.keeps_session && !prompt.session_id;
    const newId = isFirst && turn && shown[0] ? await currentId(shown[0]).catch(() => undefined) : undefined;
    return {
      ...judge(reply, turn),
      answer: turn && shortened(answerOf(turn)),
      tools: turn?.response?.flatMap((part) => part.toolId ?? []),
      may_have_worked: !turn,
      model: model ? modelName(model) : turn?.modelId,
      session_id: prompt.session_id ?? newId,
    };
  }
}

/** Chat would pass over an unknown agent or a missing file without a word. */
async function check(prompt: Prompt): Promise<Plan> {
  if (!vscode.workspace.isTrusted) throw new Blocked("engine", "The workspace is not trusted. Trust it in VS Code.");
  const command = OWN_COMMAND.exec(prompt.text)?.[1];
  if (command) throw new Blocked("prompt", `Chat takes \`${command}\` as a command of its own. Put other words first.`);
  // A window that has just opened is still starting its providers, and reading its agents.
  await until(async () => (await chatModels()).length, 60);
  const models = await chatModels();
  if (!models.length) throw new Blocked("auth", "Chat has no models. Sign in to Copilot in VS Code.");
  // Chat keeps the last model, which may be another task's.
  const model = findModel(models, prompt.model ?? "auto");
  if (!model && prompt.model) throw new Blocked("model", lacks("model", prompt.model, models.map(modelName)));
  if (prompt.effort && !(model && prompt.model))
    throw new Blocked("model", "In Chat an `effort` belongs to a model. Set `model` too.");
  const agent = prompt.agent ?? "agent";
  const isParticipant = agent.startsWith("@");
  if (!(await until(async () => (await chatAgents()).includes(agent), isParticipant ? 0 : 30))) {
    throw new Blocked("agent", lacks("agent", agent, await chatAgents()));
  }
  const files = prompt.files.map((path) => vscode.Uri.file(path));
  for (const file of files) {
    await vscode.workspace.fs.stat(file).then(undefined, () => {
      throw new Blocked("attachment", `VS Code cannot read ${file.fsPath}. Correct \`attachments\`.`);
    });
  }
  return {
    query: isParticipant ? `${agent} ${prompt.text}` : prompt.text,
    mode: isParticipant ? "ask" : agent,
    model,
    files,
  };
}

function lacks(key: string, asked: string, offered: string[]): string {
  return `VS Code Chat has no ${key} \`${asked}\`. It has: ${offered.join(", ")}.`;
}

function judge(reply: Reply, turn: Turn | undefined): Outcome {
  if (reply.type === "confirmation")
    return { status: "delivered", message: "Chat stopped to ask for a confirmation. Answer it in VS Code." };
  if (turn?.modelState?.value === CANCELLED) return { status: "cancelled", message: "The reply was stopped in Chat." };
  if (reply.errorDetails)
    return { status: "failed", reason: "error", message: `Chat reported an error: ${reply.errorDetails.message}` };
  if (!turn)
    return {
      status: "delivered",
      message: "Another chat was open when the reply ended, so it could not be read. It is in Chat's history.",
    };
  return { status: "completed" };
}

function isSameText(one: string, other: string): boolean {
  return one.replace(/\s/g, "") === other.replace(/\s/g, "");
}

function shortened(answer: string): string {
  const dropped = answer.length - MOST_OF_AN_ANSWER;
  return dropped > 0 ? `[${String(dropped)} earlier characters are only in Chat]\n${answer.slice(dropped)}` : answer;
}
