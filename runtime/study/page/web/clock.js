// Moments of the replay: dates where its start is known, and otherwise times from its start.

import { report } from "./data.js";
import { asTime } from "./format.js";

const dayLength = 86400;
const monthAndDay = new Intl.DateTimeFormat("en-US", {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

/**
 * The history's own clock is kept as UTC, so the reader's zone must not move it.
 * @param {number} time
 */
function dateAt(time) {
  return new Date(Math.round((report.start ?? 0) + time) * 1000);
}

/** @param {number} time */
function clockText(time) {
  return dateAt(time).toISOString().slice(-13, -5).replace(/:00$/, "");
}

/** @param {number} time */
function dateText(time) {
  return `${dateAt(time).toISOString().split("T")[0]} ${clockText(time)}`;
}

/** @param {number} time */
export function asMoment(time) {
  return report.start === null ? asTime(time) : `${dateText(time)} ${report.zone}`.trim();
}

/** @param {number} time */
function toTheMinute(time) {
  return time - dateAt(time).getUTCSeconds();
}

/** @param {[from: number, to: number]} span */
export function asSpan([from, to]) {
  if (report.start === null) return `${asTime(from, 3)} to ${asTime(to, 3)}`;
  const [first, last] = to - from < 3600 ? [from, to] : [from, to].map(toTheMinute);
  return `${dateText(first)} to ${asMoment(last)}`;
}

/**
 * The multiples of `apart` on the clock, from one time to another.
 * @param {number} from
 * @param {number} to
 * @param {number} apart
 */
export function roundMoments(from, to, apart) {
  const start = report.start ?? 0;
  const found = [];
  for (let at = Math.ceil((start + from) / apart) * apart - start; at <= to; at += apart)
    found.push(at);
  return found;
}

/** @param {number} time */
export function asTick(time) {
  if (report.start === null) return asTime(time);
  const isMidnight = Math.round(report.start + time) % dayLength === 0;
  return isMidnight ? monthAndDay.format(dateAt(time)) : clockText(time);
}
