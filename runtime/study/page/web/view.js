// What the reader has chosen to see. Every change draws the charts anew from this.

import { report } from "./data.js";
import { largest } from "./format.js";

/** @import { Column } from "./data.js" */
/** @typedef {[from: number, to: number]} Span */

export const view = {
  columns: report.columns.filter((_, at) => at === 0 || at === report.counterpart),
  /** @type {Span | null} */
  time: null,
  /** @type {Span | null} */
  gpus: null,
  stacked: false,
  /** @type {number | null} The account that stands out. */
  focus: null,
  allAccounts: false,
};

export const viewChanges = new EventTarget();

/** @param {Partial<typeof view>} changes */
export function changeView(changes) {
  Object.assign(view, changes);
  viewChanges.dispatchEvent(new Event("change"));
}

export function resetZoom() {
  changeView({ time: null, gpus: null });
}

function latestEnd() {
  return Math.max(1, largest(view.columns.map((column) => column.end)));
}

/** @returns {Span} */
export function shownTime() {
  return view.time ?? [0, latestEnd()];
}

/**
 * A span of this length about `middle`, moved inside the replay; null if that is all of it.
 * @param {number} middle
 * @param {number} length
 * @returns {Span | null}
 */
export function timeAround(middle, length) {
  const kept = Math.max(length, 10);
  if (kept >= latestEnd()) return null;
  const from = Math.min(Math.max(middle - kept / 2, 0), latestEnd() - kept);
  return [from, from + kept];
}
