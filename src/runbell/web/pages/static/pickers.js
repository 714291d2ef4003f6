// Fills the editor's lists from the engine's catalog and the project's files.

import { byId, call, element } from "./talk.js"

const options = (names) => names.map((name) => element("option", name, { value: name }))
const query = (more) => new URLSearchParams({ cwd: byId("cwd").value.trim().split("\n")[0], ...more })
const keepFirst = (list, names) => list.replaceChildren(list.firstElementChild, ...options(names))
let catalog = { models: {}, efforts: [] }
let asked = 0

function showEfforts() {
  const any = [...new Set([...Object.values(catalog.models).flat(), ...catalog.efforts])]
  byId("efforts").replaceChildren(...options(catalog.models[byId("model").value] ?? any))
}

async function loadCatalog() {
  const status = byId("catalog")
  const mine = ++asked
  status.textContent = status.dataset.asking
  const answer = await call(`GET /editor/choices?${query({ engine: byId("engine").value })}`).catch((error) => ({ models: {}, agents: [], efforts: [], error }))
  if (mine !== asked) return
  catalog = answer
  const models = Object.keys(catalog.models)
  byId("models").replaceChildren(...options(models))
  byId("agents").replaceChildren(...options(catalog.agents))
  showEfforts()
  status.textContent = answer.error?.message ?? status.dataset.found.replace("{models}", models.length).replace("{agents}", catalog.agents.length)
}

export const templates = new Map()

async function loadFiles() {
  const found = await call(`GET /editor/files?${query()}`).catch(() => call("GET /editor/files"))
  for (const group of ["recommended", "others"]) byId(group).replaceChildren(...options(found[group]))
  byId("files").replaceChildren(...options([...found.recommended, ...found.others].filter((name) => name.endsWith(".md"))))
  keepFirst(byId("skill-list"), found.skills)
  for (const template of found.templates) templates.set(template.name, template.values)
  keepFirst(byId("template"), found.templates.map((template) => template.name))
}

// Asking starts the agent in the task's directory, which must wait until a person has approved the task.
export function startPickers({ mayAsk }) {
  const loadAll = () => Promise.all([loadFiles(), loadCatalog()])
  byId("refresh").onclick = byId("cwd").onchange = loadAll
  byId("engine").onchange = loadCatalog
  byId("model").oninput = showEfforts
  for (const list of document.querySelectorAll("[data-adds]")) {
    list.onchange = () => {
      const field = byId(list.dataset.adds)
      field.value = [...new Set([...field.value.split("\n"), list.value])].filter(Boolean).join("\n")
      list.value = ""
    }
  }
  if (mayAsk) loadCatalog()
  return loadFiles()
}
