// What every page does: buttons that call the API, filters, menus and reading aloud.

import { refresh } from "./live.js"
import { afterAPause, ask, beforeActions, byId, call, goAndTell, tell } from "./talk.js"

const filled = (text, answer, shown) => text?.replace(/\{(\w+)\}/g, (_, key) => shown([answer[key] ?? ""].flat().join(", ")))

async function act(button) {
  const { call: line, body, confirm, code, then, show, done, textFrom } = button.dataset
  if (button.ariaBusy || (confirm && !(await ask(confirm, { code, button: button.textContent })))) return
  for (const mayGoOn of beforeActions) if (!(await mayGoOn(button))) return
  button.ariaBusy = "true"
  try {
    const given = body && JSON.parse(body)
    const answer = await call(line, textFrom ? { ...given, text: byId(textFrom).value } : given)
    const news = { done: filled(done, answer, String), warnings: answer.warnings }
    if (then) return goAndTell(filled(then, answer, encodeURIComponent), news)
    tell(news)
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

document.addEventListener("click", ({ target, detail: clicks }) => {
  closeMenus(target.closest("summary")?.parentNode)
  const button = target.closest("button")
  // The first half of a double click may have closed a menu, or moved another row under the pointer.
  if (button?.dataset.call && clicks < 2) act(button)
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

tell(JSON.parse(sessionStorage.news ?? "{}"))
sessionStorage.removeItem("news")

// In VS Code's frame no window can open, so the extension opens links. It also follows which page this is.
if (parent !== window) {
  parent.postMessage({ page: location.pathname, title: document.title }, "*")
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[target=_blank]")
    if (!link) return
    event.preventDefault()
    parent.postMessage({ link: link.getAttribute("href") }, "*")
  })
}
