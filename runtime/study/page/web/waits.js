// Waits by job size, with a line for every column.

import { columnColour, columnTitle } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part } from "./dom.js";
import { asAmount, asTime, asWait, largest } from "./format.js";
import { axis, drawPanes } from "./plot.js";
import { view } from "./view.js";

/** @import { Pane } from "./plot.js" */

const waitTicks = [
  0,
  60,
  600,
  3600,
  ...[0.25, 1, 7, 30, 100, 365, 3650, 36500].map((days) => days * 86400),
];

/**
 * Logarithmic, but with a place for 0.
 * @param {number} seconds
 */
function waitHeight(seconds) {
  return Math.log1p(seconds / 20);
}

/** @param {number} least */
function sizeText(least) {
  return least > 1 ? `${least}–${2 * least - 1}` : "1";
}

/**
 * @param {string} caption
 * @param {"p50" | "p90"} which
 * @param {number[]} sizes
 * @param {number} longest
 * @returns {Pane}
 */
function waitPane(caption, which, sizes, longest) {
  const classes = report.columns.map(({ waits }) =>
    sizes.map((size) => waits.find(({ leastGpus }) => leastGpus === size)),
  );
  const top = waitHeight(waitTicks.find((tick) => tick > longest) ?? longest) + 0.2;
  const ticks = waitTicks.filter((tick) => waitHeight(tick) <= top);
  const positions = [...sizes.keys()];
  const series = report.columns.map((column) => {
    const isShown = view.columns.includes(column);
    const colour = columnColour(column) + (isShown ? "" : "70");
    const points = { show: true, size: isShown ? 8 : 5, fill: colour, width: 0 };
    return { stroke: colour, width: isShown ? 2.5 : 1.25, points };
  });
  return {
    caption: [nameTag(caption), element("small", "", "by the GPUs that a job needs")],
    options: {
      series: [{}, ...series],
      padding: [8, 16, 0, 0],
      scales: {
        x: { time: false, range: () => [-0.5, sizes.length - 0.5] },
        y: { range: () => [-0.2, top] },
      },
      axes: [
        axis({
          incrs: [1, 2, 3, 4, 8],
          space: 52,
          values: (_, shown) => shown.map((at) => sizeText(sizes[at])),
          grid: { show: false },
        }),
        axis({
          size: 56,
          splits: () => ticks.map(waitHeight),
          values: () => ticks.map((tick) => asTime(tick)),
        }),
      ],
      cursor: { x: false, y: false, drag: { x: false, y: false } },
    },
    data: [
      positions,
      ...classes.map((own) => own.map((size) => (size ? waitHeight(size[which]) : null))),
    ],
    tipAt: (plot, left) => {
      const at = plot.posToIdx(left);
      const jobs = largest(classes.map((own) => own[at]?.jobs ?? 0));
      return {
        title: [`GPUs: ${sizeText(sizes[at])}; jobs: ${asAmount(jobs)}`],
        lines: report.columns.map((column, index) => [
          columnTitle(column),
          asWait(classes[index][at]?.[which] ?? null),
        ]),
      };
    },
  };
}

export function drawWaits() {
  const all = report.columns.flatMap((column) => column.waits);
  const sizes = [...new Set(all.map((size) => size.leastGpus))].sort((left, right) => left - right);
  const longest = largest(all.map((size) => size.p90));
  const panes = [
    waitPane("Median", "p50", sizes, longest),
    waitPane("90th percentile", "p90", sizes, longest),
  ];
  part("#waits .key").replaceChildren(...report.columns.map(columnTitle));
  drawPanes("#waits", sizes.length > 0 ? panes : [], 260);
}
