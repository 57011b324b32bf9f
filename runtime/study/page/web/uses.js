// What each account used and was owed, in GPU-hours. A parent counts all below it, and a service
// that is charged to an account counts as both owed and used.

import { Curve, gpuHoursIn } from "./curve.js";
import { report } from "./data.js";
import { asAmount, asPercent, asWait } from "./format.js";

/** @import { Column, PackedUse } from "./data.js" */
/** @import { Span } from "./view.js" */

export class Use {
  /**
   * @param {Column} column
   * @param {PackedUse} packed
   * @param {Span | null} span The hours are of this time; jobs and waits are of the whole replay.
   */
  constructor(column, packed, span = null) {
    const [, share, owed, funded, unfunded, services, wait, completed, killed, lost] = packed;
    this.column = column;
    this.packed = packed;
    const [from, to] = (span ?? [0, column.end]).map((time) => Math.min(time, column.end));
    const [ownOwed, ownFunded, ownUnfunded, ofServices] = span
      ? this.curves().map((curve) => gpuHoursIn([curve], [from, to]))
      : [owed ?? 0, funded, unfunded, services];
    this.share = share;
    this.whole = (share * column.gpus * (to - from)) / 3600;
    this.owed = owed === null ? null : ownOwed + ofServices;
    this.unclaimed = this.owed === null ? null : Math.max(0, this.whole - this.owed);
    this.funded = ownFunded + ofServices;
    this.unfunded = ownUnfunded;
    this.used = this.funded + this.unfunded;
    this.delivered = this.owed ? Math.min(1, this.funded / this.owed) : null;
    this.wait = wait;
    this.completed = completed;
    this.killed = killed;
    this.lost = lost;
  }

  /** Of what was owed, funded, unfunded, and held by services. */
  curves() {
    return this.packed[10].map((text) => new Curve(text, this.column.end));
  }
}

/** @typedef {{ label: string, of(use: Use): number | null, show(value: number | null): string }} Measure */

/** @satisfies {Record<string, Measure>} */
export const measures = {
  share: { label: "Share", of: (use) => use.share, show: asPercent },
  whole: { label: "Budget", of: (use) => use.whole, show: asAmount },
  owed: { label: "Owed", of: (use) => use.owed, show: asAmount },
  unclaimed: { label: "Unclaimed", of: (use) => use.unclaimed, show: asAmount },
  used: { label: "Used", of: (use) => use.used, show: asAmount },
  funded: { label: "Used, funded", of: (use) => use.funded, show: asAmount },
  unfunded: { label: "Used, unfunded", of: (use) => use.unfunded, show: asAmount },
  delivered: { label: "Delivered", of: (use) => use.delivered, show: asPercent },
  completed: { label: "Jobs completed", of: (use) => use.completed, show: asAmount },
  killed: { label: "Jobs killed", of: (use) => use.killed, show: asAmount },
  lost: { label: "GPU-hours lost", of: (use) => use.lost, show: asAmount },
  wait: { label: "Wait p90", of: (use) => use.wait, show: asWait },
};

/**
 * @param {Measure} measure
 * @param {Use | undefined} use
 */
export function measureText(measure, use) {
  return measure.show(use ? measure.of(use) : null);
}

/** @param {Column} column */
export function usesOf(column) {
  return new Map(column.uses.map((packed) => [packed[0], new Use(column, packed)]));
}

/**
 * @param {number} account
 * @param {number} ancestor
 */
export function isWithin(account, ancestor) {
  return `${report.accounts[account]}/`.startsWith(`${report.accounts[ancestor]}/`);
}

/** How many accounts lie below each parent, by its name. */
export const countsBelow = new Map();
for (const name of report.accounts) {
  for (let end = name.indexOf("/"); end >= 0; end = name.indexOf("/", end + 1)) {
    const parent = name.slice(0, end);
    countsBelow.set(parent, (countsBelow.get(parent) ?? 0) + 1);
  }
}
