// Who held each GPU, over time.

import { bookingAt, bookingKey, bookingTip, drawBookings } from "./bookings.js";
import { asMoment } from "./clock.js";
import {
  accountColour,
  accountPalette,
  otherAccountsColour,
  outageColour,
  serviceColour,
} from "./colours.js";
import { report, rowsOf } from "./data.js";
import { choice, element, nameTag, part, swatch } from "./dom.js";
import { asAmount, asTime, largest } from "./format.js";
import { columnCaption, drawCapacity, drawPanes, timeOptions } from "./plot.js";
import { isOutage, Raster, rowColour } from "./raster.js";
import { isWithin } from "./uses.js";
import { changeView, shownTime, view } from "./view.js";

/** @import { Column, Row } from "./data.js" */
/** @import { Tip } from "./tip.js" */
/** @import { Pane } from "./plot.js" */
/** @import { Span } from "./view.js" */

/** @param {Row} row */
function rangesText({ ranges }) {
  const texts = ranges.map(([first, count]) =>
    count > 1 ? `${first}–${first + count - 1}` : `${first}`,
  );
  return texts.slice(0, 6).join(", ") + (texts.length > 6 ? ", …" : "");
}

/**
 * @param {Row} row
 * @param {Column} column
 */
function endingText({ kind, cause, job }, { observed }) {
  if (observed && job && kind === "completed")
    return job.outcome === "unknown" ? "ended; how is not known" : job.outcome.replace("_", " ");
  if (kind === "preempted") return `preempted: ${report.causes[cause]}`;
  if (kind === "lost" && cause > 0) return `killed, and its work lost: ${report.causes[cause]}`;
  if (kind === "lost") return "its work was lost to a failure";
  return kind === "running" ? "still running at the end" : "completed";
}

/**
 * @param {Row} row
 * @param {Column} column
 * @returns {Tip}
 */
function rowTip(row, column) {
  const { job, start, funded, end } = row;
  const where = !column.observed && column.gpusApart === 1 ? rangesText(row) : "";
  /** @type {Tip["lines"]} */
  const lines = [
    ["Account", job ? report.accounts[job.account] : ""],
    ["User", job?.user ?? ""],
    ["GPUs", job ? asAmount(job.gpus) + (where && ` (${where})`) : where],
    ["Submitted", job ? asMoment(job.submit) : ""],
    ["Started", asMoment(start)],
    ["Lasted", asTime(end - start)],
    ["Unfunded", job && funded > start ? asTime(funded - start) : ""],
    ["Outcome", job ? endingText(row, column) : ""],
  ];
  const owner = isOutage(row) ? `Node ${row.owner}` : report.services[row.owner];
  return {
    title: [swatch(rowColour(row)), job?.name ?? `${owner}, ${row.kind}`],
    lines: lines.filter(([, value]) => value !== ""),
  };
}

/** @param {Column} column */
function gpuRemark({ observed, secondsApart, gpusApart }) {
  const remarks = observed ? ["stacked by account, since a job list has no GPU numbers"] : [];
  if (secondsApart > 1)
    remarks.push(`too many runs to keep: sampled every ${asTime(secondsApart)}`);
  if (gpusApart > 1) remarks.push(`one GPU in ${gpusApart} is shown`);
  return remarks.join("; ");
}

/** @param {Column} column */
function isStacked(column) {
  return view.stacked || column.observed;
}

/**
 * A stack has no GPU numbers, and so no place for bookings.
 * @param {Column} column
 */
function shownBookings(column) {
  return isStacked(column) ? [] : column.bookings;
}

/**
 * @param {Column} column
 * @returns {Pane}
 */
function gpuPane(column) {
  const stacked = isStacked(column);
  const bookings = shownBookings(column);
  const most = largest(view.columns.flatMap(({ gpus, peak }) => [gpus, stacked ? peak : 0]));
  /** @type {Span} */
  const gpus = (!stacked && view.gpus) || [0, most];
  const picked = view.account;
  const focus = picked === null ? null : report.accounts.map((_, own) => isWithin(own, picked));
  const shown = { time: shownTime(), gpus, stacked, focus };
  /** @type {Raster | undefined} */
  let raster;
  /** @param {uPlot} plot */
  const draw = (plot) => {
    const { left, top, width, height } = plot.bbox;
    if (width < 1) return;
    raster = new Raster(Math.round(width), Math.round(height), column, shown);
    plot.ctx.putImageData(raster.image, left, top);
    drawBookings(plot, bookings);
    if (column.gpus < gpus[1] && column.gpus > gpus[0]) drawCapacity(plot, column.gpus);
  };
  return {
    caption: columnCaption(column, gpuRemark(column)),
    zooms: stacked ? "time" : "both",
    options: timeOptions({
      gpus,
      series: [{ paths: () => null, points: { show: false } }],
      draw,
      numbered: !stacked,
    }),
    data: [shown.time, gpus],
    tipAt: (plot, left, top) => {
      const row = raster?.rowAt(left * uPlot.pxRatio, top * uPlot.pxRatio);
      const tip = row ? rowTip(row, column) : null;
      const booking = bookingAt(bookings, plot.posToVal(left, "x"), plot.posToVal(top, "y"));
      return booking ? bookingTip(booking, tip) : tip;
    },
  };
}

/** @param {number} account */
function accountButton(account) {
  const content = [swatch(accountColour(account)), nameTag(report.accounts[account])];
  const isPicked = view.account === account;
  return choice(`key ${account}`, isPicked, content, () =>
    changeView({ account: isPicked ? null : account }),
  );
}

function drawAccountKey() {
  const listed = [...accountPalette.keys()].slice(0, report.accountsOnCharts);
  const others = report.accountsOnCharts - listed.length;
  if (view.account !== null && !listed.includes(view.account)) listed.push(view.account);
  const hasOutage = view.columns.some((column) => rowsOf(column).some(isOutage));
  /** @type {(colour: string, text: string) => Node} */
  const entry = (colour, text) => element("span", "", swatch(colour), text);
  const key = part("#gpus .key");
  key.replaceChildren(...listed.map(accountButton));
  if (others > 0) key.append(entry(otherAccountsColour, `${asAmount(others)} more`));
  if (report.services.length > 0) key.append(entry(serviceColour, "services"));
  if (hasOutage) key.append(entry(outageColour, "drained or failed"));
  key.append(...bookingKey(view.columns.flatMap(shownBookings)));
}

export function drawGpuChart() {
  drawAccountKey();
  const gpus = largest(view.columns.map((column) => column.gpus));
  const tallest = view.columns.length > 1 ? 330 : 480;
  drawPanes("#gpus", view.columns.map(gpuPane), Math.min(tallest, 140 + 8 * gpus));
}
