// What page.cpp wrote into the page. Times are seconds, and names are positions in a list.

import { part } from "./dom.js";

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} about
 * @property {string[]} swept The keys whose values the columns' labels give.
 * @property {string[]} differences
 * @property {number} counterpart The column that the first difference is about.
 * @property {string[]} caveats
 * @property {Figure[]} figures
 * @property {{ names: string[], users: string[], rows: string }} jobs
 * @property {string[]} accounts Those that ask for the most come first.
 * @property {string[]} services
 * @property {string[]} causes Why a run was given notice.
 * @property {Column[]} columns
 */

/**
 * @typedef {object} Figure
 * @property {string} key
 * @property {string} label
 * @property {-1 | 0 | 1} aim Whether lower or higher is better.
 * @property {(number | null)[]} values One for each column.
 * @property {string[]} texts
 */

/**
 * A replay, or what really happened. Each series has the mean GPUs in each `step`.
 * @typedef {object} Column
 * @property {string} name
 * @property {string} label Shorter than the name.
 * @property {boolean} observed
 * @property {number} gpus
 * @property {number} peak The most GPUs that an observed column's jobs held.
 * @property {number} end
 * @property {number} step
 * @property {number[]} jobsAsked
 * @property {number[]} jobsHeld
 * @property {number[]} servicesAsked
 * @property {number[]} servicesHeld
 * @property {number[]} scattered
 * @property {{ leastGpus: number, jobs: number, p50: number, p90: number }[]} waits
 * @property {Use[]} uses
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
 *   killed: number | null, lost: number | null]} Use
 * @typedef {{ name: string, submit: number, gpus: number, account: number, user: string }} Job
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
class Unpacker {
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
    found.set(position, { name, submit, gpus, account, user: report.jobs.users[packed.number()] });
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
