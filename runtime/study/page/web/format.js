// Numbers and times for people.

/** @type {[number, string][]} */
const timeUnits = [
  [86400, "d"],
  [3600, "h"],
  [60, "m"],
  [1, "s"],
];

/**
 * Such as `3d 6h`, in the `most` largest units from the first that is not 0.
 * @param {number} seconds
 */
export function asTime(seconds, most = timeUnits.length) {
  let rest = Math.round(seconds);
  const parts = [];
  const units = timeUnits.filter(([size]) => size <= rest).slice(0, most);
  for (const [size, suffix] of units) {
    if (rest >= size) parts.push(Math.floor(rest / size) + suffix);
    rest %= size;
  }
  return parts.join(" ") || "0";
}

/**
 * As the program's own tables give a wait.
 * @param {number | null} seconds
 */
export function asWait(seconds) {
  if (seconds === null) return "-";
  if (seconds < 120) return `${seconds.toFixed(0)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(0)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number | null} value */
export function asAmount(value) {
  if (value === null) return "-";
  return value < 100 ? String(Number(value.toFixed(1))) : wholeNumbers.format(value);
}

/**
 * For what must not look like 0 unless it is.
 * @param {number} value
 */
export function asSmallAmount(value) {
  return value < 1 ? String(Number(value.toPrecision(2))) : asAmount(value);
}

/** @param {number | null} fraction */
export function asPercent(fraction) {
  return fraction === null ? "-" : `${(fraction * 100).toFixed(1)}%`;
}

/** @param {number[]} values */
export function largest(values) {
  return values.reduce((most, next) => Math.max(most, next), 0);
}
