import { report } from "./data.js";
import { element, nameTag, swatch } from "./dom.js";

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
export const heldColour = "#4a86c5";
export const askedColour = "#d9480f";
export const shortfallColour = "#b0126b";

// prettier-ignore
const columnPalette = [
  "#2457d6", "#e08a00", "#12957d", "#c2418c", "#7c55d6", "#7a4a1d", "#38b6e8", "#d42a20",
  "#8fb514", "#14234f", "#f590c0", "#1d5c2a",
];

/**
 * For the columns of a long sweep. Hues a golden angle apart never repeat.
 * @param {number} position
 */
function spreadColour(position) {
  const channels = [0, 120, 240].map((shift) => {
    const level = 125 + 85 * Math.cos(((position * 137.508 + shift) * Math.PI) / 180);
    return Math.round(level).toString(16);
  });
  return `#${channels.join("")}`;
}

/** @param {number} account */
export function accountColour(account) {
  return (account < report.accountsOnCharts && accountPalette[account]) || otherAccountsColour;
}

/** @param {Column} column */
export function columnColour(column) {
  if (column.observed) return mutedColour;
  const position = report.columns.indexOf(column);
  return columnPalette[position] ?? spreadColour(position);
}

/** @param {Column} column */
export function columnDot(column) {
  return swatch(columnColour(column), "dot");
}

/** @param {Column} column */
export function columnTitle(column) {
  return element("span", "caption", columnDot(column), nameTag(column.label));
}
