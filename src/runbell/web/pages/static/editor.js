// Saves only the keys that were changed, so that the rest of the file stays as its author wrote it.

import { followText, startBuilder } from "./builder.js"
import { addServer, controlFor, fill, read } from "./fields.js"
import { startPickers, templates } from "./pickers.js"
import { reveal } from "./tabs.js"
import { ask, byId, call, element, goAndTell } from "./talk.js"

const form = byId("editor")
const { name, template } = form.dataset
const values = JSON.parse(form.dataset.values)
const path = `/api/v1/tasks/${encodeURIComponent(name)}`
const file = byId("text")
const savedText = file && JSON.parse(file.dataset.text)
let version = Number(form.dataset.version)
let switched = 0 // edits by this page's own switch, which are no conflict for the form
let initial = {}
let isLeaving = false

if (file) file.value = savedText
const shownText = file?.value
const isFileChanged = () => file?.value !== shownText
const isFromFile = () => form.elements.source.value === "file"

function keys() {
  if (!values) return {}
  const all = read()
  return isFromFile() ? all : { ...all, prompt_file: null }
}

const changes = () => Object.entries(keys()).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(initial[key]))

function showSource() {
  byId("prompt").parentNode.hidden = isFromFile()
  byId("prompt_file").parentNode.hidden = !isFromFile()
}

function send() {
  if (!name) {
    const given = Object.entries(keys()).filter(([key, value]) => value || (value === false && initial[key]))
    return call("POST /api/v1/tasks", Object.fromEntries(given))
  }
  if (!isFileChanged()) return call(`PATCH ${path}`, { ...Object.fromEntries(changes()), if_version: version + switched })
  if (changes().length) throw new Error(form.dataset.both)
  const text = savedText.includes("\r\n") ? file.value.replaceAll("\n", "\r\n") : file.value
  return call(`PUT ${path}/file`, { text, if_version: version })
}

async function save() {
  if (form.ariaBusy) return
  for (const note of form.querySelectorAll("[id$=-note] .error, #form-error, #conflict")) note.hidden = true
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null
  form.ariaBusy = "true"
  try {
    const saved = name && !isFileChanged() && !changes().length ? { name, warnings: [] } : await send()
    isLeaving = true
    goAndTell(`/tasks/${encodeURIComponent(saved.name)}`, { done: [form.dataset.saved, ...saved.warnings].join(" ") })
  } catch (error) {
    await (error.kind === "version_conflict" ? showConflict() : showError(error))
  } finally {
    form.ariaBusy = null
  }
}

function showError({ message, key, kind }) {
  const aboutName = !name && (kind === "exists" || /name|source/i.test(message))
  const meant = key === "prompt" && isFromFile() ? "prompt_file" : key
  const control = isFileChanged() && kind ? file : (controlFor(meant) ?? (aboutName && byId("name")))
  const note = control ? byId(`${control.id}-note`).querySelector(".error") : byId("form-error")
  Object.assign(note, { textContent: control ? message.replace(/^`[\w.]+`: /, "") : message, hidden: false })
  if (!control) return
  control.ariaInvalid = "true"
  reveal(control)
  control.focus()
}

async function showConflict() {
  const theirs = await call(`GET ${path}/file`)
  const [before, now] = [savedText, theirs.text].map((text) => text.split(/\r?\n/))
  const only = (some, others, sign, className) =>
    some.filter((line) => !others.includes(line)).map((line) => element("div", sign + line, { className }))
  byId("conflict").querySelector(".diff").replaceChildren(...only(before, now, "-", "removed"), ...only(now, before, "+", "added"))
  byId("keep-mine").onclick = () => {
    version = theirs.version
    switched = 0
    save()
  }
  byId("conflict").hidden = false
  byId("conflict").focus()
}

function useTemplate({ name: label, keys: { permissions, worktree, ...rest }, prompt }) {
  const rules = typeof permissions === "object" ? permissions : { preset: permissions }
  const inner = Object.entries(rules).filter(([, value]) => value).map(([key, value]) => [`permissions.${key}`, value])
  fill({ ...rest, ...Object.fromEntries(inner), ...(worktree && { "worktree.on": true }), prompt })
  if (!name) byId("name").value ||= label
  form.elements.source.value = rest.prompt_file ? "file" : "inline"
  showSource()
  followText()
}

form.addEventListener("submit", (event) => {
  event.preventDefault()
  save()
})
addEventListener("beforeunload", (event) => !isLeaving && (isFileChanged() || changes().length) && event.preventDefault())
document.addEventListener("answered", ({ detail }) => {
  if (detail.isSwitch && detail.answer.version === version + switched + 1) switched += 1
})
byId("take-theirs").onclick = () => {
  isLeaving = true
  location.reload()
}

if (values) {
  fill(values)
  form.elements.source.value = values.prompt_file ? "file" : "inline"
  initial = keys()
  showSource()
  startBuilder()
  for (const radio of form.elements.source) radio.onchange = showSource
  form.addEventListener("input", ({ target }) => {
    if (target.id.startsWith("worktree.") && target.id !== "worktree.on") byId("worktree.on").checked = true
  })
  byId("add-server").onclick = () => addServer().focus()
  byId("template").onchange = async ({ target }) => {
    const chosen = templates.get(target.value)
    target.value = ""
    if (!byId("prompt").value.trim() || (await ask(form.dataset.replace, { button: "OK" }))) useTemplate(chosen)
  }
  await startPickers({ mayAsk: !document.querySelector("#heading :is(.needs_approval, .rejected)") })
  if (templates.has(template)) useTemplate(templates.get(template))
}
