// The whole cluster's demand and fragmentation, with a pane for each column that is shown.

import { askedColour, heldColour, inkColour } from "./colours.js";
import { Curve } from "./curve.js";
import { report } from "./data.js";
import { part } from "./dom.js";
import { asAmount, largest } from "./format.js";
import { columnCaption, drawPanes } from "./plot.js";
import { keyEntry, Steps, timePane } from "./time_pane.js";
import { view } from "./view.js";

/** @import { Column } from "./data.js" */
/** @import { Layer } from "./time_pane.js" */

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
 * @param {Column} column
 * @returns {Layer[]}
 */
function demandLayers({ curves: [jobsAsked, held], services, end, gpus }) {
  const asked = [jobsAsked, ...services.map(({ curves }) => curves[0])];
  return [
    { label: "held", colour: heldColour, style: "area", sumOf: [new Curve(held, end)] },
    {
      label: "asked for",
      colour: askedColour,
      style: "line",
      sumOf: asked.map((text) => new Curve(text, end)),
    },
    { label: "the cluster", colour: inkColour, style: "dashed", sumOf: gpus },
  ];
}

/**
 * @param {Column} column
 * @returns {Layer[]}
 */
function scatteredLayers({ curves, end }) {
  const sumOf = [new Curve(curves[2], end)];
  return [{ label: "free but scattered", colour: "#7c55d6", style: "area", sumOf }];
}

/**
 * @param {string} section
 * @param {Column[]} columns
 * @param {(column: Column) => Layer[]} layersOf
 * @param {[key: string, wording: string]} remark The figure that captions give, and its words.
 * @param {number} [knee]
 */
function drawClusterChart(section, columns, layersOf, [key, wording], knee) {
  const all = columns.map((column) => new Steps(column, layersOf(column)));
  const top = 1.05 * largest([4, ...all.map((steps) => steps.highest)]);
  const texts = report.figures.find((figure) => figure.key === key)?.texts;
  const panes = columns.map((column, at) => {
    const value = texts?.[report.columns.indexOf(column)] ?? "-";
    const caption = columnCaption(column, value === "-" ? "" : `${value} ${wording}`);
    return timePane(caption, all[at], top, knee ? bentScale(knee, top) : {});
  });
  part(`${section} .key`).replaceChildren(...(all[0]?.layers ?? []).map(keyEntry));
  drawPanes(section, panes, 220);
}

export function drawOverTime() {
  const { columns } = view;
  const knee = largest(columns.map((column) => column.gpus));
  drawClusterChart("#demand", columns, demandLayers, ["occupancy", "of the cluster held"], knee);
  const replays = columns.filter((column) => !column.observed);
  drawClusterChart("#fragmentation", replays, scatteredLayers, [
    "fragmentation",
    "of all GPU time",
  ]);
}
