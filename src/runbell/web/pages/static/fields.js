// The form's controls, by their dotted keys.

import { byId } from "./talk.js"

const controls = [...document.querySelectorAll("[data-key]")]
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean)
const pairs = (text) => Object.fromEntries(lines(text).map((line) => [line.split("=")[0].trim(), line.split("=").slice(1).join("=").trim()]))
const asLines = (record) => Object.entries(record ?? {}).map((pair) => pair.join("=")).join("\n")

export const isEmpty = (value) => !value || (typeof value === "object" && !Object.keys(value).length)
export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other)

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
  return { name, address: address || null, pairs: pairs(rest) }
}

export function fill(values) {
  for (const control of controls.filter((each) => each.id in values)) {
    const value = values[control.id]
    const { kind } = control.dataset
    if (kind === "switch") control.checked = !!value
    else if (kind === "servers") value.forEach(addServer)
    else control.value = kind === "pairs" ? asLines(value) : [value ?? ""].flat().join("\n")
    // A list must not show its default for a value that it lacks.
    if (control.selectedIndex === -1) control.add(new Option(value, value, false, true))
  }
}

function valueOf(control) {
  switch (control.dataset.kind) {
    case "switch": return control.checked
    case "lines": return lines(control.value)
    case "pairs": return pairs(control.value)
    case "servers": return [...control.children].map(server).filter((row) => !Object.values(row).every(isEmpty))
    case "long": return control.value
    default: return control.value.trim()
  }
}

export const read = () => Object.fromEntries(controls.map((control) => [control.id, valueOf(control)]))

// The nearest to a key, which may lie inside a control's value or stand for a group of controls.
export function controlFor(key) {
  const [group, part] = key.split(".")
  return controls.find(({ id }) => id === `${group}.${part}`) ?? controls.find(({ id }) => id.split(".")[0] === group)
}
