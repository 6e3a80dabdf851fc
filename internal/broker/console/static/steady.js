// A list of records that does not move under someone who is reading or pointing.

import { fill, h } from "./dom.js";
import { button } from "./parts.js";

/** New records wait while the page is scrolled further than this, or this soon after a mouse moved on the list. */
const READING_PX = 200;
const POINTING_MS = 1500;

/**
 * @param {string} style
 * @param {() => void} reload
 */
export function steadyList(style, reload) {
  /** The number of the newest record on show, or Infinity when the list must be drawn whatever the reader is doing. */
  let newest = Infinity;
  let pointed = -Infinity;
  const onpointermove = (/** @type {PointerEvent} */ event) => event.movementY && (pointed = performance.now());
  const element = h("div", { class: style, onpointermove });

  const redraw = () => {
    newest = Infinity;
    reload();
  };
  const redrawFromTop = () => {
    scrollTo(0, 0);
    redraw();
  };
  const news = button("Show new records", redrawFromTop, "primary news");
  news.hidden = true;
  /**
   * @param {Summary[]} records
   * @param {...Child} content that shows them
   */
  const draw = (records, ...content) => {
    const top = Math.max(0, ...records.map(({ seq }) => seq));
    const reading = scrollY > READING_PX || performance.now() - pointed < POINTING_MS;
    news.hidden = !reading || top <= newest;
    if (!news.hidden) return;
    newest = top;
    fill(element, content);
  };
  return { element, news, draw, redraw, redrawFromTop };
}
