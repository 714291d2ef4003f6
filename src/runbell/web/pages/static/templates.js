// Starting from a template. What the person typed stays, and nothing of an earlier template does.

import { followText } from "./builder.js"
import { fill, isEmpty, isSame, read } from "./fields.js"
import { ask, byId, toast } from "./talk.js"

const words = byId("editor").dataset
let lent = {} // by key: what the control held before the template, and what the template put there

// The template's keys that the form has no control for.
export let unshown = {}

// `defaults` are the values that nobody chose, and so may be replaced.
export async function useTemplate(values, defaults) {
  const untouched = Object.entries(lent).filter(([key, { put }]) => isSame(read()[key], put))
  const before = { ...read(), ...Object.fromEntries(untouched.map(([key, { held }]) => [key, held])) }
  const isFree = (key) => isEmpty(before[key]) || isSame(before[key], defaults[key])
  if (before.prompt.trim() && !(await ask(words.replace, { button: words.ok }))) return

  const shown = Object.keys(values).filter((key) => key in before)
  const taken = shown.filter((key) => key === "prompt" || isFree(key))
  fill(Object.fromEntries(untouched.map(([key, { held }]) => [key, key === "prompt" ? "" : held])))
  fill(Object.fromEntries(taken.map((key) => [key, values[key]])))
  lent = Object.fromEntries(taken.map((key) => [key, { held: key === "prompt" ? "" : before[key], put: read()[key] }]))
  unshown = Object.fromEntries(Object.entries(values).filter(([key]) => !(key in before) && key !== "name"))
  followText()
  const kept = shown.filter((key) => !taken.includes(key) && String(before[key]) !== String(values[key]))
  if (kept.length) toast(`${words.kept} ${kept.map((key) => byId(key).labels[0].textContent).join(", ")}`)
}
