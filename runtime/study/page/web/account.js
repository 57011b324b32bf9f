// One account: its use against its share over time, and its figures under every column.

import { asSpan } from "./clock.js";
import { askedColour, columnTitle, heldColour, inkColour } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part, tableRow } from "./dom.js";
import { asAmount, largest } from "./format.js";
import { columnCaption, drawPanes } from "./plot.js";
import { keyEntry, Steps, timePane } from "./time_pane.js";
import { countsBelow, measures, measureText, Use } from "./uses.js";
import { view } from "./view.js";

/** @import { Layer } from "./time_pane.js" */
/** @import { Measure } from "./uses.js" */

/**
 * @param {Use} use
 * @returns {Layer[]}
 */
function useLayers(use) {
  const [owed, funded, unfunded, services] = use.curves();
  /** @type {Layer[]} */
  const layers = [
    { label: "used, funded", colour: heldColour, style: "area", sumOf: [funded, services] },
    { label: "used, unfunded", colour: heldColour, style: "pale", sumOf: [unfunded] },
    { label: "owed", colour: askedColour, style: "line", sumOf: [owed, services] },
    { label: "its share", colour: inkColour, style: "dashed", sumOf: use.share * use.column.gpus },
  ];
  return layers.filter(({ style }) => style !== "line" || use.owed !== null);
}

/** @param {Use} use */
function useRemark({ used, unclaimed, whole }) {
  const left = unclaimed === null ? "" : `; left ${asAmount(unclaimed)} unclaimed`;
  return `used ${asAmount(used)} GPU-hours, with a budget of ${asAmount(whole)}${left}`;
}

/** @param {Use[]} uses */
function drawAccountFigures(uses) {
  /** @type {(title: string, listed: Measure[]) => HTMLElement} */
  const group = (title, listed) =>
    element(
      "tbody",
      "",
      element("tr", "group", element("th", "", title), ...uses.map(() => element("td", ""))),
      ...listed.map((measure) =>
        tableRow(
          measure.label,
          uses.map((use) => measureText(measure, use)),
        ),
      ),
    );
  const { share, completed, killed, lost, wait, ...ofTime } = measures;
  const heads = uses.map(({ column }) => element("th", "", columnTitle(column)));
  part("#account table").replaceChildren(
    element("thead", "", element("tr", "", element("td", ""), ...heads)),
    group(view.time ? `GPU-hours, ${asSpan(view.time)}` : "GPU-hours", Object.values(ofTime)),
    group("The whole replay", [share, completed, killed, lost, wait]),
  );
}

export function drawAccount() {
  const account = view.account ?? 0;
  const uses = report.columns.flatMap((column) =>
    column.uses.filter(([own]) => own === account).map((own) => new Use(column, own, view.time)),
  );
  const shown = uses.filter(({ column }) => view.columns.includes(column));
  const all = shown.map((use) => new Steps(use.column, useLayers(use)));
  const top = 1.05 * largest([1, ...all.map((steps) => steps.highest)]);
  const name = report.accounts[account] ?? "";
  const below = countsBelow.get(name);
  part("#account h3").replaceChildren(
    nameTag(name),
    below ? ` and the ${asAmount(below)} below it` : "",
    view.account === null ? element("small", "", " Pick another in the table above.") : "",
  );
  part("#account .key").replaceChildren(...(all[0]?.layers ?? []).map(keyEntry));
  drawAccountFigures(uses);
  const panes = shown.map((use, at) =>
    timePane(columnCaption(use.column, useRemark(use)), all[at], top),
  );
  drawPanes("#account", panes, 200);
}
