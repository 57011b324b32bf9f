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
 * A name in full, since any part of it may be what sets it apart. It wraps at its separators.
 * @param {string} text
 */
export function nameTag(text) {
  const pieces = text.split(/(?<=[/_=])/).flatMap((piece) => [element("wbr", ""), piece]);
  return element("bdi", "name", ...pieces.slice(1));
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

/**
 * @param {Content} head
 * @param {Content[]} cells
 */
export function tableRow(head, cells) {
  return element("tr", "", element("th", "", head), ...cells.map((own) => element("td", "", own)));
}

/**
 * Names an element, so that `keepingFocus` can find the one that replaces it.
 * @template {HTMLElement} Made
 * @param {Made} made
 * @param {string} name
 */
export function rememberFocus(made, name) {
  made.dataset.focus = name;
  return made;
}

/** @param {() => void} redraw */
export function keepingFocus(redraw) {
  const name = document.activeElement?.getAttribute("data-focus");
  redraw();
  if (!name) return;
  // Charts draw themselves in a microtask, and this one comes after theirs.
  queueMicrotask(() => {
    const successor = document.querySelector(`[data-focus="${CSS.escape(name)}"]`);
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  });
}

/**
 * A button that is made anew at each drawing.
 * @param {string} name
 * @param {boolean | null} isPressed Null unless it stays pressed.
 * @param {Content[]} content
 * @param {() => void} act
 */
export function choice(name, isPressed, content, act) {
  const button = rememberFocus(element("button", "", ...content), name);
  if (isPressed !== null) button.ariaPressed = String(isPressed);
  button.onclick = act;
  return button;
}

/**
 * Makes the buttons of a long list one stop of the tab key. The up and down arrows move among them.
 * @param {HTMLElement} list
 */
export function asOneTabStop(list) {
  const buttons = [...list.querySelectorAll("button")];
  /** @param {EventTarget | null | undefined} stop */
  const stopAt = (stop) => buttons.forEach((own) => (own.tabIndex = own === stop ? 0 : -1));
  stopAt(buttons.find((own) => own.ariaPressed === "true") ?? buttons[0]);
  list.addEventListener("focusin", ({ target }) => stopAt(target));
  list.addEventListener("keydown", (pressed) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[pressed.key];
    if (!step) return;
    pressed.preventDefault();
    buttons[buttons.findIndex((own) => own === pressed.target) + step]?.focus();
  });
  return list;
}
