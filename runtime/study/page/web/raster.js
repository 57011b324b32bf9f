// Paints a column's rows pixel by pixel. Each pixel shows what held the GPU at its centre, so
// runs that are narrower than a pixel show in proportion, and the pointer finds what it sees.

import { accountColour, outageColour, serviceColour } from "./colours.js";
import { rowsOf } from "./data.js";

/** @import { Column, Row } from "./data.js" */
/** @import { Span } from "./view.js" */

/** @typedef {{ solid: number, pale: number, edge: number, faded: number }} Shades */

/** @type {Map<string, Shades>} */
const shadesByColour = new Map();

/**
 * A colour and its mixes with white, as pixels.
 * @param {string} colour
 */
function shadesOf(colour) {
  /** @param {number} white */
  const mixed = (white) => {
    const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    const bytes = Uint8Array.of(...channels.map((own) => own + (255 - own) * white), 255);
    return new Uint32Array(bytes.buffer)[0];
  };
  let shades = shadesByColour.get(colour);
  if (!shades) {
    shades = { solid: mixed(0), pale: mixed(0.55), edge: mixed(0.7), faded: mixed(0.88) };
    shadesByColour.set(colour, shades);
  }
  return shades;
}

/** @param {Row} row */
export function isOutage(row) {
  return row.kind === "drained" || row.kind === "failed";
}

/** @param {Row} row */
export function rowColour(row) {
  if (row.job) return accountColour(row.job.account);
  return isOutage(row) ? outageColour : serviceColour;
}

/**
 * The edge between cells that stands for `value` in a sampled map.
 * @param {number} value
 * @param {number} cell
 */
function snapped(value, cell) {
  return Math.floor((value + Math.floor((cell - 1) / 2)) / cell) * cell;
}

/**
 * Gives the first pixel whose centre is at or beyond a value.
 * @param {Span} span
 * @param {number} pixels
 * @returns {(value: number) => number}
 */
function pixelScale([from, to], pixels) {
  const each = pixels / (to - from);
  return (value) => Math.min(Math.max(Math.ceil((value - from) * each - 0.5), 0), pixels);
}

export class Raster {
  /**
   * @param {number} width
   * @param {number} height
   * @param {Column} column
   * @param {{ time: Span, gpus: Span, stacked: boolean, focus: boolean[] | null }} shown
   *   `focus` says of each account whether it stands out.
   */
  constructor(width, height, column, { time, gpus, stacked, focus }) {
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer).fill(0xffffffff);
    this.rows = rowsOf(column);
    this.owners = new Int32Array(width * height).fill(-1);
    this.gpusApart = column.gpusApart;
    this.yOf = pixelScale(gpus, height);
    /** The GPUs that are stacked so far at each pixel's time. */
    this.levels = new Float64Array(width);

    const xOf = pixelScale(time, width);
    /** @param {number} moment */
    const xAt = (moment) => xOf(snapped(moment, column.secondsApart));
    this.rows.forEach((row, owner) => {
      const [left, right] = [xAt(row.start), xAt(row.end)];
      if (left === right || (stacked && isOutage(row))) return;
      const own = shadesOf(rowColour(row));
      const { faded } = own;
      const isFaded = focus !== null && !(row.job && focus[row.job.account]);
      const shades = isFaded ? { solid: faded, pale: faded, edge: faded, faded } : own;
      const paleUntil = row.job ? xAt(row.funded) : row.kind === "warming" ? right : left;
      const stroke = { owner, left, paleUntil, right, shades };
      if (stacked) this.stack(row, stroke);
      else this.place(row, stroke);
    });
  }

  /**
   * @typedef {{ owner: number, left: number, paleUntil: number, right: number, shades: Shades }} Stroke
   * @param {Row} row
   * @param {Stroke} stroke
   */
  place(row, { owner, left, paleUntil, right, shades }) {
    const { width, height } = this.image;
    for (const [first, count] of row.ranges) {
      const bottom = this.yOf(snapped(first, this.gpusApart));
      const top = this.yOf(snapped(first + count, this.gpusApart));
      const isRoomy = right - left >= 5 && row.job !== undefined;
      for (let y = bottom; y < top; ++y) {
        const line = (height - 1 - y) * width;
        this.owners.fill(owner, line + left, line + right);
        this.pixels.fill(shades.pale, line + left, line + paleUntil);
        this.pixels.fill(shades.solid, line + paleUntil, line + right);
        if (row.kind === "lost") {
          for (let x = left + ((y + 8 * width - left) % 8); x < right; x += 8)
            this.pixels[line + x] = shades.faded;
        }
        if (!isRoomy || top - bottom < 5) continue;
        this.pixels.fill(shades.edge, line + (y === top - 1 ? left : right - 1), line + right);
      }
    }
  }

  /**
   * @param {Row} row
   * @param {Stroke} stroke
   */
  stack(row, { owner, left, paleUntil, right, shades }) {
    const { width, height } = this.image;
    let gpus = 0;
    for (const [first, count] of row.ranges) {
      gpus += snapped(first + count, this.gpusApart) - snapped(first, this.gpusApart);
    }
    for (let x = left; x < right; ++x) {
      const bottom = this.yOf(this.levels[x]);
      const top = this.yOf((this.levels[x] += gpus));
      for (let y = bottom; y < top; ++y) {
        const pixel = (height - 1 - y) * width + x;
        this.owners[pixel] = owner;
        this.pixels[pixel] = x < paleUntil ? shades.pale : shades.solid;
      }
    }
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Row | undefined}
   */
  rowAt(x, y) {
    return this.rows[this.owners[Math.floor(y) * this.image.width + Math.floor(x)]];
  }
}
