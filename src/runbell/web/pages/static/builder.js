// The schedule builder. It only writes the `schedule` field, which is what is saved.

import { afterAPause, byId, call, element, say } from "./talk.js"

const part = (name) => byId("builder").querySelector(`[name=${name}]`)
const weekdays = () => [...byId("builder").querySelectorAll("[name=weekday]")]
const TIME = String.raw`at (?<time>\d\d?:\d\d)`
const KINDS = {
  at: [String.raw`at (?<moment>[\d-]{10}T\d\d:\d\d)`, () => `at ${part("moment").value}`],
  every: [String.raw`every (?<count>\d+)(?<unit>[mhd])`, () => `every ${part("count").value}${part("unit").value}`],
  hourly: [String.raw`hourly at :(?<minute>\d\d)`, () => `hourly at :${part("minute").value.padStart(2, "0")}`],
  daily: [`daily ${TIME}`, () => `daily at ${part("time").value}`],
  weekdays: [`weekdays ${TIME}`, () => `weekdays at ${part("time").value}`],
  weekly: [`(?<days>((mon|tue|wed|thu|fri|sat|sun),?)+) ${TIME}`,
    () => `${weekdays().filter((day) => day.checked).map((day) => day.value)} at ${part("time").value}`],
  monthly: [String.raw`monthly on (?<day>last|2[0-8]|1?\d) ${TIME}`, () => `monthly on ${part("day").value} at ${part("time").value}`],
  manual: ["manual", () => "manual"],
}

function showParts() {
  for (const each of byId("builder").querySelectorAll("[data-for]")) {
    each.hidden = !each.dataset.for.split(" ").includes(part("kind").value)
  }
}

export function followText() {
  part("kind").value = "cron"
  for (const [kind, [pattern]] of Object.entries(KINDS)) {
    const found = byId("schedule").value.trim().match(`^${pattern}$`)
    if (!found) continue
    part("kind").value = kind
    const { days, ...values } = found.groups ?? {}
    for (const [name, value] of Object.entries(values)) part(name).value = name === "time" ? value.padStart(5, "0") : value
    if (days) for (const day of weekdays()) day.checked = days.includes(day.value)
  }
  showParts()
  preview()
}

const TIMING = ["schedule", "timezone", "window", "until", "max_runs", "max_runs_per_day"]
let taskName = ""
let asked = 0
const preview = afterAPause(async () => {
  const [summary, times, warning] = byId("preview").children
  const query = new URLSearchParams([["name", taskName], ...TIMING.map((key) => [key, byId(key).value.trim()])])
  const mine = ++asked
  const answer = await call(`GET /editor/preview?${query}`).catch((error) => ({ times: [], warning: error.message }))
  if (mine !== asked) return
  summary.textContent = answer.summary ?? ""
  times.replaceChildren(...answer.times.map((time) => element("li", time)))
  say(warning, answer.warning ?? "")
  warning.hidden = !answer.warning
}, 120)

export function startBuilder(name = "") {
  taskName = name
  part("moment").value = `${new Date(Date.now() + 86_400_000).toLocaleDateString("sv")}T09:00`
  byId("builder").addEventListener("input", () => {
    byId("schedule").value = KINDS[part("kind").value]?.[1]() ?? "0 9 * * 1-5"
    showParts()
    preview()
  })
  byId("schedule").addEventListener("input", followText)
  for (const key of TIMING) byId(key).addEventListener("input", preview)
  followText()
}
