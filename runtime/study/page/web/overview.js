// The top of the page: the differences in words, the main figures as bars, and all in a table.

import { asSpan } from "./clock.js";
import { columnColour, columnDot, columnTitle } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part, stretch } from "./dom.js";
import { largest } from "./format.js";
import { columnMeaning, figureMeanings } from "./terms.js";

/** @import { Column, Figure } from "./data.js" */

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
 * @param {Figure} figure
 * @param {number} column
 */
function standing({ best }, column) {
  if (!report.columns[column].ranked) return "unranked";
  return best.includes(column) ? "best" : "";
}

/** @param {Column} column */
function unrankedMark({ ranked }) {
  return ranked ? "" : "*";
}

/** @param {Figure} figure */
function card(figure) {
  const values = figure.values.map((value) => value ?? 0);
  const full = Math.max(largest(values), 1);
  const bars = report.columns.flatMap((column, at) => {
    const bar = stretch("bar", 0, values[at] / full);
    bar.style.color = columnColour(column);
    const value = element("span", `value ${standing(figure, at)}`, figure.texts[at]);
    const name = element("span", "label", nameTag(column.label), unrankedMark(column));
    return [name, element("span", column.ranked ? "track" : "track unranked", bar), value];
  });
  return element(
    "article",
    "card",
    element("h3", "", cardTitles.get(figure.key) ?? figure.label),
    element("p", "meaning", figureMeanings[figure.key] ?? ""),
    bars.length > 3 ? element("div", "bars", ...bars) : element("p", "lone", figure.texts[0]),
  );
}

/** @param {Figure} figure */
function figureRow(figure) {
  return element(
    "tr",
    "",
    element(
      "th",
      figure.label.startsWith(" ") ? "indented" : "",
      figure.label.trim(),
      element("small", "meaning", figureMeanings[figure.key] ?? ""),
    ),
    ...figure.texts.map((text, at) => element("td", standing(figure, at), text)),
  );
}

/**
 * Kills, lost work, rejections and unmet demand are news only where there are some.
 * @param {Figure} figure
 */
function deservesCard({ key, values }) {
  const mishaps = ["killed", "lost_gpu_hours", "rejected", "unmet_share"];
  return !mishaps.includes(key) || values.some((value) => (value ?? 0) >= 0.0005);
}

/** Each policy once, with what it is. */
function columnNotes() {
  const kinds = new Map(report.columns.map((own) => [`${own.policy} ${own.whatIf}`, own]));
  const notes = [...kinds.values()].flatMap((column) => {
    const meaning = columnMeaning(column);
    const name = report.swept.length > 0 ? [column.policy] : [columnDot(column), column.label];
    return meaning ? [element("li", "", element("strong", "", ...name), ` ${meaning}`)] : [];
  });
  if (report.columns.length === 1) return notes;
  const someUnranked = report.columns.some(({ ranked }) => !ranked);
  const mark = someUnranked ? " * marks a what-if or different work, which is not ranked." : "";
  return [...notes, element("li", "", `The best is in bold.${mark}`)];
}

function aboutText() {
  const swept = report.swept.length > 0 ? `, by ${report.swept.join(" and ")}` : "";
  const end = largest(report.columns.map((column) => column.end));
  return report.about + swept + (report.start === null ? "" : `, from ${asSpan([0, end])}`);
}

export function drawOverview() {
  /** @type {(selector: string, tag: "p" | "li", texts: string[]) => void} */
  const fill = (selector, tag, texts) =>
    part(selector).replaceChildren(...texts.map((text) => element(tag, "", text)));
  document.title = `allot: ${report.title}`;
  part("#title").textContent = report.title;
  part("#about").textContent = aboutText();
  fill("#headline", "p", report.headline);
  fill("#unranked", "li", report.unranked);
  fill("#differences", "li", report.differences);
  fill("#caveats", "li", report.caveats);
  part("#basis").hidden = report.caveats.length === 0;
  part("#columns").replaceChildren(...columnNotes());
  if (report.differences.length > 0)
    part("#more").textContent = "The other differences, and all figures";

  const chosen = [...cardTitles.keys()]
    .flatMap((key) => report.figures.filter((figure) => figure.key === key))
    .filter(deservesCard);
  part("#cards").replaceChildren(...chosen.slice(0, 6).map(card));

  const heads = report.columns.map((column) =>
    element("th", "", columnTitle(column), unrankedMark(column)),
  );
  part("#figures").replaceChildren(
    element("thead", "", element("tr", "", element("td", ""), ...heads)),
    element("tbody", "", ...report.figures.map(figureRow)),
  );
}
