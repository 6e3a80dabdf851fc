// A command's output, as it arrives.

import { fill, h } from "./dom.js";

/** How many characters of output stay on the page. */
const MAX_OUTPUT = 100_000;
const DRAW_MS = 100;

/** The end of a command's output, drawn in batches. */
export function screen() {
  const element = h("pre", { class: "output", tabindex: 0, role: "log" });
  /** @type {{text: string, style: string}[]} */
  const pieces = [];
  let [size, cut, due] = [0, false, false];
  const draw = () => {
    due = false;
    const following = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
    fill(
      element,
      cut && h("span", "note", "[earlier output is not shown]\n"),
      pieces.map(({ text, style }) => h("span", style, text)),
    );
    if (following) element.scrollTop = element.scrollHeight;
  };
  /** @param {string} style */
  const writer = (style) => (/** @type {string} */ text) => {
    const last = pieces.at(-1);
    if (last?.style === style) last.text += text;
    else pieces.push({ text, style });
    for (size += text.length; size > MAX_OUTPUT; cut = true) {
      const dropped = Math.min(size - MAX_OUTPUT, pieces[0].text.length);
      size -= dropped;
      if (!(pieces[0].text = pieces[0].text.slice(dropped))) pieces.shift();
    }
    if (!due) setTimeout(draw, DRAW_MS);
    due = true;
  };
  return { element, writer };
}
