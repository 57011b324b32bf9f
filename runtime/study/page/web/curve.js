// Numbers of GPUs over time, as report/gpu_curve.hpp keeps them.

import { Unpacker } from "./data.js";

/** @import { Span } from "./view.js" */

export class Curve {
  /**
   * @param {string} text
   * @param {number} end
   */
  constructor(text, end) {
    const packed = new Unpacker(text);
    /** Within a step, only the mean is known. */
    this.step = packed.number();
    this.times = [0];
    /** The GPU-seconds before each of those times. */
    this.sums = [0];
    for (let time = 0, sum = 0, thousandths = 0; !packed.done;) {
      const length = Math.min(packed.number() * this.step, end - time);
      thousandths += packed.change();
      this.times.push((time += length));
      this.sums.push((sum += (length * thousandths) / 1000));
    }
  }

  /** @param {number} time */
  sumBefore(time) {
    const { times, sums } = this;
    let [low, high] = [0, times.length - 1];
    if (time >= times[high]) return sums[high];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (times[middle] <= time) low = middle;
      else high = middle;
    }
    const part = (time - times[low]) / (times[high] - times[low]);
    return sums[low] + part * (sums[high] - sums[low]);
  }
}

/**
 * @param {Curve[]} curves
 * @param {Span} span
 */
export function gpuHoursIn(curves, [from, to]) {
  return curves.reduce((sum, curve) => sum + curve.sumBefore(to) - curve.sumBefore(from), 0) / 3600;
}

const roundSteps = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400];

/**
 * The edges of equal steps that cover a span: as fine as the curves allow, up to 400 of them.
 * @param {Curve[]} curves
 * @param {Span} span
 * @param {number} end
 */
export function stepEdges(curves, [from, to], end) {
  const least = Math.max((to - from) / 400, ...curves.map((curve) => curve.step));
  const step =
    roundSteps.find((own) => own >= least) ?? 86400 * 2 ** Math.ceil(Math.log2(least / 86400));
  const edges = [];
  for (let edge = Math.floor(from / step) * step; edge < Math.min(to, end); edge += step)
    edges.push(edge);
  if (edges.length > 0) edges.push(Math.min(edges[edges.length - 1] + step, end));
  return edges;
}
