// What every page does: buttons that call the API, filters, menus and reading aloud.

import { refresh } from "./live.js"
import { afterAPause, ask, byId, call, toast } from "./talk.js"

async function act(button) {
  const { call: line, body, confirm, code, then, show, done } = button.dataset
  if (button.ariaBusy || (confirm && !(await ask(confirm, { code, button: button.textContent })))) return
  button.ariaBusy = "true"
  try {
    const answer = await call(line, body && JSON.parse(body))
    if (then) return location.assign(then.replace(/\{(\w+)\}/, (_, key) => encodeURIComponent(answer[key])))
    document.dispatchEvent(new CustomEvent("answered", { detail: { answer, isSwitch: button.role === "switch" } }))
    if (done) toast(done)
    refresh()
    if (show && (await ask(show, { code: answer.line, button: navigator.clipboard && byId("ask-yes").dataset.copy }))) {
      await navigator.clipboard.writeText(answer.line)
    }
  } catch (error) {
    ask(error.message)
  } finally {
    button.ariaBusy = null
  }
}

function readAloud(button) {
  const wasReading = button.ariaPressed === "true"
  speechSynthesis.cancel()
  button.ariaPressed = String(!wasReading)
  if (wasReading) return
  const speech = new SpeechSynthesisUtterance(byId(button.dataset.read).innerText)
  speech.onend = speech.onerror = () => (button.ariaPressed = "false")
  speechSynthesis.speak(speech)
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (menu !== except) menu.open = false
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest("summary")?.parentNode)
  const button = target.closest("button")
  if (button?.dataset.call) act(button)
  if (button?.dataset.read) readAloud(button)
})
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus())

for (const form of document.querySelectorAll("[data-filters]")) {
  const apply = () => {
    history.replaceState(null, "", `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`)
    refresh()
  }
  form.addEventListener("input", afterAPause(apply, 150))
  form.addEventListener("submit", (event) => event.preventDefault())
}

if (sessionStorage.toast) toast(sessionStorage.toast)
sessionStorage.removeItem("toast")
