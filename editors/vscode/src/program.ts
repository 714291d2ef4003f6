// The `runbell` command, for what the API's token may not do: starting the daemon and signing in.

import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { promisify } from "node:util";
import { setting } from "./settings";

export const INSTALL_COMMAND = "uv tool install .";

export class NotInstalled extends Error {
  constructor(
    readonly program: string,
    readonly isFolder: boolean,
  ) {
    super(`The program ${program} ${isFolder ? "is a folder" : "was not found"}.`);
  }
}

export function commandLine(...words: string[]): [string, string[]] {
  const home = setting("home").trim();
  const program = setting("program")
    .trim()
    .replace(/^~(?=[/\\])/, homedir());
  return [program || "runbell", [...(home ? ["--home", home] : []), ...words]];
}

export async function runbell<Answer>(...words: string[]): Promise<Answer> {
  // The daemon outlives this window, and its runs must not take themselves for a part of it.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VSCODE|ELECTRON)_/.test(name)));
  const [program, args] = commandLine(...words, "--json");
  try {
    const { stdout } = await promisify(execFile)(program, args, { env, cwd: homedir(), windowsHide: true });
    return JSON.parse(stdout) as Answer;
  } catch (error) {
    const { code, stderr, message } = error as { code?: unknown; stderr?: string; message: string };
    const isFolder = isAbsolute(program) && Boolean(statSync(program, { throwIfNoEntry: false })?.isDirectory());
    throw code === "ENOENT" || isFolder ? new NotInstalled(program, isFolder) : new Error(stderr?.trim() || message);
  }
}
