// Keeps the parts of a page that are marked `data-live` as the server would render them now.

import { morph } from "./morph.js"
import { byId, call, currentPage } from "./talk.js"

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
      const address = location.href
      const fresh = await currentPage()
      if (fresh && address === location.href) await show(fresh)
      await new Promise((resolve) => setTimeout(resolve, 300))
    }
  } catch {
    byId("offline").hidden = false
  } finally {
    isFetching = false
  }
}

async function show(fresh) {
  // A part that is gone means another kind of page, as when the first task replaces the welcome.
  const parts = [...document.querySelectorAll("[data-live]")]
  const isAlike = parts.every(({ id }) => fresh.getElementById(id))
  for (const part of isAlike ? parts : [byId("top"), byId("main")]) morph(part, fresh.getElementById(part.id))
  const unread = document.querySelector("[data-unread]")
  if (unread && !document.hidden) await call("POST /api/v1/inbox/read", { ids: [Number(unread.dataset.unread)] })
  for (const part of document.querySelectorAll("[data-source]")) {
    const reply = await fetch(part.dataset.source)
    if (reply.ok) morph(part, Object.assign(part.cloneNode(), { innerHTML: await reply.text() }))
  }
}

// A browser allows six connections to one server, so a tab that is out of sight gives its own up.
function listen() {
  stream?.close()
  if (document.hidden) return
  stream = new EventSource("/api/v1/events")
  for (const kind of ["hello", "run", "task", "status"]) stream.addEventListener(kind, refresh)
  stream.onopen = () => (byId("offline").hidden = true)
  // A refused stream is never tried again by the browser, as after signing out.
  stream.onerror = ({ target }) => {
    refresh()
    if (target.readyState === EventSource.CLOSED) setTimeout(() => target === stream && listen(), 3000)
  }
}

document.addEventListener("visibilitychange", listen)
listen()
setInterval(() => document.hidden || (document.querySelector("[data-busy]") && refresh()), 1000)
setInterval(() => document.hidden || refresh(), 30_000)
