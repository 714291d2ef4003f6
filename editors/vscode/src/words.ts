import { env, l10n } from "vscode";

/** Notifications make links, even to commands, of `[a](b)`, and labels make icons of `$(name)`. */
export function plain(text: string): string {
  return text.replace(/(?<=[\]$])\(/g, "\u200b(");
}

export function moment(iso: string): string {
  const date = new Date(iso);
  const now = new Date();
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
  if (date.toDateString() === now.toDateString()) {
    return l10n.t("today {0}", date.toLocaleTimeString(env.language, clock));
  }
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString(env.language, { ...clock, weekday: "short", month: "short", day: "numeric", year });
}

/** For a task's state or a run's status. A question is no failure to a person. */
export function word(name: string, reason?: string | null): string {
  if (reason === "question") return l10n.t("Waiting for you");
  const words: Record<string, string> = {
    disabled: l10n.t("Disabled"),
    paused: l10n.t("Paused"),
    done: l10n.t("No more runs"),
    rejected: l10n.t("Rejected"),
    needs_approval: l10n.t("Needs approval"),
    other_host: l10n.t("For another machine"),
    invalid: l10n.t("Invalid"),
    pending: l10n.t("Pending"),
    running: l10n.t("Running"),
    completed: l10n.t("Completed"),
    delivered: l10n.t("Delivered"),
    cancelled: l10n.t("Cancelled"),
    failed: l10n.t("Failed"),
    blocked: l10n.t("Blocked"),
    skipped: l10n.t("Skipped"),
    unknown: l10n.t("Outcome unknown"),
  };
  return words[name] ?? name;
}

/** The daemon says `PATH:LINE: what is wrong`. Here lines count from 0. */
export function faultIn(error: string): { line: number; text: string } {
  const [, number = "1", text = error] = /\.md:(\d+): (.*)/s.exec(error) ?? [];
  return { line: Number(number) - 1, text };
}
