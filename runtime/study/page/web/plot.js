// What all the uPlot charts share: panes, axes, zooming and tips.

import { asTick, roundMoments } from "./clock.js";
import { columnDot, gridColour, inkColour, mutedColour } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part } from "./dom.js";
import { asAmount } from "./format.js";
import { listenToKeys } from "./keys.js";
import { offerTips } from "./tip.js";
import { listenToTouch } from "./touch.js";
import { changeView, resetZoom, shownTime, timeAround } from "./view.js";

/** @import { Column } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { Tip } from "./tip.js" */
/** @import { Span } from "./view.js" */

/**
 * @typedef {object} Pane
 * @property {Content[]} caption
 * @property {Omit<uPlot.Options, "width" | "height">} options
 * @property {"time" | "both"} [zooms] Both are time and GPUs.
 * @property {uPlot.AlignedData} data
 * @property {(plot: uPlot, left: number, top: number) => Tip | null} tipAt
 */

/** @type {Map<string, uPlot[]>} */
const plotsBySection = new Map();

/**
 * Replaces a section's charts, and hides a section that has none.
 * @param {string} section
 * @param {Pane[]} panes
 * @param {number} height
 */
export function drawPanes(section, panes, height) {
  for (const plot of plotsBySection.get(section) ?? []) plot.destroy();
  part(section).hidden = panes.length === 0;
  // The frames have their height before anything is measured, so the page does not jump.
  const frames = panes.map(() => element("div", "frame"));
  for (const frame of frames) frame.style.height = `${height}px`;
  part(`${section} .panes`).replaceChildren(
    ...panes.map(({ caption }, at) =>
      element("figure", "", element("figcaption", "", ...caption), frames[at]),
    ),
  );
  // Measured all at once, since each new chart would make the browser lay the page out again.
  const widths = frames.map((frame) => frame.clientWidth);
  const title = part(`${section} :is(h2, h3)`).textContent;
  const plots = panes.map((pane, at) => {
    const options = { legend: { show: false }, ...pane.options, width: widths[at], height };
    const plot = new uPlot(options, pane.data, frames[at]);
    offerTips(plot.over, ({ clientX, clientY }) => {
      const { left, top } = plot.over.getBoundingClientRect();
      return pane.tipAt(plot, clientX - left, clientY - top);
    });
    const label = `${title}: ${frames[at].previousSibling?.textContent}`;
    listenToKeys(plot, pane, `${section} ${at}`, label);
    if (pane.zooms) listenToTouch(plot, pane);
    return plot;
  });
  plotsBySection.set(section, plots);
}

/**
 * @param {Column} column
 * @returns {Content[]}
 */
export function columnCaption(column, remark = "") {
  return [columnDot(column), nameTag(column.name), element("small", "", remark)];
}

/**
 * @param {uPlot.Axis} own
 * @returns {uPlot.Axis}
 */
export function axis(own) {
  return {
    stroke: mutedColour,
    font: "12px system-ui, sans-serif",
    grid: { stroke: gridColour, width: 1 },
    ticks: { stroke: gridColour, width: 1, size: 4 },
    size: 28,
    ...own,
  };
}

// prettier-ignore
const timeTicks = [
  1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200,
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000, 20000, 100000].map((days) => days * 86400),
];

// Powers of two fall on the edges of nodes.
const gpuNumberTicks = Array.from({ length: 24 }, (_, power) => 2 ** power);

/** @param {uPlot} plot */
function zoomToSelection(plot) {
  const { left, top, width, height } = plot.select;
  if (width < 4 || height < 4) return;
  const [from, to] = [plot.posToVal(left, "x"), plot.posToVal(left + width, "x")];
  const time = timeAround((from + to) / 2, to - from);
  if (height >= plot.over.clientHeight - 1) return changeView({ time });
  const lowest = Math.floor(plot.posToVal(top + height, "y"));
  changeView({ time, gpus: [Math.max(0, lowest), Math.ceil(plot.posToVal(top, "y"))] });
}

/**
 * The options of a chart of GPUs against the time that is shown.
 * @param {object} own
 * @param {Span} own.gpus
 * @param {uPlot.Series[]} own.series
 * @param {(plot: uPlot) => void} [own.draw]
 * @param {boolean} [own.numbered] Its rows are the GPUs themselves, and can be zoomed too.
 * @param {uPlot.Axis} [own.gpuAxis]
 * @returns {Pane["options"]}
 */
export function timeOptions({ gpus, series, draw, numbered = false, gpuAxis = {} }) {
  const [from, to] = shownTime();
  const tickWidth = from > 0 && report.start === null ? 110 : 64;
  return {
    series: [{}, ...series],
    padding: [8, Math.floor(tickWidth / 3), 0, 0],
    scales: { x: { time: false, range: () => [from, to] }, y: { range: () => gpus } },
    axes: [
      axis({
        incrs: timeTicks,
        space: tickWidth,
        splits: (_plot, _axis, least, most, apart) => roundMoments(least, most, apart),
        values: (_, ticks) => ticks.map(asTick),
      }),
      axis({
        size: gpus[1] < 1e5 ? 56 : 76,
        values: (_, ticks) => ticks.map(asAmount),
        ...(numbered ? { incrs: gpuNumberTicks } : {}),
        ...gpuAxis,
      }),
    ],
    cursor: {
      y: false,
      points: { show: false },
      sync: {
        key: "time",
        filters: { pub: (type) => type === "mousemove" || type === "mouseleave" },
      },
      drag: { x: true, y: numbered, uni: 24, setScale: false },
      bind: { dblclick: () => () => (resetZoom(), null) },
    },
    // The plot is destroyed by a zoom, so it must first finish with the mouse.
    hooks: {
      setSelect: [(plot) => queueMicrotask(() => zoomToSelection(plot))],
      draw: draw ? [draw] : [],
    },
  };
}

/**
 * A dashed line at the cluster's size.
 * @param {uPlot} plot
 * @param {number} gpus
 */
export function drawCapacity(plot, gpus) {
  const { ctx, bbox } = plot;
  const y = Math.round(plot.valToPos(gpus, "y", true));
  ctx.save();
  ctx.strokeStyle = inkColour;
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([5 * uPlot.pxRatio, 4 * uPlot.pxRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.restore();
}
