// What the daemon sends and takes, as far as it is used here. /api/v1/openapi.json has the rest.

export type Scope = "workspace" | "global" | "elsewhere";

export interface Task {
  name: string;
  description: string | null;
  summary: string | null;
  enabled: boolean;
  state: string;
  error: string | null;
  next_run: string | null;
  last_run: string | null;
  last_run_id: number | null;
  last_status: string | null;
  last_reason: string | null;
  engine: string | null;
  cwd: string | null;
  version: number;
  path: string | null;
  scope: Scope;
}

export interface Saved {
  name: string;
  next_run: string | null;
  warnings: string[];
}

export interface Run {
  id: number;
  task: string;
  status: string;
  reason: string | null;
  error: string | null;
  unread: boolean;
  waiting: boolean;
  asks: string[];
}

export interface View {
  tasks: Task[];
  missed: Run[];
  failed: Run[];
  chat_in_use: boolean;
}

export interface Look {
  kind: "look";
  path: string | null;
}

export interface Prompt {
  kind: "prompt";
  task: string;
  text: string;
  agent: string | null;
  model: string | null;
  effort: string | null;
  files: string[];
  keeps_session: boolean;
  session_id: string | null;
}

export interface Ask {
  id: string;
  question: Look | Prompt;
}

export interface Outcome {
  status: "completed" | "delivered" | "failed" | "blocked" | "cancelled" | "unknown" | "session_lost";
  reason?: "error" | "engine" | "auth" | "model" | "agent" | "attachment" | "prompt";
  message?: string;
  answer?: string;
  tools?: string[];
  may_have_worked?: boolean;
  model?: string;
  session_id?: string;
}
