// Each account's use against its share, in a table of bars that can be searched and sorted.

import { accountColour, columnTitle } from "./colours.js";
import { report } from "./data.js";
import {
  asOneTabStop,
  choice,
  element,
  keepingFocus,
  nameTag,
  part,
  stretch,
  swatch,
} from "./dom.js";
import { asAmount, largest } from "./format.js";
import { offerTips } from "./tip.js";
import { countsBelow, measures, measureText, usesOf } from "./uses.js";
import { changeView, view } from "./view.js";

/** @import { Column } from "./data.js" */
/** @import { Measure, Use } from "./uses.js" */

const accountsAtFirst = 250;
const tabulated = [measures.used, measures.delivered, measures.unclaimed, measures.wait];

const listing = {
  search: "",
  /** @type {{ measure: Measure, column: Column } | null} With none, it is a tree by name. */
  sortedBy: null,
  reversed: false,
  all: false,
};

const nameOrder = new Intl.Collator("en", { numeric: true });
const accountPaths = report.accounts.map((name) => name.split("/"));

/**
 * Parents come before their children, whichever way the names run.
 * @param {number} left
 * @param {number} right
 */
function inTreeOrder(left, right) {
  const [one, other] = [accountPaths[left], accountPaths[right]];
  const at = one.findIndex((name, depth) => depth < other.length && name !== other[depth]);
  if (at < 0) return one.length - other.length;
  const order = nameOrder.compare(one[at], other[at]) || (one[at] < other[at] ? -1 : 1);
  return listing.reversed && !listing.sortedBy ? -order : order;
}

/** @param {number[]} accounts */
function sortAccounts(accounts) {
  accounts.sort(inTreeOrder);
  if (!listing.sortedBy) return;
  const { measure, column } = listing.sortedBy;
  const uses = usesOf(column);
  /** @param {number} account */
  const rank = (account) => {
    const use = uses.get(account);
    const value = use ? measure.of(use) : null;
    if (value === null) return Number.MAX_VALUE;
    return listing.reversed ? value : -value;
  };
  accounts.sort((left, right) => rank(left) - rank(right));
}

/**
 * A heading that sorts by its values, the largest first, and then the other way.
 * @param {string} label
 * @param {typeof listing.sortedBy} by
 */
function sortingHead(label, by) {
  const { sortedBy, reversed } = listing;
  const isSorted = sortedBy?.measure === by?.measure && sortedBy?.column === by?.column;
  const button = choice(`sort ${label} ${by?.column.name}`, null, [label], () => {
    Object.assign(listing, { sortedBy: by, reversed: isSorted && !reversed });
    part("#accounts .scrolls").scrollTop = 0;
    keepingFocus(drawAccounts);
  });
  const head = element("th", "", button);
  if (isSorted) head.ariaSort = reversed === (by === null) ? "descending" : "ascending";
  return head;
}

/**
 * @param {number} account
 * @param {Use | undefined} use
 * @param {number} full The GPU-hours that fill a cell.
 */
function barCell(account, use, full) {
  if (!use) return element("td", "use");
  const { whole, owed, funded, used } = use;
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
  offerTips(cell, () => ({
    title: [swatch(accountColour(account)), report.accounts[account]],
    lines: Object.values(measures).map((measure) => [measure.label, measureText(measure, use)]),
  }));
  return cell;
}

/** @param {number} account */
function accountHead(account) {
  const name = report.accounts[account];
  const isPicked = view.account === account;
  const button = choice(`account ${account}`, isPicked, [nameTag(name)], () => {
    changeView({ account: isPicked ? null : account });
    if (!isPicked) part("#account .panes").scrollIntoView({ block: "nearest" });
  });
  const head = element("th", countsBelow.has(name) ? "parent" : "", button);
  if (!listing.sortedBy) head.style.setProperty("--depth", `${accountPaths[account].length - 1}`);
  return head;
}

function accountTableHead() {
  const names = view.columns.map((column) => {
    const head = element("th", "group", columnTitle(column));
    head.colSpan = tabulated.length + 1;
    return head;
  });
  const heads = view.columns.flatMap((column) => [
    element("td", "use"),
    ...tabulated.map((measure) => sortingHead(measure.label, { measure, column })),
  ]);
  const share = sortingHead("Share", { measure: measures.share, column: view.columns[0] });
  return element(
    "thead",
    "",
    element("tr", "", element("td", ""), element("td", ""), ...names),
    element("tr", "", sortingHead("Account", null), share, ...heads),
  );
}

export function drawAccounts() {
  const uses = view.columns.map(usesOf);
  const known = [...new Set(uses.flatMap((own) => [...own.keys()]))];
  const words = listing.search.toLowerCase().split(/\s+/);
  const found = known.filter((account) =>
    words.every((word) => report.accounts[account].toLowerCase().includes(word)),
  );
  if (listing.sortedBy && !view.columns.includes(listing.sortedBy.column))
    listing.sortedBy.column = view.columns[0];
  sortAccounts(found);
  const shown = listing.all ? found : found.slice(0, accountsAtFirst);
  const rows = shown.map((account) => uses.map((own) => own.get(account)));

  const body = element("tbody", "");
  rows.forEach((own, at) => {
    // A sweep may change an account's share.
    const shares = new Set(own.flatMap((use) => (use ? [measureText(measures.share, use)] : [])));
    // Each row has its own scale, or a parent's bar would leave no room for its children's.
    const full = largest(own.map((use) => (use ? Math.max(use.whole, use.used) : 0))) || 1;
    const cells = own.flatMap((use) => [
      barCell(shown[at], use, full),
      ...tabulated.map((measure) => element("td", "", measureText(measure, use))),
    ]);
    const share = element("td", "", [...shares].join(", "));
    body.append(element("tr", "", accountHead(shown[at]), share, ...cells));
  });
  part("#accounts").hidden = known.length === 0;
  part("#account-list").replaceChildren(accountTableHead(), asOneTabStop(body));
  const count = `${asAmount(known.length)} account${known.length === 1 ? "" : "s"}`;
  part("#found").textContent =
    found.length < known.length ? `${asAmount(found.length)} of ${count}` : count;
  part("#all-accounts").hidden = shown.length === found.length;
  part("#all-accounts").textContent = `Show all ${asAmount(found.length)}`;
}

part("#search").oninput = ({ target }) => {
  if (target instanceof HTMLInputElement) listing.search = target.value;
  drawAccounts();
};
part("#all-accounts").onclick = () => {
  listing.all = true;
  drawAccounts();
};
