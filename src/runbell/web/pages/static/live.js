// Keeps the parts of a page that are marked `data-live` as the server would render them now.

import { byId, call } from "./talk.js"

const rendered = new Map()
let isFetching = false
let isStale = false
let stream

export async function refresh() {
  isStale = true
  if (isFetching) return
  isFetching = true
  try {
    while (isStale) {
      isStale = false
      const reply = await fetch(location.href)
      if (reply.status === 401) return location.reload()
      if (reply.ok) swap(new DOMParser().parseFromString(await reply.text(), "text/html"))
      await fillIn()
      await new Promise((resolve) => setTimeout(resolve, 300))
    }
  } catch {
    byId("offline").hidden = false
  } finally {
    isFetching = false
  }
}

function swap(fresh) {
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id)
    if (!next) return location.reload()
    if (next.outerHTML === rendered.get(part.id) || part.querySelector(".menu[open]")) continue
    rendered.set(part.id, next.outerHTML)
    for (const open of part.querySelectorAll("details[open][id]")) fresh.getElementById(open.id)?.setAttribute("open", "")
    const focused = part.contains(document.activeElement) && identity(document.activeElement)
    part.replaceWith(next)
    if (focused) [...next.querySelectorAll("a, button, summary")].find((each) => identity(each) === focused)?.focus()
  }
}

const identity = (control) => control.id || control.dataset.call || control.href || control.ariaLabel || control.textContent

async function fillIn() {
  const unread = document.querySelector("[data-unread]")
  if (unread && !document.hidden) await call("POST /api/v1/inbox/read", { ids: [Number(unread.dataset.unread)] })
  for (const part of document.querySelectorAll("[data-source]")) {
    const reply = await fetch(part.dataset.source)
    const html = await reply.text()
    if (reply.ok && html !== rendered.get(part.id)) part.innerHTML = html
    rendered.set(part.id, html)
  }
}

// A browser allows six connections to one server, so a tab that is out of sight gives its own up.
function listen() {
  stream?.close()
  if (document.hidden) return
  stream = new EventSource("/api/v1/events")
  for (const kind of ["hello", "run", "task", "status"]) stream.addEventListener(kind, refresh)
  stream.onopen = () => (byId("offline").hidden = true)
  stream.onerror = refresh
}

for (const part of document.querySelectorAll("[data-live]")) rendered.set(part.id, part.outerHTML)
document.addEventListener("visibilitychange", listen)
listen()
setInterval(() => document.hidden || (document.querySelector("[data-busy]") && refresh()), 1000)
setInterval(() => document.hidden || refresh(), 30_000)
