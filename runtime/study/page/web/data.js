// What page.cpp wrote into the page. Times are seconds, and names are positions in a list.

import { part } from "./dom.js";

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} about
 * @property {string[]} swept The keys whose values the columns' labels give.
 * @property {string[]} headline
 * @property {number[]} featured The columns that the headline is about.
 * @property {string[]} differences
 * @property {string[]} unranked Why some columns are not ranked.
 * @property {number | null} start Time 0 in seconds since 1970, if it is known.
 * @property {string} zone Empty where that is a reading of the history's own clock.
 * @property {string[]} outcomes How a job may really have ended.
 * @property {string[]} caveats
 * @property {Figure[]} figures
 * @property {{ names: string[], users: string[], rows: string }} jobs
 * @property {string[]} accounts Those that ask for the most come first.
 * @property {number} accountsOnCharts So many of them, from the first, have jobs or bookings.
 * @property {string[]} services
 * @property {string[]} causes Why a run was given notice.
 * @property {Column[]} columns
 */

/**
 * @typedef {object} Figure
 * @property {string} key
 * @property {string} label
 * @property {number[]} best The columns that do best.
 * @property {(number | null)[]} values One for each column.
 * @property {string[]} texts
 */

/**
 * A replay, or what really happened.
 * @typedef {object} Column
 * @property {string} name
 * @property {string} label Shorter than the name.
 * @property {string} policy
 * @property {boolean} observed
 * @property {boolean} whatIf
 * @property {boolean} ranked
 * @property {number} gpus
 * @property {number} peak The most GPUs that an observed column's jobs held.
 * @property {number} end
 * @property {[jobsAsked: string, held: string, scattered: string]} curves Packed, as all curves are.
 * @property {Service[]} services
 * @property {{ leastGpus: number, jobs: number, p50: number, p90: number }[]} waits
 * @property {PackedUse[]} uses
 * @property {number} secondsApart The grid that `rows` were sampled on; 1 by 1 if all are there.
 * @property {number} gpusApart
 * @property {string} rows
 * @property {{ owner: number, start: number, account: number, gpus: number }[]} amended The runs
 *   whose account or size is not the one that their job was submitted with.
 * @property {Booking[]} bookings
 */

/**
 * @typedef {object} Booking
 * @property {string} account Its name, since no job need have it. Empty for maintenance.
 * @property {number} start
 * @property {number} end
 * @property {string} nodes
 * @property {[first: number, count: number][]} ranges
 */

/**
 * @typedef {[account: number, share: number, owed: number | null, funded: number,
 *   unfunded: number, services: number, waitP90: number | null, completed: number,
 *   killed: number | null, lost: number | null,
 *   curves: [owed: string, funded: string, unfunded: string, services: string]]} PackedUse
 * @typedef {{ name: string, submit: number, gpus: number, account: number, user: string,
 *   outcome: string }} Job
 */

/**
 * Its amounts are GPU-hours.
 * @typedef {object} Service
 * @property {[asked: string, serving: string, warming: string]} curves
 * @property {number} asked
 * @property {number} held
 * @property {number} unmet
 * @property {number} shortfalls
 * @property {Shortfall[]} marked All of them, or the largest.
 * @typedef {[start: number, end: number, mostGpus: number, gpuHours: number]} Shortfall
 */

/**
 * A job's run, a stretch of a service, or a node that is out.
 * @typedef {object} Row
 * @property {(typeof rowKinds)[number]} kind
 * @property {number} cause
 * @property {number} owner The job, the service or the node.
 * @property {Job | undefined} job With the account and the size that this run had.
 * @property {number} start
 * @property {number} end
 * @property {number} funded
 * @property {[first: number, count: number][]} ranges
 */

/** @type {Report} */
export const report = JSON.parse(part("#data").textContent);

const runKinds = /** @type {const} */ (["completed", "preempted", "lost", "running"]);
const rowKinds = /** @type {const} */ ([...runKinds, "serving", "warming", "drained", "failed"]);

const digitValues = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  digitValues[digit.charCodeAt(0)] = value;
});

/** Reads what report/packed.hpp wrote. */
export class Unpacker {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  get done() {
    return this.at >= this.text.length;
  }

  number() {
    for (let value = 0, weight = 1; ; weight *= 32) {
      const digit = digitValues[this.text.charCodeAt(this.at++)];
      value += (digit % 32) * weight;
      if (digit < 32) return value;
    }
  }

  pairs() {
    /** @type {[number, number][]} */
    const found = [];
    for (let left = this.number(); left > 0; --left) found.push([this.number(), this.number()]);
    return found;
  }

  change() {
    const value = this.number();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }
}

function unpackJobs() {
  const packed = new Unpacker(report.jobs.rows);
  /** @type {Map<number, Job>} */
  const found = new Map();
  let position = 0;
  let submit = 0;
  for (const name of report.jobs.names) {
    position += packed.change();
    submit += packed.change();
    const gpus = packed.number();
    const account = packed.number();
    const user = report.jobs.users[packed.number()];
    const outcome = report.outcomes[packed.number()];
    found.set(position, { name, submit, gpus, account, user, outcome });
  }
  return found;
}

const jobsByPosition = unpackJobs();

/**
 * Finds a run's job, as it was in that run.
 * @param {Column} column
 * @returns {(owner: number, start: number) => Job | undefined}
 */
function jobFinder({ amended }) {
  const termsByRun = new Map(amended.map((run) => [`${run.owner} ${run.start}`, run]));
  return (owner, start) => {
    const job = jobsByPosition.get(owner);
    const terms = termsByRun.size > 0 && termsByRun.get(`${owner} ${start}`);
    return job && terms ? { ...job, account: terms.account, gpus: terms.gpus } : job;
  };
}

/** @type {Map<Column, Row[]>} */
const unpackedRows = new Map();

/**
 * In the order in which to draw them: nodes that are out, services, then jobs by account, with
 * the unfunded last.
 * @param {Column} column
 */
export function rowsOf(column) {
  const known = unpackedRows.get(column);
  if (known) return known;
  /** @type {Row[]} */
  const rows = [];
  const jobOf = jobFinder(column);
  for (let packed = new Unpacker(column.rows), owner = 0, start = 0; !packed.done;) {
    const kindAndCause = packed.number();
    const kind = kindAndCause % rowKinds.length;
    owner += packed.change();
    start += packed.change();
    rows.push({
      kind: rowKinds[kind],
      cause: Math.floor(kindAndCause / rowKinds.length),
      owner,
      job: kind < runKinds.length ? jobOf(owner, start) : undefined,
      start,
      end: start + packed.number(),
      funded: start + packed.number(),
      ranges: packed.pairs(),
    });
  }
  /** @param {Row} row */
  const layer = ({ job, start, funded }) => (job ? 2 * job.account + Number(funded > start) : -1);
  rows.sort((left, right) => layer(left) - layer(right));
  unpackedRows.set(column, rows);
  return rows;
}
