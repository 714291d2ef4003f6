// Talking to the daemon, and to the person.

export const byId = (id) => document.getElementById(id)
export const csrfOf = (page) => page.querySelector("meta[name=csrf]")

async function send(line, body) {
  const [method, path] = line.split(" ")
  const headers = { "X-CSRF-Token": csrfOf(document).content, "Content-Type": "application/json" }
  const reply = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error(byId("offline").textContent)
  })
  if (reply.status === 401) throw new Error(byId("signed-out").textContent)
  const answer = await reply.json()
  if (!reply.ok) throw Object.assign(new Error(answer.error), { kind: answer.cause })
  return answer
}

export const call = (line, body) =>
  send(line, body).catch(async (error) => {
    if (error.kind !== "csrf") throw error
    await currentPage() // they have signed in again since this one was loaded
    return send(line, body)
  })

// This page as the server would render it now, if it would.
export async function currentPage() {
  const reply = await fetch(location.href, { headers: { Accept: "text/html" } })
  byId("signed-out").hidden = reply.status !== 401
  if (reply.status === 401) return null
  const page = new DOMParser().parseFromString(await reply.text(), "text/html")
  csrfOf(document).content = csrfOf(page).content
  return reply.ok ? page : null
}

export const element = (tag, textContent, properties) => Object.assign(document.createElement(tag), { textContent }, properties)

// Messages mark commands and keys with backticks.
export function say(place, text) {
  place.replaceChildren(...text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", part) : part)))
}

// Resolves to "yes" for `button`, to "other", or to "". A button without a label is left out.
export function ask(text, { code, button, other } = {}) {
  const dialog = byId("ask")
  say(byId("ask-text"), text)
  for (const [id, words] of Object.entries({ "ask-code": code, "ask-yes": button, "ask-other": other })) {
    Object.assign(byId(id), { textContent: words ?? "", hidden: !words })
  }
  dialog.returnValue = ""
  dialog.showModal()
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }))
}

let toastTimer
export function toast(text) {
  say(byId("toast"), text)
  clearTimeout(toastTimer)
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 3000 + 50 * text.length)
}

// Warnings stay until the next action.
export function tell({ done, warnings = [] }) {
  if (done) toast(done)
  say(byId("warnings"), warnings.join("\n"))
  if (warnings.length) byId("warnings").scrollIntoView({ block: "nearest" })
}

export function goAndTell(address, news) {
  sessionStorage.news = JSON.stringify(news)
  location.assign(address)
}

// Each is given the button before its action, and stops it by resolving to false.
export const beforeActions = []

export function afterAPause(work, milliseconds) {
  let timer
  return () => {
    clearTimeout(timer)
    timer = setTimeout(work, milliseconds)
  }
}
