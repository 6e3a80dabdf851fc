// Ways to show what an agent wrote, however long it is.

import { fill, h } from "./dom.js";
import { count, plural } from "./format.js";
import { badge, button } from "./parts.js";
import { moved } from "./taps.js";

/** A folded text shows this much of its start and of its end. */
const HEAD = /^(?:[^\n]{0,60}\n?){0,4}/u;
const TAIL_LENGTH = 80;
/** Less than this is not worth hiding. */
const MIN_HIDDEN = 120;
const SEGMENTS_SHOWN = 6;

/** @param {Child} text */
export const listing = (text) => h("pre", { class: "listing", tabindex: 0 }, text);

/** @param {Child} text */
export const code = (text) => text && h("code", {}, text);

/** @param {string} text */
const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** @param {string} text */
export const lineCount = (text) => plural(linesOf(text).length, "line");

/** @param {string} text */
export function diff(text) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "note" };
  const kindOf = (/** @type {string} */ line) => (/^(--- |\+\+\+ )/.test(line) ? "file" : (kinds[line[0]] ?? ""));
  return listing(linesOf(text).map((line) => h("div", kindOf(line), line || " ")));
}

/**
 * A button that shows more, which moves what is below it.
 * @param {string} label
 * @param {() => void} show
 */
function unfold(label, show) {
  const onclick = () => {
    show();
    moved();
  };
  return button(label, onclick, "unfold");
}

/**
 * Puts a text into an element. The middle of a long one is left out until it is asked for.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {string} text
 */
export function folded(element, text) {
  const head = HEAD.exec(text)?.[0] ?? "";
  const tail = text.slice(-TAIL_LENGTH).split("\n").slice(-2).join("\n");
  const hidden = text.length - head.length - tail.length;
  if (hidden < MIN_HIDDEN) fill(element, text);
  else {
    const more = unfold(`Show ${count(hidden)} more characters`, () => fill(element, text));
    fill(element, head, more, tail);
  }
  return element;
}

/** @param {Segment} segment */
function rightsOf({ rights, writes_file: redirects }) {
  const writing = rights.write ? "May write" : redirects ? "Writes to a file, by its redirect" : "Cannot write";
  return [writing, rights.network ? "has the network" : rights.proxy && "may ask for hosts"];
}

/**
 * Shows the segments of a line with their verdicts and rights. Of many, those that are allowed are folded first.
 * @param {Segment[]} all
 * @param {boolean} [lineShown] the whole line is on show already, so a lone segment is not repeated
 */
export function segments(all, lineShown) {
  /** @param {Segment} segment */
  const row = (segment) => {
    const { decision, text, reason, rule, hint, within, late } = segment;
    const rights = late ? [] : rightsOf(segment);
    const notes = decision === "deny" ? [reason || rule, hint] : [...rights, reason || rule];
    notes.unshift(within && `in ${within}`);
    const shown = !(lineShown && all.length === 1) && folded(h("code"), text);
    const verdict = badge(late && decision === "allow" ? "late" : decision);
    return h("li", {}, verdict, h("div", {}, shown, h("p", "note", notes.filter(Boolean).join(" · "))));
  };
  const list = h("ul", "segments");
  const allowed = all.filter(({ decision }) => decision === "allow");
  const first = [...all.filter(({ decision }) => decision !== "allow"), ...allowed].slice(0, SEGMENTS_SHOWN);
  const rest = all.filter((segment) => !first.includes(segment));
  const asking = rest.filter(({ decision }) => decision !== "allow").length;
  const label = `Show ${count(rest.length)} more, of which ${asking ? count(asking) : "none"} need an answer`;
  const more = rest.length > 0 && unfold(label, () => fill(list, all.map(row)));
  fill(list, all.filter((segment) => first.includes(segment)).map(row), more && h("li", "more", more));
  return list;
}
