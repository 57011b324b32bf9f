// A chart by keyboard: arrows move a marker from one tip to the next, and + and - zoom about it.

import { element, rememberFocus } from "./dom.js";
import { hideTip, showTip, tipText } from "./tip.js";
import { changeView, gpusAround, resetZoom, shownGpus, shownTime, timeAround } from "./view.js";

/** @import { Pane } from "./plot.js" */
/** @import { Span } from "./view.js" */

/** @type {Map<string, [across: number, down: number]>} From 0 to 1, so that they outlast a zoom. */
const markerPlaces = new Map();

/** @type {Record<string, [axis: 0 | 1, direction: number] | undefined>} */
const arrows = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] };

/** @type {Record<string, number | undefined>} */
const zoomFactors = { "+": 0.5, "=": 0.5, "-": 2 };

class Marker {
  /**
   * @param {uPlot} plot
   * @param {Pane} pane
   * @param {string} name The same for the chart that replaces this one.
   */
  constructor(plot, pane, name) {
    this.plot = plot;
    this.pane = pane;
    this.place = markerPlaces.get(name) ?? [0.5, 0.5];
    markerPlaces.set(name, this.place);
    this.ring = plot.over.appendChild(element("span", "marker"));
  }

  get size() {
    return [this.plot.over.clientWidth, this.plot.over.clientHeight];
  }

  get pixel() {
    return this.size.map((size, axis) => Math.min(Math.floor(this.place[axis] * size), size - 1));
  }

  /** @param {number[]} pixel */
  tipAt([left, top]) {
    return this.pane.tipAt(this.plot, left + 0.5, top + 0.5);
  }

  show() {
    const [left, top] = this.pixel;
    Object.assign(this.ring.style, { left: `${left}px`, top: `${top}px` });
    showTip(this.tipAt(this.pixel), () => {
      const box = this.plot.over.getBoundingClientRect();
      return { clientX: box.left + left, clientY: box.top + top };
    });
  }

  /**
   * @param {0 | 1} axis
   * @param {number} at
   */
  moveTo(axis, at) {
    const size = this.size[axis];
    this.place[axis] = (Math.min(Math.max(at, 0), size - 1) + 0.5) / size;
    this.show();
  }

  /**
   * Goes to where the tip differs, or else a little way. At the edge, it moves the view.
   * @param {0 | 1} axis
   * @param {number} direction
   */
  step(axis, direction) {
    const { pixel } = this;
    const [from, text] = [pixel[axis], tipText(this.tipAt(pixel))];
    /** @param {number} at */
    const isInside = (at) => at >= 0 && at < this.size[axis];
    if (!isInside(from + direction)) return this.pan(axis, direction);
    do pixel[axis] += direction;
    while (isInside(pixel[axis]) && tipText(this.tipAt(pixel)) === text);
    this.moveTo(axis, isInside(pixel[axis]) ? pixel[axis] : from + 4 * direction);
  }

  /**
   * @param {0 | 1} axis
   * @param {number} direction
   */
  pan(axis, direction) {
    if (!this.pane.zooms || (axis === 1 && this.pane.zooms !== "both")) return;
    const [from, to] = axis === 0 ? shownTime() : shownGpus();
    const edge = direction > 0 === (axis === 0) ? to : from;
    const span = (axis === 0 ? timeAround : gpusAround)(edge, to - from);
    if (!span) return;
    const at = (edge - span[0]) / (span[1] - span[0]);
    this.place[axis] = axis === 0 ? at : 1 - at;
    changeView(axis === 0 ? { time: span } : { gpus: span });
  }

  /** @param {number} factor */
  zoom(factor) {
    /** @type {(span: Span, at: number) => [middle: number, length: number]} */
    const scaled = ([from, to], at) => {
      const length = to - from;
      return [from + length * (at + factor * (0.5 - at)), factor * length];
    };
    const time = timeAround(...scaled(shownTime(), this.place[0]));
    const gpus = gpusAround(...scaled(shownGpus(), 1 - this.place[1]));
    changeView(this.pane.zooms === "both" ? { time, gpus } : { time });
  }

  /**
   * Whether the key was one of the chart's.
   * @param {KeyboardEvent} pressed
   */
  press({ key, shiftKey }) {
    const [arrow, factor] = [arrows[key], zoomFactors[key]];
    if (arrow && shiftKey) {
      const [axis, direction] = arrow;
      this.moveTo(axis, this.pixel[axis] + Math.round((direction * this.size[axis]) / 10));
    } else if (arrow) this.step(...arrow);
    else if (key === "Home" || key === "End") this.moveTo(0, key === "Home" ? 0 : Infinity);
    else if (factor && this.pane.zooms) this.zoom(factor);
    else if (key === "0" && this.pane.zooms) resetZoom();
    else return false;
    return true;
  }
}

/**
 * @param {uPlot} plot
 * @param {Pane} pane
 * @param {string} name
 * @param {string} label
 */
export function listenToKeys(plot, pane, name, label) {
  const marker = new Marker(plot, pane, name);
  const over = rememberFocus(plot.over, name);
  over.tabIndex = 0;
  over.role = "application";
  over.ariaLabel = `${label}. Arrow keys read its values${pane.zooms ? ", and + and - zoom" : ""}.`;
  over.onfocus = () => over.matches(":focus-visible") && marker.show();
  over.onblur = hideTip;
  over.onkeydown = (pressed) => {
    const isBrowsers = pressed.ctrlKey || pressed.metaKey || pressed.altKey;
    if (!isBrowsers && marker.press(pressed)) pressed.preventDefault();
  };
}
