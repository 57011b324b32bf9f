// The top of the page: the differences in words, the main figures as bars, and all in a table.

import { columnColour, columnDot } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part, stretch } from "./dom.js";
import { largest } from "./format.js";

/** @import { Figure } from "./data.js" */

/** The figures that may get a card, the most important first. */
const cardTitles = new Map([
  ["killed", "Jobs killed by preemption"],
  ["lost_gpu_hours", "GPU-hours of work lost"],
  ["rejected", "Jobs rejected"],
  ["delivered", "Owed GPU time delivered"],
  ["fill", "GPUs at work, of those wanted"],
  ["unmet_share", "Realtime demand unmet"],
  ["preemptions", "Preemptions"],
  ["wait_p90_s", "Wait, 90th percentile"],
  ["debug_wait_p90_s", "Short jobs' wait, 90th percentile"],
  ["wide_wait_p90_s", "Wide jobs' wait, 90th percentile"],
  ["wait_p50_s", "Wait, median"],
  ["completed", "Jobs completed"],
  ["occupancy", "GPUs held"],
]);

/**
 * "best" for the columns that show the figure's best value, unless all do.
 * @param {Figure} figure
 * @param {number} column
 */
function standing({ aim, values, texts }, column) {
  const known = values.flatMap((value, at) => (value === null ? [] : [{ value, text: texts[at] }]));
  known.sort((left, right) => aim * (right.value - left.value));
  const differ = known.some(({ text }) => text !== known[0].text);
  return aim !== 0 && differ && texts[column] === known[0].text ? "best" : "";
}

/** @param {Figure} figure */
function card(figure) {
  const values = figure.values.map((value) => value ?? 0);
  const full = Math.max(largest(values), 1);
  const bars = report.columns.flatMap((column, at) => {
    const bar = stretch("bar", 0, values[at] / full);
    bar.style.color = columnColour(column);
    const value = element("span", `value ${standing(figure, at)}`, figure.texts[at]);
    return [nameTag(column.label), element("span", "track", bar), value];
  });
  return element(
    "article",
    "card",
    element("h3", "", cardTitles.get(figure.key) ?? figure.label),
    bars.length > 3 ? element("div", "bars", ...bars) : element("p", "lone", figure.texts[0]),
  );
}

/** @param {Figure} figure */
function figureRow(figure) {
  return element(
    "tr",
    "",
    element("th", figure.label.startsWith(" ") ? "indented" : "", figure.label.trim()),
    ...figure.texts.map((text, at) => element("td", standing(figure, at), text)),
  );
}

/**
 * Kills, lost work, rejections and unmet demand are news only where there are some.
 * @param {Figure} figure
 */
function deservesCard({ key, values }) {
  const mishaps = ["killed", "lost_gpu_hours", "rejected", "unmet_share"];
  return !mishaps.includes(key) || values.some((value) => (value ?? 0) >= 0.001);
}

export function drawOverview() {
  document.title = `allot: ${report.title}`;
  part("#title").textContent = report.title;
  part("#about").textContent =
    report.about + (report.swept.length > 0 ? `, by ${report.swept.join(" and ")}` : "");
  const [headline, ...others] = report.differences;
  part("#headline").textContent = headline;
  part("#differences").replaceChildren(...others.map((text) => element("li", "", text)));
  if (others.length > 0) part("#more").textContent = "The other differences, and all figures";
  part("#caveats").replaceChildren(...report.caveats.map((text) => element("li", "", text)));

  const chosen = [...cardTitles.keys()]
    .flatMap((key) => report.figures.filter((figure) => figure.key === key))
    .filter(deservesCard);
  part("#cards").replaceChildren(...chosen.slice(0, 6).map(card));

  const heads = report.columns.map((column) => element("th", "", columnDot(column), column.label));
  part("#figures").replaceChildren(
    element("thead", "", element("tr", "", element("td", ""), ...heads)),
    element("tbody", "", ...report.figures.map(figureRow)),
  );
}
