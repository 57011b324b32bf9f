// Bookings on the GPU chart: dotted bands in a frame, through which the runs show.

import { asMoment } from "./clock.js";
import { accountColour, inkColour, mutedColour } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, swatch } from "./dom.js";
import { asAmount } from "./format.js";

/** @import { Booking } from "./data.js" */
/** @import { Tip } from "./tip.js" */

/** @param {string} account */
function bookingColour(account) {
  return account ? accountColour(report.accounts.indexOf(account)) : mutedColour;
}

/** @param {string} account */
function bookingName(account) {
  return account ? `booked for ${account}` : "maintenance";
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} colour
 */
function dotPattern(ctx, colour) {
  const dot = Math.ceil(uPlot.pxRatio) * 2;
  const tile = new OffscreenCanvas(3 * dot, 3 * dot);
  const pen = tile.getContext("2d");
  if (!pen) return colour;
  pen.fillStyle = colour;
  pen.fillRect(dot, dot, dot, dot);
  return ctx.createPattern(tile, "repeat") ?? colour;
}

/**
 * @param {uPlot} plot
 * @param {Booking[]} bookings
 */
export function drawBookings(plot, bookings) {
  const { ctx, bbox } = plot;
  /** @type {(value: number, scale: string) => number} */
  const pixel = (value, scale) => Math.round(plot.valToPos(value, scale, true));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.strokeStyle = inkColour;
  ctx.lineWidth = 2 * uPlot.pxRatio;
  for (const { account, start, end, ranges } of bookings) {
    // A deep zoom puts the edges further out than a canvas can draw.
    const left = Math.max(pixel(start, "x"), -bbox.width);
    const right = Math.min(pixel(end, "x"), 3 * bbox.width);
    if (right < left) continue;
    ctx.beginPath();
    for (const [first, count] of ranges) {
      const top = pixel(first + count, "y");
      ctx.rect(left, top, right - left, pixel(first, "y") - top);
    }
    ctx.fillStyle = dotPattern(ctx, bookingColour(account));
    ctx.fill();
    ctx.stroke();
  }
  ctx.restore();
}

/**
 * @param {Booking[]} bookings
 * @param {number} time
 * @param {number} gpu
 */
export function bookingAt(bookings, time, gpu) {
  return bookings.find(
    ({ start, end, ranges }) =>
      start <= time &&
      time < end &&
      ranges.some(([first, count]) => first <= gpu && gpu < first + count),
  );
}

/**
 * A booking's own tip, or a line more in the tip of a run on its nodes.
 * @param {Booking} booking
 * @param {Tip | null} ofRun
 * @returns {Tip}
 */
export function bookingTip({ account, start, end, nodes }, ofRun) {
  /** @type {Tip["lines"][number]} */
  const owner = ["Booked for", account || "maintenance"];
  if (ofRun) return { title: ofRun.title, lines: [...ofRun.lines, owner] };
  return {
    title: [swatch(bookingColour(account), "booked"), "Booking"],
    lines: [owner, ["Nodes", nodes], ["From", asMoment(start)], ["Until", asMoment(end)]],
  };
}

/**
 * The key's entries: one for each account that has booked, and one for maintenance.
 * @param {Booking[]} bookings
 */
export function bookingKey(bookings) {
  const mostListed = 8;
  const accounts = [...new Set(bookings.map(({ account }) => account))];
  /** @type {(colour: string, text: string) => Node} */
  const entry = (colour, text) => element("span", "", swatch(colour, "booked"), nameTag(text));
  const entries = accounts
    .slice(0, mostListed)
    .map((account) => entry(bookingColour(account), bookingName(account)));
  const others = accounts.length - mostListed;
  return others > 0
    ? [...entries, entry(mutedColour, `booked for ${asAmount(others)} more`)]
    : entries;
}
