// What the reader has chosen to see. Every change draws the charts anew from this.

import { report } from "./data.js";
import { largest } from "./format.js";

/** @import { Column } from "./data.js" */
/** @typedef {[from: number, to: number]} Span */

export const view = {
  columns: report.columns.filter((_, at) => report.featured.includes(at)),
  /** @type {Span | null} */
  time: null,
  /** @type {Span | null} */
  gpus: null,
  stacked: false,
  /** @type {number | null} The account that is picked. */
  account: null,
  service: 0,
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

function mostGpus() {
  return largest(view.columns.map((column) => column.gpus));
}

/** @returns {Span} */
export function shownGpus() {
  return view.gpus ?? [0, mostGpus()];
}

/**
 * A span of this length about `middle`, moved to lie from 0 to `whole`; null if that is all of it.
 * @param {number} middle
 * @param {number} length
 * @param {number} whole
 * @returns {Span | null}
 */
function spanAround(middle, length, whole) {
  if (length >= whole) return null;
  const from = Math.min(Math.max(middle - length / 2, 0), whole - length);
  return [from, from + length];
}

/** @type {(middle: number, length: number) => Span | null} */
export const timeAround = (middle, length) => spanAround(middle, Math.max(length, 10), latestEnd());

/** @type {(middle: number, length: number) => Span | null} */
export const gpusAround = (middle, length) => spanAround(middle, Math.max(length, 8), mostGpus());
