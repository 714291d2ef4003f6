import { setTimeout as sleep } from "node:timers/promises";

/** The first truthy result, or the last one when the time is up. */
export async function until<Found>(find: () => Found | Promise<Found>, seconds: number): Promise<Found> {
  const deadline = Date.now() + seconds * 1000;
  let found = await find();
  while (!found && Date.now() < deadline) {
    await sleep(200);
    found = await find();
  }
  return found;
}
