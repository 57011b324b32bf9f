// The one tooltip, which the mouse, a finger and the keyboard share.

import { element, part } from "./dom.js";

/** @import { Content } from "./dom.js" */
/** @typedef {{ title: Content[], lines: [Content, string][] }} Tip */
/** @typedef {{ clientX: number, clientY: number }} Spot */

const tipBox = part("#tooltip");

/** @type {(() => Spot) | null} Where a tip belongs that moves with the page. */
let tipAnchor = null;

/** @param {Spot} spot */
function placeTip({ clientX, clientY }) {
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) =>
    `${at + 16 + size < room ? at + 16 : Math.max(0, at - 16 - size)}px`;
  tipBox.style.left = beside(clientX, tipBox.offsetWidth, document.documentElement.clientWidth);
  tipBox.style.top = beside(clientY, tipBox.offsetHeight, window.innerHeight);
}

export function hideTip() {
  tipBox.hidden = true;
  tipAnchor = null;
}

/**
 * Shows a tip, or hides it. One at a fixed spot goes away when the page scrolls.
 * @param {Tip | null} tip
 * @param {Spot | (() => Spot)} where
 */
export function showTip(tip, where) {
  if (!tip) return hideTip();
  const lines = tip.lines.flatMap(([label, value]) => [
    element("dt", "", label),
    element("dd", "", value),
  ]);
  tipBox.replaceChildren(element("strong", "", ...tip.title), element("dl", "", ...lines));
  tipBox.hidden = false;
  tipAnchor = typeof where === "function" ? where : null;
  placeTip(typeof where === "function" ? where() : where);
}

/**
 * Equal for tips that read the same.
 * @param {Tip | null} tip
 */
export function tipText(tip) {
  const contents = tip ? [...tip.title, ...tip.lines.flat()] : [];
  return contents.map((own) => (typeof own === "string" ? own : own.textContent)).join("");
}

/**
 * Shows tips under the mouse, and at a tap. Tapping the same thing again puts its tip away.
 * @param {HTMLElement} target
 * @param {(spot: Spot) => Tip | null} tipAt
 */
export function offerTips(target, tipAt) {
  let shownBefore = "";
  let tapped = { clientX: 0, clientY: 0 };
  target.addEventListener("pointermove", (pointer) => {
    if (pointer.pointerType !== "touch") showTip(pointer.buttons ? null : tipAt(pointer), pointer);
  });
  target.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType !== "touch") hideTip();
  });
  target.addEventListener("pointerdown", (pointer) => {
    shownBefore = tipBox.hidden ? "" : tipBox.textContent;
    tapped = pointer;
  });
  target.addEventListener("pointerup", (pointer) => {
    const moved = Math.hypot(pointer.clientX - tapped.clientX, pointer.clientY - tapped.clientY);
    if (pointer.pointerType !== "touch" || moved > 10) return;
    const tip = tipAt(pointer);
    if (tipText(tip) !== shownBefore) showTip(tip, pointer);
  });
}

document.addEventListener("pointerdown", hideTip);
document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
document.addEventListener("scroll", () => (tipAnchor ? placeTip(tipAnchor()) : hideTip()), true);
