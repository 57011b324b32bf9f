// Each account's use against its share, in a table of bars.

import { accountColour, columnDot } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part, showTip, stretch, swatch } from "./dom.js";
import { asAmount, asPercent, asWait, largest } from "./format.js";
import { view } from "./view.js";

/** @import { Column, Use } from "./data.js" */
/** @import { Tip } from "./dom.js" */

const accountsAtFirst = 20;

/**
 * Each account's GPU-hours in a column. A service that is charged to it counts as owed and used.
 * @param {Column} column
 */
function usesOf({ uses, gpus, end }) {
  /** @param {Use} use */
  const amounts = ([, share, owed, funded, unfunded, services, wait, completed, killed, lost]) => ({
    share,
    whole: (share * gpus * end) / 3600,
    owed: owed === null ? null : owed + services,
    funded: funded + services,
    used: funded + services + unfunded,
    wait,
    completed,
    killed,
    lost,
  });
  return new Map(uses.map((use) => [use[0], amounts(use)]));
}

/**
 * @param {number} account
 * @param {ReturnType<ReturnType<typeof usesOf>["get"]>} use
 * @param {number} full The GPU-hours that fill a cell.
 */
function useCells(account, use, full) {
  if (!use) return [element("td", "use"), element("td", "", "-"), element("td", "", "-")];
  const { share, whole, owed, funded, used, wait, completed, killed, lost } = use;
  const track = element(
    "span",
    "track",
    stretch("share", 0, whole / full),
    stretch("bar", 0, funded / full),
    stretch("bar unfunded", funded / full, used / full),
    owed === null ? "" : stretch("owed", owed / full, owed / full),
  );
  track.style.color = accountColour(account);
  const cell = element("td", "use", track);
  /** @type {Tip} */
  const tip = {
    title: [swatch(accountColour(account)), report.accounts[account]],
    lines: [
      [`Share, ${asPercent(share)}`, asAmount(whole)],
      ["Owed", asAmount(owed)],
      ["Used, funded", asAmount(funded)],
      ["Used, unfunded", asAmount(used - funded)],
      ["Jobs completed", asAmount(completed)],
      ["Jobs killed", asAmount(killed)],
      ["GPU-hours lost", asAmount(lost)],
    ],
  };
  cell.onmousemove = (pointer) => showTip(tip, pointer);
  cell.onmouseleave = (pointer) => showTip(null, pointer);
  return [cell, element("td", "", asAmount(used)), element("td", "", asWait(wait))];
}

export function drawAccounts() {
  const uses = view.columns.map(usesOf);
  const listed = [...report.accounts.keys()].filter((account) =>
    uses.some((own) => own.has(account)),
  );
  const shown = view.allAccounts ? listed : listed.slice(0, accountsAtFirst);
  const sizes = uses.flatMap((own) =>
    [...own.values()].map(({ whole, used }) => Math.max(whole, used)),
  );
  const full = largest(sizes) || 1;

  part("#accounts").style.setProperty("--columns", String(view.columns.length));
  const heads = view.columns.flatMap((column) => [
    element("th", "use", element("span", "caption", columnDot(column), nameTag(column.label))),
    element("th", "", "Used"),
    element("th", "", "Wait p90"),
  ]);
  const body = element("tbody", "");
  for (const account of shown) {
    const cells = uses.flatMap((own) => useCells(account, own.get(account), full));
    body.append(element("tr", "", element("th", "", nameTag(report.accounts[account])), ...cells));
  }
  part("#accounts").hidden = listed.length === 0;
  part("#accounts table").replaceChildren(
    element("thead", "", element("tr", "", element("th", "", "Account"), ...heads)),
    body,
  );
  part("#all-accounts").hidden = shown.length === listed.length;
  part("#all-accounts").textContent = `Show all ${asAmount(listed.length)} accounts`;
}
