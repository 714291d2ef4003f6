// Chat's conversations, through commands that the typed API leaves out. Recheck them on each upgrade.

import * as vscode from "vscode";
import { NothingOpened, peek } from "./peek";

const run = vscode.commands.executeCommand;
export const CANCELLED = 2;

export interface Turn {
  requestId: string;
  message: { text: string };
  modelId?: string;
  modelState?: { value: number };
  response?: {
    kind?: string;
    value?: unknown;
    toolId?: string;
    name?: string;
    inlineReference?: { path?: string; name?: string };
  }[];
}

/** Those of the chat that had the focus last. */
export async function turns(storage: vscode.Uri): Promise<Turn[]> {
  const file = vscode.Uri.joinPath(storage, `chat-${String(process.pid)}-${String(process.hrtime.bigint())}.json`);
  await run("workbench.action.chat.export", file);
  const exported = await vscode.workspace.fs.readFile(file);
  await vscode.workspace.fs.delete(file);
  return (JSON.parse(new TextDecoder().decode(exported)) as { requests: Turn[] }).requests;
}

export function answerOf({ response = [] }: Turn): string {
  const texts = response.map(({ kind, value, name, inlineReference: reference }) => {
    if (kind === "toolInvocationSerialized") return "\n\n";
    if (reference) return `\`${name ?? reference.name ?? reference.path ?? ""}\``;
    return !kind && typeof value === "string" ? value : "";
  });
  return texts.join("").trim();
}

/** What the person has typed into Chat's box and not sent. A prompt takes its place. */
export async function draft(): Promise<string> {
  await run("workbench.action.chat.open");
  const isIt = (document: vscode.TextDocument) => document.isUntitled && document.getText().startsWith("# Chat Model");
  // The command ends once its tab is open. A chat that is still starting opens none, and has no draft.
  const { text } = await peek("workbench.action.chat.inspectChatModel", isIt, 2).catch((error: unknown) => {
    if (error instanceof NothingOpened) return { text: "" };
    throw error;
  });
  return JSON.parse(
    /^ {4}"inputText": (".*")/m.exec(text.slice(text.lastIndexOf('\n  "inputState"')))?.[1] ?? '""',
  ) as string;
}

export async function putBack(unsent: string): Promise<void> {
  await run("workbench.action.chat.open", { query: unsent, isPartialQuery: true });
}

export async function openNew(): Promise<void> {
  await run("workbench.action.chat.open"); // a chat that was never shown cannot be replaced
  await run("workbench.action.chat.newLocalChat");
}

/** With its first turn, by which `reopen` knows it again. */
export async function currentId(first: Turn): Promise<string | undefined> {
  const { text } = await peek(
    "workbench.action.chat.inspectChatModel",
    (document) => document.isUntitled && document.getText().includes(first.requestId),
  );
  const id = /^ {2}"sessionId": "([\w-]+)"/m.exec(text.slice(text.lastIndexOf("\n## Full Chat Model")))?.[1];
  return id && `${id}/${first.requestId}`;
}

/** False if this workspace does not have it. */
export async function reopen(sessionId: string, storage: vscode.Uri): Promise<boolean> {
  const [id = "", firstTurn] = sessionId.split("/");
  const isShown = async () => (await turns(storage))[0]?.requestId === firstTurn;
  await run("workbench.action.chat.open");
  if (await isShown()) return true;
  const path = `/${Buffer.from(id).toString("base64url")}`;
  const resource = vscode.Uri.from({ scheme: "vscode-chat-session", authority: "local", path });
  await run("workbench.action.chat.openSessionInEditorGroup", { resource });
  await run("workbench.action.chat.openInSidebar");
  return isShown();
}
