// Makes a part of the page equal to a fresh copy, touching only the nodes that differ.
// Those that stay keep their focus, selection, scroll position, typed text and a click that has begun.

// What the person or a script has set, and the server knows nothing of.
const OWN_ATTRIBUTES = ["open", "aria-busy", "aria-pressed"]

// A button is never reused for another action: a click that began on Cancel must not end on Delete.
const identity = (node) => [node.nodeName, node.id, node.dataset?.call, node.dataset?.body].join()

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return
  if (old.nodeType !== Node.ELEMENT_NODE) {
    return fresh.data.startsWith(old.data) ? old.appendData(fresh.data.slice(old.length)) : (old.data = fresh.data)
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name)
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue
    if (value === null) old.removeAttribute(name)
    else old.setAttribute(name, value)
  }
  const staying = new Set([...fresh.children].map((child) => child.id).filter(Boolean))
  let next = old.firstChild
  const removeUpTo = (end) => {
    while (next !== end) {
      const gone = next
      next = gone.nextSibling
      gone.remove()
    }
  }
  for (const child of [...fresh.childNodes]) {
    const same = counterpart(child, next, staying)
    if (!same) {
      old.insertBefore(child, next)
      continue
    }
    removeUpTo(same)
    next = same.nextSibling
    morph(same, child)
  }
  removeUpTo(null)
}

// The search passes over no element that is still wanted, and text passes over nothing.
function counterpart(child, from, staying) {
  for (let node = from; node; node = node.nextSibling) {
    if (identity(node) === identity(child)) return node
    if (child.nodeType !== Node.ELEMENT_NODE || staying.has(node.id)) return null
  }
  return null
}
