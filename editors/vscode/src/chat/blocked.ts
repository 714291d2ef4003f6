import type { Outcome } from "../shapes";

/** Nothing was sent. The message goes into the run's history, which is in English. */
export class Blocked extends Error {
  constructor(
    readonly reason: Outcome["reason"],
    message: string,
  ) {
    super(message);
  }
}
