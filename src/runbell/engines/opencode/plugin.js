// Loaded into one `opencode run`. It reports to the supervisor in JSON lines, among OpenCode's own.
import { spawnSync } from "node:child_process"
import { readFileSync, realpathSync } from "node:fs"

const plan = JSON.parse(readFileSync(process.env.RUNBELL_OPENCODE_PLAN, "utf8"))
const BUILT_IN_AGENTS = ["build", "plan", "general", "explore"]

const report = (type, fields = {}) => process.stdout.write(JSON.stringify({ ...fields, type: `runbell.${type}` }) + "\n")

// Never resolves, so that the prompt goes no further. The supervisor ends the process.
const halt = (type, fields) => new Promise(() => report(type, fields))

// The last matching rule wins, but a key that exists keeps its place. So each gets a new, equivalent key.
function appendRules(agent) {
  const permission = typeof agent.permission === "string" ? { "*": agent.permission } : { ...agent.permission }
  for (let [name, patterns] of plan.rules) {
    while (name in permission) name += "*"
    permission[name] = patterns
  }
  agent.permission = permission
}

// OpenCode falls back to its default agent, and ignores an unknown effort, without failing.
async function checkChoices(client, { agent, model }) {
  if (plan.agent && agent !== plan.agent) {
    const agents = (await client.app.agents()).data.filter((each) => each.mode !== "subagent" && !each.hidden)
    await halt("unknown", { what: "agent", asked: plan.agent, valid: agents.map((each) => each.name) })
  }
  const { providers } = (await client.config.providers()).data
  const found = providers.find((provider) => provider.id === model.providerID)?.models[model.modelID]
  const name = `${model.providerID}/${model.modelID}`
  if (!found) {
    const valid = providers.flatMap(({ id, models }) => Object.keys(models).map((each) => `${id}/${each}`))
    await halt("unknown", { what: "model", asked: name, valid })
  }
  const efforts = Object.keys(found.variants ?? {})
  if (plan.effort && !efforts.includes(plan.effort)) {
    await halt("unknown", { what: "effort", asked: plan.effort, valid: efforts })
  }
  report("model", { model: name, priced: Boolean(found.cost?.input || found.cost?.output) })
}

function switchServers(config) {
  config.mcp = { ...config.mcp, ...plan.definitions }
  for (const [name, server] of Object.entries(config.mcp)) {
    if (plan.servers.includes(name)) server.enabled = true
    else if (plan.onlyTheseServers) server.enabled = false
  }
}

// OpenCode goes on without a server that fails.
async function checkServers(client) {
  const states = plan.servers.length ? (await client.mcp.status()).data : {}
  for (const name of plan.servers) {
    if (!states[name]) await halt("no_server", { name, valid: Object.keys(states) })
    const { status, error } = states[name]
    if (status !== "connected") await halt("dead_server", { name, cause: error ?? status })
  }
}

export const Runbell = async ({ client, directory, worktree }) => {
  let mainSession, isNewReply, turns = 0
  return {
    config: async (config) => {
      // What was set for this plugin is not for the agent's commands, nor for an OpenCode that they start.
      for (const [name, value] of Object.entries(plan.restore)) {
        if (value === null) delete process.env[name]
        else if (name !== "OPENCODE_CONFIG_CONTENT") process.env[name] = value
      }
      config.agent ??= {}
      for (const name of new Set([...BUILT_IN_AGENTS, ...Object.keys(config.agent)])) {
        appendRules((config.agent[name] ??= {}))
      }
      switchServers(config)
      if (plan.providers.length && ![config, ...Object.values(config.agent)].some((each) => each.model)) {
        config.enabled_providers ??= [...plan.providers, ...Object.keys(config.provider ?? {})]
      }
      // A read or an edit starts these unseen, and they run code from the project, which `edit` can change.
      if (!plan.mayStartPrograms) config.lsp = config.formatter = false
      report("ready", { worktree })
    },
    "shell.env": async (_, output) => {
      output.env.OPENCODE_CONFIG_CONTENT = plan.restore.OPENCODE_CONFIG_CONTENT ?? ""
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      // Any file that a subagent's prompt names after an `@` follows it, read with no check.
      if (mainSession && sessionID !== mainSession) parts.splice(1)
      if (mainSession) return
      mainSession = sessionID
      // A session from another directory would run there, unseen.
      if (realpathSync(directory) !== plan.directory) await halt("elsewhere", { directory })
      await checkChoices(client, message)
      await checkServers(client)
      report("session", { sessionID })
    },
    "chat.params": async ({ sessionID }) => {
      isNewReply ||= sessionID === mainSession
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (isNewReply && sessionID === mainSession) {
        isNewReply = false
        turns += 1
        report("turn")
      }
      if (turns > (plan.maxTurns ?? Infinity)) await halt("spent")
      const [program, ...rest] = plan.guard
      const input = JSON.stringify({ tool_name: tool, tool_input: args })
      const { status, stderr } = spawnSync(program, rest, { input, encoding: "utf8" })
      if (status !== 0) throw new Error(stderr || "Refused by Runbell: the guard could not be started.")
      // OpenCode prints a call only when it has ended.
      if (sessionID === mainSession && tool === "bash") report("began", { tool, args })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.status" && properties.status.type === "retry") report("retry", properties.status)
      // OpenCode prints only the main session, and its subagents spend tokens too.
      const { part } = properties
      if (type === "message.part.updated" && part.type === "step-finish" && part.sessionID !== mainSession) {
        report("subagent_step", { part })
      }
    },
  }
}
