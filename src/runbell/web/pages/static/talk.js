// Talking to the daemon, and to the person.

export const byId = (id) => document.getElementById(id)

export async function call(line, body) {
  const [method, path] = line.split(" ")
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content, "Content-Type": "application/json" }
  const reply = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error(byId("offline").textContent)
  })
  const answer = await reply.json()
  if (!reply.ok) throw Object.assign(new Error(answer.error), { key: answer.key, kind: answer.cause })
  return answer
}

// Resolves to whether they chose the button, which is left out without a label.
export function ask(text, { code, button } = {}) {
  const dialog = byId("ask")
  byId("ask-text").textContent = text
  Object.assign(byId("ask-code"), { textContent: code ?? "", hidden: !code })
  Object.assign(byId("ask-yes"), { textContent: button ?? "", hidden: !button })
  dialog.returnValue = ""
  dialog.showModal()
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(!!dialog.returnValue), { once: true }))
}

let toastTimer
export function toast(text) {
  byId("toast").textContent = text
  clearTimeout(toastTimer)
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 3000 + 50 * text.length)
}

export function afterAPause(work, milliseconds) {
  let timer
  return () => {
    clearTimeout(timer)
    timer = setTimeout(work, milliseconds)
  }
}

export const element = (tag, textContent, properties) => Object.assign(document.createElement(tag), { textContent }, properties)
