// A chart of curves against the time that is shown.

import { asMoment } from "./clock.js";
import { gpuHoursIn, stepEdges } from "./curve.js";
import { element, swatch } from "./dom.js";
import { asAmount, asTime, largest } from "./format.js";
import { timeOptions } from "./plot.js";
import { shownTime } from "./view.js";

/** @import { Curve } from "./curve.js" */
/** @import { Column } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { Pane } from "./plot.js" */

/**
 * @typedef {object} Look
 * @property {string} label
 * @property {string} colour
 * @property {"area" | "pale" | "line" | "dashed"} style Pale lies on top of the area before it.
 * @typedef {Look & { sumOf: Curve[] | number }} Layer
 */

/** @param {Look} look */
export function keyEntry({ label, colour, style }) {
  return element("span", "", swatch(colour, style), label);
}

/** A column's layers, as means over equal steps of the time that is shown. */
export class Steps {
  /**
   * @param {Column} column
   * @param {Layer[]} layers
   */
  constructor(column, layers) {
    const curves = layers.flatMap(({ sumOf }) => (typeof sumOf === "number" ? [] : sumOf));
    const edges = stepEdges(curves, shownTime(), column.end);
    this.layers = layers;
    this.edges = edges;
    this.means = layers.map(({ sumOf }) =>
      edges.slice(1).map((to, at) => {
        if (typeof sumOf === "number") return sumOf;
        return (3600 * gpuHoursIn(sumOf, [edges[at], to])) / (to - edges[at]);
      }),
    );
    this.heights = this.means.map((own, layer) =>
      layers[layer].style === "pale"
        ? own.map((mean, at) => mean + this.means[layer - 1][at])
        : own,
    );
    this.highest = largest(this.heights.map(largest));
  }

  /** @param {number} time */
  tipAt(time) {
    const { edges } = this;
    const at = edges.findIndex((edge) => edge > time) - 1;
    if (at < 0) return null;
    return {
      title: [`Mean GPUs for ${asTime(edges[at + 1] - edges[at])} from ${asMoment(edges[at])}`],
      lines: this.layers.map(
        ({ label }, layer) =>
          /** @type {[Content, string]} */ ([label, asAmount(this.means[layer][at])]),
      ),
    };
  }
}

/**
 * @param {Look} look
 * @returns {uPlot.Series}
 */
function seriesOf({ colour, style }) {
  const fill = { area: `${colour}77`, pale: `${colour}33`, line: undefined, dashed: undefined };
  return {
    stroke: colour,
    fill: fill[style],
    width: { area: 1, pale: 0, line: 1.5, dashed: 1 }[style],
    dash: style === "dashed" ? [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] : undefined,
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  };
}

/**
 * @param {Content[]} caption
 * @param {Steps} steps
 * @param {number} top The GPUs at the top of the chart.
 * @param {object} [own]
 * @param {(gpus: number) => number} [own.heightOf]
 * @param {uPlot.Axis} [own.gpuAxis]
 * @param {(plot: uPlot) => void} [own.draw]
 * @returns {Pane}
 */
export function timePane(caption, steps, top, { heightOf = Number, gpuAxis, draw } = {}) {
  const series = steps.layers.map(seriesOf);
  // The last level is given twice, so that its step is drawn to the end.
  const levels = steps.heights.map((own) => [...own, ...own.slice(-1)].map(heightOf));
  return {
    caption,
    zooms: "time",
    options: timeOptions({ gpus: [0, heightOf(top)], series, draw, gpuAxis }),
    data: [steps.edges, ...levels],
    tipAt: (plot, left) => steps.tipAt(plot.posToVal(left, "x")),
  };
}
