// Elements are made only here, and text enters them only as text, so no name is read as markup.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} content
 */
export function element(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

/** @param {string} selector */
export function part(selector) {
  const found = document.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/**
 * Text that is cut to fit, and whole where the pointer rests on it.
 * @param {string} text
 */
export function nameTag(text) {
  const made = element("bdi", "name", text);
  made.title = text;
  return made;
}

/** @param {string} colour */
export function swatch(colour, className = "") {
  const made = element("i", className);
  made.style.color = colour;
  return made;
}

/**
 * A box from one fraction of its parent's width to another.
 * @param {string} className
 * @param {number} from
 * @param {number} to
 */
export function stretch(className, from, to) {
  const made = element("span", className);
  made.style.left = `${from * 100}%`;
  made.style.width = `${(to - from) * 100}%`;
  return made;
}

/** @typedef {{ title: Content[], lines: [Content, string][] }} Tip */

/**
 * Shows a tip beside the pointer, or hides it.
 * @param {Tip | null} tip
 * @param {MouseEvent} pointer
 */
export function showTip(tip, pointer) {
  const box = part("#tooltip");
  box.hidden = !tip;
  if (!tip) return;
  const lines = tip.lines.flatMap(([label, value]) => [
    element("dt", "", label),
    element("dd", "", value),
  ]);
  box.replaceChildren(element("strong", "", ...tip.title), element("dl", "", ...lines));
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) =>
    `${at + 16 + size < room ? at + 16 : Math.max(0, at - 16 - size)}px`;
  box.style.left = beside(pointer.clientX, box.offsetWidth, document.documentElement.clientWidth);
  box.style.top = beside(pointer.clientY, box.offsetHeight, window.innerHeight);
}
