// A chart by touch: one finger marks a time to zoom to, and two pinch. Up and down still scroll.

import { changeView, gpusAround, shownGpus, shownTime, timeAround } from "./view.js";

/** @import { Pane } from "./plot.js" */
/** @import { Span } from "./view.js" */
/** @typedef {{ from: number[], to: number[] }} Swipe Parts of the chart's width and height. */

/**
 * The middle and the length of the span that keeps under each finger what it first touched.
 * @param {Span} span
 * @param {Swipe[]} swipes
 * @param {0 | 1} axis
 * @returns {[middle: number, length: number]}
 */
function pinched([from, to], [one, other], axis) {
  const [before, after] = [one.from[axis] - other.from[axis], one.to[axis] - other.to[axis]];
  // Fingers that are nearly level say nothing of that axis.
  if (Math.abs(before) < 0.05 || Math.abs(after) < 0.05) return [(from + to) / 2, to - from];
  const length = (to - from) * Math.abs(before / after);
  return [from + (to - from) * one.from[axis] + length * (0.5 - one.to[axis]), length];
}

/**
 * @param {uPlot} plot
 * @param {Pane} pane
 */
export function listenToTouch(plot, pane) {
  const { over } = plot;
  /** @type {Map<number, Swipe>} */
  const fingers = new Map();
  /** @param {PointerEvent} finger */
  const placeOf = ({ clientX, clientY }) => {
    const { left, bottom, width, height } = over.getBoundingClientRect();
    return [Math.min(Math.max((clientX - left) / width, 0), 1), (bottom - clientY) / height];
  };
  const selection = () => {
    const [only, other] = fingers.values();
    const [from, to] = only && !other ? [only.from[0], only.to[0]] : [0, 0];
    const [left, width] = [Math.min(from, to), Math.abs(to - from)].map(
      (own) => own * over.clientWidth,
    );
    return { left, width: width > 10 ? width : 0, top: 0, height: over.clientHeight };
  };
  over.addEventListener("pointerdown", (finger) => {
    if (finger.pointerType !== "touch") return;
    // Otherwise the browser also acts it out with the mouse.
    finger.preventDefault();
    fingers.set(finger.pointerId, { from: placeOf(finger), to: placeOf(finger) });
  });
  over.addEventListener("pointermove", (finger) => {
    const swipe = fingers.get(finger.pointerId);
    if (!swipe) return;
    swipe.to = placeOf(finger);
    plot.setSelect(selection(), false);
  });
  over.addEventListener("pointercancel", () => {
    fingers.clear();
    plot.setSelect(selection(), false);
  });
  over.addEventListener("pointerup", () => {
    const swipes = [...fingers.values()];
    if (swipes.length === 1) plot.setSelect(selection());
    fingers.clear();
    if (swipes.length < 2) return;
    const time = timeAround(...pinched(shownTime(), swipes, 0));
    const gpus = gpusAround(...pinched(shownGpus(), swipes, 1));
    changeView(pane.zooms === "both" ? { time, gpus } : { time });
  });
}
