// The ARIA pattern for tabs.

const tabs = [...document.querySelectorAll("[role=tab]")]
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"))

function select(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen)
    tab.tabIndex = tab === chosen ? 0 : -1
    panelOf(tab).hidden = tab !== chosen
  }
}

export const reveal = (control) => select(tabs.find((tab) => panelOf(tab).contains(control)))

tabs.forEach((tab, index) => {
  tab.addEventListener("click", () => select(tab))
  tab.addEventListener("keydown", (event) => {
    const to = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[event.key]
    if (to === undefined) return
    event.preventDefault()
    select(tabs.at(to))
    tabs.at(to).focus()
  })
})
select(tabs[0])
