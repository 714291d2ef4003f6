// Between the form's controls and a task's keys.

import { byId } from "./talk.js"

const controls = [...document.querySelectorAll("[data-key]")]
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean)
const pairs = (text) => Object.fromEntries(lines(text).map((line) => [line.split("=")[0].trim(), line.split("=").slice(1).join("=").trim()]))
const asLines = (record) => Object.entries(record ?? {}).map((pair) => pair.join("=")).join("\n")
const isEmpty = (value) => !value || (typeof value === "object" && !Object.keys(value).length)
const oneOrMany = (list) => (list.length === 1 ? list[0] : list)

export function addServer({ name = "", address, pairs: record } = {}) {
  const row = byId("server").content.firstElementChild.cloneNode(true)
  const [first, second, third, remove] = row.querySelectorAll("input, textarea, button")
  ;[first.value, second.value, third.value] = [name, address ?? "", asLines(record)]
  remove.onclick = () => row.remove()
  byId("mcp").append(row)
  return first
}

function server(row) {
  const [name, address, rest] = [...row.querySelectorAll("input, textarea")].map((each) => each.value.trim())
  if (!address) return [name, true]
  const [where, extras] = /^(https?:|\{)/.test(address) ? ["url", "headers"] : ["command", "env"]
  return [name, { [where]: address, ...(rest && { [extras]: pairs(rest) }) }]
}

export function fill(values) {
  for (const control of controls.filter((each) => each.id in values)) {
    const value = values[control.id]
    const { kind } = control.dataset
    if (kind === "switch") control.checked = !!value
    else if (kind === "servers") value.forEach(addServer)
    else control.value = kind === "pairs" ? asLines(value) : [value ?? ""].flat().join("\n")
  }
}

function valueOf(control) {
  switch (control.dataset.kind) {
    case "switch": return control.checked
    case "lines": return lines(control.value)
    case "pairs": return pairs(control.value)
    case "servers": return Object.fromEntries([...control.children].map(server).filter(([name, kind]) => name || kind !== true))
    case "long": return control.value
    default: return control.value.trim()
  }
}

// Keys whose file form is not simply their controls' values.
const SHAPES = {
  schedule: oneOrMany,
  cwd: oneOrMany,
  permissions: (rules) => (Object.keys(rules).join() === "preset" ? rules.preset : rules),
  worktree: ({ on, ...plan }) => !!on && (isEmpty(plan) || plan),
  verify: (plan) => plan.command && (plan.retries ? plan : plan.command),
  after: (plan) => plan.task && plan,
  fallback: (rows) => rows.map((row) => {
    const [engine, model, effort] = row.split(/\s+/).map((word) => (word === "-" ? undefined : word))
    return { engine, model, effort }
  }),
}

// Null stands for a key that is not set.
export function read() {
  const keys = {}
  for (const control of controls) {
    const [key, inner] = control.id.split(".")
    const value = valueOf(control)
    keys[key] = inner ? { ...keys[key], ...(!isEmpty(value) && { [inner]: value }) } : value
  }
  for (const [key, value] of Object.entries(keys)) {
    const shaped = SHAPES[key] ? SHAPES[key](value) : value
    keys[key] = shaped !== false && isEmpty(shaped) ? null : shaped
  }
  return keys
}

export const controlFor = (key) => byId(key) ?? controls.find((each) => each.id.split(".")[0] === key?.split(".")[0])
