import { report } from "./data.js";
import { swatch } from "./dom.js";

/** @import { Column } from "./data.js" */

// None is pale, since pale means unfunded.
// prettier-ignore
export const accountPalette = [
  "#4269d0", "#efb118", "#f2634d", "#3fb39d", "#a463f2", "#3ca951", "#f272a6", "#9c6b4e",
  "#4aa8e8", "#b5bd2f", "#b8325e", "#1f7a80", "#f28a2e", "#6b44a8", "#5c7a29", "#c957c7",
];
export const otherAccountsColour = "#8d96a3";
export const serviceColour = "#2b3442";
export const outageColour = "#d5d9e0";
export const inkColour = "#1c2430";
export const mutedColour = "#5d6776";
export const gridColour = "#e9ecf1";

const columnPalette = ["#2457d6", "#e08a00", "#12957d", "#c2418c", "#7c55d6", "#8a6d1f", "#2b9fd9"];

/** @param {number} account */
export function accountColour(account) {
  return accountPalette[account] ?? otherAccountsColour;
}

/** @param {Column} column */
export function columnColour(column) {
  if (column.observed) return mutedColour;
  return columnPalette[report.columns.indexOf(column) % columnPalette.length];
}

/** @param {Column} column */
export function columnDot(column) {
  return swatch(columnColour(column), "dot");
}
