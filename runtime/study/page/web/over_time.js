// Demand, services and fragmentation over time, with a pane for each column that is shown.

import { inkColour } from "./colours.js";
import { report } from "./data.js";
import { element, part, swatch } from "./dom.js";
import { asAmount, asTime, largest } from "./format.js";
import { columnCaption, drawCapacity, drawPanes, timeOptions } from "./plot.js";
import { shownTime, view } from "./view.js";

/** @import { Column } from "./data.js" */
/** @import { Pane } from "./plot.js" */

/**
 * @typedef {{ label: string, colour: string, filled?: boolean, of(column: Column): number[] }} Curve
 * @typedef {object} TimeChart
 * @property {string} section
 * @property {Curve[]} curves
 * @property {string} figure The figure that its captions give.
 * @property {string} wording The words after that figure.
 * @property {(column: Column) => boolean} suits
 * @property {boolean} [withCapacity]
 */

/** @type {(left: number[], right: number[]) => number[]} */
const added = (left, right) => left.map((value, at) => value + right[at]);

const held = { label: "held", colour: "#4a86c5", filled: true };
const asked = { label: "asked for", colour: "#d9480f" };

/** @param {Column} own */
const allAsked = (own) => (own.observed ? own.jobsAsked : added(own.jobsAsked, own.servicesAsked));

/** @type {TimeChart[]} */
const timeCharts = [
  {
    section: "#demand",
    curves: [
      { ...held, of: (own) => added(own.jobsHeld, own.servicesHeld) },
      { ...asked, of: allAsked },
    ],
    figure: "occupancy",
    wording: "of the cluster held",
    suits: () => true,
    withCapacity: true,
  },
  {
    section: "#services",
    curves: [
      { ...held, of: (own) => own.servicesHeld },
      { ...asked, of: (own) => own.servicesAsked },
    ],
    figure: "service_idle_gpu_hours",
    wording: "GPU-hours idle",
    suits: (column) => report.services.length > 0 && !column.observed,
  },
  {
    section: "#fragmentation",
    curves: [
      { label: "free but scattered", colour: "#7c55d6", filled: true, of: (own) => own.scattered },
    ],
    figure: "fragmentation",
    wording: "of all GPU time",
    suits: (column) => !column.observed,
  },
];

/**
 * The highest point of a chart's curves in the time that is shown.
 * @param {TimeChart} chart
 * @param {Column} column
 */
function highestShown({ curves, withCapacity }, column) {
  const [first, last] = shownTime().map((time) => Math.floor(time / column.step));
  const peaks = curves.map((curve) => largest(curve.of(column).slice(first, last + 1)));
  return largest([...peaks, withCapacity ? column.gpus : 4]);
}

/**
 * A scale that is even up to `knee` and logarithmic above, so that a long queue does not flatten
 * what was held.
 * @param {number} knee
 * @param {number} top
 */
function bentScale(knee, top) {
  /** @param {number} gpus */
  const heightOf = (gpus) => (gpus <= knee ? gpus : knee * (1 + Math.log(gpus / knee)));
  const ticks = top < 3 * knee ? [0, knee / 2] : [0];
  for (let tick = knee; tick <= top; tick *= top < 100 * knee ? 2 : 10) ticks.push(tick);
  /** @type {uPlot.Axis} */
  const gpuAxis = {
    size: top < 1e5 ? 56 : 76,
    splits: () => ticks.map(heightOf),
    values: () => ticks.map(asAmount),
  };
  return { heightOf, gpuAxis };
}

/**
 * @param {TimeChart} chart
 * @param {Column} column
 * @param {number} top
 * @returns {Pane}
 */
function timePane({ curves, figure, wording, withCapacity }, column, top) {
  const { step, end, gpus } = column;
  const { heightOf, gpuAxis } = withCapacity
    ? bentScale(largest(view.columns.map((shown) => shown.gpus)), top)
    : { heightOf: Number, gpuAxis: {} };
  const levels = curves.map((curve) => curve.of(column));
  const series = curves.map(({ colour, filled }) => ({
    stroke: colour,
    fill: filled ? `${colour}55` : undefined,
    width: filled ? 1 : 1.5,
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  }));
  /** @param {uPlot} plot */
  const draw = (plot) => withCapacity && drawCapacity(plot, gpus);
  const value =
    report.figures.find(({ key }) => key === figure)?.texts[report.columns.indexOf(column)] ?? "-";
  return {
    caption: columnCaption(column, value === "-" ? "" : `${value} ${wording}`),
    options: timeOptions({ gpus: [0, heightOf(top)], series, draw, gpuAxis }),
    // The last level is given twice, so that its step is drawn to the end.
    data: [
      [...levels[0].map((_, at) => at * step), end],
      ...levels.map((own) => [...own, own.at(-1) ?? 0].map(heightOf)),
    ],
    tipAt: (plot, left) => {
      const at = Math.floor(plot.posToVal(left, "x") / step);
      if (!(at in levels[0])) return null;
      return {
        title: [`Mean GPUs for ${asTime(step)} from ${asTime(at * step)}`],
        lines: curves.map(({ label }, index) => [label, asAmount(levels[index][at])]),
      };
    },
  };
}

export function drawOverTime() {
  for (const chart of timeCharts) {
    const columns = view.columns.filter(chart.suits);
    const top = 1.05 * largest(columns.map((column) => highestShown(chart, column)));
    part(`${chart.section} .key`).replaceChildren(
      ...chart.curves.map(({ label, colour, filled }) =>
        element("span", "", swatch(colour, filled ? "area" : "line"), label),
      ),
      chart.withCapacity ? element("span", "", swatch(inkColour, "dashed"), "the cluster") : "",
    );
    const panes = columns.map((column) => timePane(chart, column, top));
    drawPanes(chart.section, panes, 220);
  }
}
