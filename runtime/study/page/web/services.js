// Each service by itself, with a mark at every time that it had fewer GPUs than it needed.

import { asMoment } from "./clock.js";
import { askedColour, columnTitle, heldColour, shortfallColour } from "./colours.js";
import { Curve } from "./curve.js";
import { report } from "./data.js";
import { asOneTabStop, choice, element, nameTag, part, swatch, tableRow } from "./dom.js";
import { asAmount, asPercent, asSmallAmount, asTime, largest } from "./format.js";
import { columnCaption, drawPanes } from "./plot.js";
import { keyEntry, Steps, timePane } from "./time_pane.js";
import { changeView, timeAround, view } from "./view.js";

/** @import { Column, Shortfall } from "./data.js" */
/** @import { Pane } from "./plot.js" */
/** @import { Layer } from "./time_pane.js" */

const shortfallLabels = ["Lasted", "Most GPUs lacking", "Unmet GPU-hours"];

/** @param {Shortfall} shortfall */
function shortfallTexts([start, end, most, gpuHours]) {
  return [
    end - start < 1 ? "under 1s" : asTime(end - start),
    asAmount(most),
    asSmallAmount(gpuHours),
  ];
}

/** @param {Column} column */
function shortfallsRemark(column) {
  const { shortfalls, marked, unmet } = column.services[view.service];
  if (shortfalls === 0) return "no shortfall";
  const some =
    marked.length < shortfalls ? `; the largest ${asAmount(marked.length)} are marked` : "";
  const count = `${asAmount(shortfalls)} shortfall${shortfalls === 1 ? "" : "s"}`;
  return `${count}, ${asSmallAmount(unmet)} GPU-hours unmet${some}`;
}

/**
 * @param {Column} column
 * @returns {Layer[]}
 */
function serviceLayers({ services, end }) {
  const [asked, serving, warming] = services[view.service].curves.map((own) => new Curve(own, end));
  return [
    { label: "serving", colour: heldColour, style: "area", sumOf: [serving] },
    { label: "warming up", colour: heldColour, style: "pale", sumOf: [warming] },
    { label: "needed", colour: askedColour, style: "line", sumOf: [asked] },
  ];
}

/**
 * A band for each, which is never too thin to see, under a solid head.
 * @param {uPlot} plot
 * @param {Shortfall[]} shortfalls
 */
function drawShortfalls(plot, shortfalls) {
  const { ctx, bbox } = plot;
  const least = 2 * uPlot.pxRatio;
  ctx.save();
  ctx.fillStyle = shortfallColour;
  for (const [start, end] of shortfalls) {
    const from = Math.max(plot.valToPos(start, "x", true), bbox.left);
    const to = Math.min(plot.valToPos(end, "x", true), bbox.left + bbox.width);
    if (to < from) continue;
    const [left, right] = [Math.floor(from), Math.max(Math.ceil(to), Math.floor(from) + least)];
    ctx.globalAlpha = 0.15;
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.globalAlpha = 1;
    ctx.fillRect(left, bbox.top, right - left, 4 * least);
  }
  ctx.restore();
}

/**
 * @param {Column} column
 * @param {Steps} steps
 * @param {number} top
 * @returns {Pane}
 */
function servicePane(column, steps, top) {
  const { marked } = column.services[view.service];
  const pane = timePane(columnCaption(column, shortfallsRemark(column)), steps, top, {
    draw: (plot) => drawShortfalls(plot, marked),
  });
  /** @type {Pane["tipAt"]} */
  const tipAt = (plot, left) => {
    const time = plot.posToVal(left, "x");
    const tip = steps.tipAt(time);
    /** @type {(shortfall: Shortfall) => number} */
    const distance = ([start, end]) => Math.max(start - time, time - end, 0);
    const near = marked.filter((own) => distance(own) <= plot.posToVal(left + 4, "x") - time);
    const [nearest] = near.sort((one, other) => distance(one) - distance(other));
    if (!tip || !nearest) return tip;
    tip.lines.push([
      element("span", "", swatch(shortfallColour), "Shortfall"),
      asMoment(nearest[0]),
    ]);
    shortfallTexts(nearest).forEach((text, at) => tip.lines.push([shortfallLabels[at], text]));
    return tip;
  };
  return { ...pane, tipAt };
}

/**
 * A lack is never rounded to none.
 * @param {number} unmet
 * @param {number} asked
 */
function unmetShareText(unmet, asked) {
  if (unmet > 0 && unmet < asked / 1000) return "under 0.1%";
  return asPercent(asked > 0 ? unmet / asked : null);
}

/** @param {Column[]} columns */
function drawServiceTable(columns) {
  const labels = ["Shortfalls", "Unmet", "Of its need", "Idle"];
  const names = columns.map((column) => {
    const head = element("th", "group", columnTitle(column));
    head.colSpan = labels.length;
    return head;
  });
  const heads = columns.flatMap(() => labels.map((label) => element("th", "", label)));
  const rows = report.services.map((name, service) =>
    tableRow(
      choice(`service ${service}`, service === view.service, [nameTag(name)], () =>
        changeView({ service }),
      ),
      columns.flatMap(({ services }) => {
        const { shortfalls, unmet, asked, held } = services[service];
        return [
          asAmount(shortfalls),
          asSmallAmount(unmet),
          unmetShareText(unmet, asked),
          asAmount(Math.max(0, held - (asked - unmet))),
        ];
      }),
    ),
  );
  part("#service-list").replaceChildren(
    element(
      "thead",
      "",
      element("tr", "", element("td", ""), ...names),
      element("tr", "", element("th", "", "Service"), ...heads),
    ),
    element("tbody", "", ...rows),
  );
}

/**
 * @param {Column} column
 * @param {Shortfall} shortfall
 */
function shortfallRow(column, shortfall) {
  const [start, end] = shortfall;
  const zoom = choice(`shortfall ${column.name} ${start}`, null, [asMoment(start)], () => {
    changeView({ time: timeAround((start + end) / 2, Math.max(4 * (end - start), 600)) });
    part("#services .panes").scrollIntoView({ block: "nearest" });
  });
  return tableRow(zoom, [...shortfallTexts(shortfall), columnTitle(column)]);
}

/** The list may be long, so it is made only while it is open. */
function drawShortfallList() {
  const list = part("#shortfalls");
  const short = view.columns.filter(({ services }) => services[view.service]?.shortfalls > 0);
  list.hidden = short.length === 0;
  if (!list.hasAttribute("open")) return;
  const body = element("tbody", "");
  for (const column of short) {
    for (const own of column.services[view.service].marked) body.append(shortfallRow(column, own));
  }
  const heads = ["From", ...shortfallLabels, "Under"].map((label) => element("th", "", label));
  part("#shortfalls table").replaceChildren(
    element("thead", "", element("tr", "", ...heads)),
    asOneTabStop(body),
  );
}

export function drawServices() {
  const columns = view.columns.filter(({ services }) => services.length > 0);
  const all = columns.map((column) => new Steps(column, serviceLayers(column)));
  const top = 1.12 * largest([4, ...all.map((steps) => steps.highest)]);
  drawServiceTable(columns);
  part("#services h3").replaceChildren(nameTag(report.services[view.service] ?? ""));
  part("#services .key").replaceChildren(
    ...(all[0]?.layers ?? []).map(keyEntry),
    element("span", "", swatch(shortfallColour), "shortfall"),
  );
  drawShortfallList();
  const panes = columns.map((column, at) => servicePane(column, all[at], top));
  drawPanes("#services", panes, 200);
}

part("#shortfalls").ontoggle = drawShortfallList;
