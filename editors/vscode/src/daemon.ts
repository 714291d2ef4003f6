// The connection to the daemon: its API, its event stream, and finding it again after a restart.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { EventSourceParserStream } from "eventsource-parser/stream";
import * as vscode from "vscode";
import { log, messageOf } from "./log";
import { NotInstalled, runbell } from "./program";

const RETRY_MS = 1000;

export type State = "starting" | "connected" | "stopped" | "missing";

/** The daemon answered, and said no. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export function taskPath(name: string): string {
  return `/tasks/${encodeURIComponent(name)}`;
}

export class Daemon implements vscode.Disposable {
  state: State = "starting";
  private home?: string;
  private following = new AbortController();
  private readonly states = new vscode.EventEmitter<State>();
  private readonly events = new vscode.EventEmitter<{ kind?: string; data: unknown }>();
  readonly onState = this.states.event;
  readonly onEvent = this.events.event;

  /** Only on request: a daemon that someone has stopped stays so. */
  async start(): Promise<void> {
    try {
      const status = await runbell<{ home: string; web_error: string | null; url: string | null }>("start");
      this.home = status.home;
      this.following.abort();
      this.following = new AbortController();
      void this.follow(this.following.signal);
      if (!status.url && status.web_error) throw new Error(status.web_error);
    } catch (error) {
      this.following.abort();
      this.become(error instanceof NotInstalled ? "missing" : "stopped");
      throw error;
    }
  }

  async call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    return (await (await this.request(method, path, AbortSignal.timeout(120_000), body)).json()) as Answer;
  }

  async text(path: string): Promise<string> {
    return (await this.request("GET", path, AbortSignal.timeout(120_000))).text();
  }

  dispose(): void {
    this.following.abort();
  }

  private async follow(signal: AbortSignal): Promise<void> {
    const isWanted = () => !signal.aborted;
    while (isWanted()) {
      try {
        const { body } = await this.request("GET", "/events", signal);
        const messages = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
        for await (const message of messages ?? []) {
          this.become("connected");
          this.events.fire({ kind: message.event, data: JSON.parse(message.data) });
        }
      } catch (error) {
        if (this.state !== "stopped") log("debug", `The event stream ended: ${messageOf(error)}`);
      }
      if (isWanted()) this.become("stopped");
      await sleep(RETRY_MS);
    }
  }

  private async request(method: string, path: string, signal: AbortSignal, body?: object): Promise<Response> {
    const { url, token } = await this.address();
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      signal,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      // Half of a character, as an agent's text may end with, is no valid JSON to the daemon.
      body:
        body &&
        JSON.stringify(body, (_, value: unknown) =>
          typeof value === "string" ? Buffer.from(value).toString() : value,
        ),
    });
    if (!response.ok) throw new Refusal(((await response.json()) as { error: string }).error, response.status);
    return response;
  }

  /** Read each time, since a restart may change the port. */
  private async address(): Promise<{ url: string; token: string }> {
    try {
      if (!this.home) throw new Error("never started");
      const info = JSON.parse(await readFile(join(this.home, "daemon.json"), "utf8")) as { pid: number; url: string };
      process.kill(info.pid, 0); // or the token could go to whatever has the port now
      return { url: info.url, token: (await readFile(join(this.home, "token"), "utf8")).trim() };
    } catch (cause) {
      throw new Error(vscode.l10n.t("Runbell's daemon is not running."), { cause });
    }
  }

  private become(state: State): void {
    if (state === this.state) return;
    log("info", `The daemon is ${state}.`);
    this.state = state;
    this.states.fire(state);
  }
}
