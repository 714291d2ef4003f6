// Saves only the controls that were changed, so that the rest of the file stays as its author wrote it.

import { startBuilder } from "./builder.js"
import { addServer, controlFor, fill, isEmpty, isSame, read } from "./fields.js"
import { startPickers, templates } from "./pickers.js"
import { reveal } from "./tabs.js"
import { ask, beforeActions, byId, call, goAndTell, say } from "./talk.js"
import { unshown, useTemplate } from "./templates.js"

const form = byId("editor")
const { name, template } = form.dataset
const values = JSON.parse(form.dataset.values)
const file = byId("text")
let opened = file && JSON.parse(file.dataset.text)
let isLeaving = false

if (file) file.value = opened
if (values) fill(values)
form.hidden = false // until now, filling it would have replaced what was typed
const [initialText, initial] = [file?.value, read()]

const isFileChanged = () => file?.value !== initialText
const controlsThat = (test) => ({ ...unshown, ...Object.fromEntries(Object.entries(read()).filter(test)) })
const isChanged = ([key, value]) => !isSame(value, initial[key])
const isDirty = () => isFileChanged() || !isEmpty(controlsThat(isChanged))

function send() {
  if (!name) {
    const { name: typed, ...changed } = controlsThat((entry) => isChanged(entry) || !isEmpty(entry[1]))
    return call("POST /editor/save", { name: typed, changed })
  }
  if (!isDirty()) return { name }
  const changed = controlsThat(isChanged)
  if (!isFileChanged()) return call("POST /editor/save", { name, opened, changed })
  if (!isEmpty(changed)) throw new Error(form.dataset.both)
  return call("POST /editor/save", { name, opened, text: opened.includes("\r\n") ? file.value.replaceAll("\n", "\r\n") : file.value })
}

// Resolves to the saved task, or to nothing once the page shows why not.
async function save() {
  if (form.ariaBusy) return
  for (const note of form.querySelectorAll("[id$=-note] .error, #form-error, #conflict")) note.hidden = true
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null
  form.ariaBusy = "true"
  try {
    const answer = await send()
    isLeaving = "name" in answer
    if (isLeaving) return answer
    if (answer.problems) showProblems(answer.problems)
    else showConflict(answer)
  } catch (error) {
    showError(byId("form-error"), error.message)
  } finally {
    form.ariaBusy = null
  }
}

async function saveAndShow() {
  const saved = await save()
  if (saved) goAndTell(`/tasks/${encodeURIComponent(saved.name)}`, { done: form.dataset.saved, warnings: saved.warnings })
}

function showError(note, message) {
  say(note, note.hidden ? message : `${note.textContent}\n${message}`)
  note.hidden = false
}

function showProblems(problems) {
  for (const [key, message] of Object.entries(problems)) {
    const control = isFileChanged() ? file : controlFor(key)
    if (!control) {
      showError(byId("form-error"), key ? `\`${key}\`: ${message}` : message)
      continue
    }
    showError(byId(`${control.id}-note`).querySelector(".error"), message)
    control.ariaInvalid = "true"
    control.closest("details")?.setAttribute("open", "")
  }
  const wrong = form.querySelectorAll("[aria-invalid]")
  if (wrong.length > 1) showError(byId("form-error"), `${form.dataset.wrong} ${[...wrong].map((each) => each.labels?.[0].textContent ?? each.id).join(", ")}`)
  if (!wrong.length) return
  reveal(wrong[0])
  wrong[0].focus()
}

function showConflict({ conflict, text }) {
  byId("theirs").innerHTML = conflict
  byId("keep-mine").onclick = () => {
    opened = text
    saveAndShow()
  }
  byId("conflict").hidden = false
  byId("conflict").focus()
}

form.addEventListener("submit", (event) => {
  event.preventDefault()
  saveAndShow()
})
form.addEventListener("input", () => (isLeaving = false)) // a save before an action that failed
addEventListener("beforeunload", (event) => !isLeaving && isDirty() && event.preventDefault())
byId("take-theirs").onclick = () => {
  isLeaving = true
  location.reload()
}

// Running and copying use the saved file.
beforeActions.push(async ({ dataset }) => {
  if (!isDirty() || !/\/(run|copy)$/.test(dataset.call)) return true
  const choice = await ask(form.dataset.unsaved, { button: form.dataset.saveFirst, other: form.dataset.asSaved })
  return choice === "yes" ? save() : choice
})

if (values) {
  const defaults = name ? {} : initial
  startBuilder(name)
  for (const more of form.querySelectorAll("details.more")) {
    more.open = [...more.querySelectorAll("[data-key]")].some(({ id }) => !isEmpty(initial[id]))
  }
  form.addEventListener("input", ({ target }) => {
    if (target.id.startsWith("worktree.") && target.id !== "worktree.on" && target.value) byId("worktree.on").checked = true
  })
  byId("add-server").onclick = () => addServer().focus()
  byId("template").onchange = ({ target }) => {
    useTemplate(templates.get(target.value), defaults)
    target.value = ""
  }
  await startPickers({ mayAsk: !document.querySelector("#heading :is(.needs_approval, .rejected)") })
  if (templates.has(template)) useTemplate(templates.get(template), defaults)
}
