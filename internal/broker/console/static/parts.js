// The pieces that several views share.

import { fill, h, svg } from "./dom.js";
import { count, place, sentence } from "./format.js";
import { messageOf, repeat } from "./live.js";

const NOTICE_MS = 6000;

const ICONS = {
  overview: "M4 20v-7M10 20V4M16 20v-10M21 20H3",
  console: "M5 7l5 5-5 5M13 18h6",
  approvals: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M8 12l3 3 5-6",
  graph: "M3 10h4v4H3zM17 3h4v4h-4zM17 17h4v4h-4zM7 12c6 0 4-7 10-7M7 12c6 0 4 7 10 7",
  events: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  timeline: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M12 7v5l3 2",
  extensions: "M4 4h6v6H4zM4 14h6v6H4zM14 14h6v6h-6zM17 4v6M14 7h6",
  theme: "M12 20a8 8 0 1 0 0-16 8 8 0 0 0 0 16V4M12 9h7M12 15h7M12 12h8",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H10",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const logo = () => h("img", { src: "/ui/static/icon.svg", alt: "", width: 28, height: 28 });

/** @type {Record<string, string>} */
const TONES = {
  allow: "good",
  approved: "good",
  connected: "good",
  ask: "warn",
  pending: "warn",
  deny: "bad",
  denied: "bad",
};

/**
 * @param {string} text
 * @param {string} tone good, warn, bad, fault, info or ""
 */
export const badge = (text, tone = TONES[text] ?? "") => h("span", `badge ${tone}`, text);

/** @param {boolean} on */
export const dot = (on) =>
  h("span", { class: on ? "dot on" : "dot", role: "img", "aria-label": on ? "connected" : "offline" });

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} style
 */
export const button = (label, onclick, style = "") => h("button", { type: "button", class: style, onclick }, label);

/**
 * @param {string} label
 * @param {Child} control
 */
export const field = (label, control) => h("label", "field", h("span", {}, label), control);

/** @param {Attributes} attributes */
export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * @param {[value: string, label: string][]} options
 * @param {Attributes} attributes
 */
export const select = (options, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value }, label)),
  );

/**
 * @param {string} title
 * @param {...Child} tools
 */
export const heading = (title, ...tools) => h("div", "heading", h("h1", {}, title), tools);

/**
 * @param {Child} title
 * @param {Child} content
 * @param {Child} [tools]
 */
export const panel = (title, content, tools) =>
  h("section", "card", h("header", {}, h("h2", {}, title), tools), content);

/**
 * @param {string} title
 * @param {...Child} advice
 */
export const empty = (title, ...advice) => h("div", "empty", h("strong", {}, title), h("p", {}, advice));

/**
 * @param {string} label
 * @param {Child} content
 */
export const block = (label, content) => h("div", "block", h("h3", {}, label), content);

/**
 * Lists those of the facts that have a value.
 * @param {[string, Child][]} all
 */
export const facts = (all) =>
  h(
    "dl",
    "facts",
    all.map(([name, value]) => (value || value === 0) && [h("dt", {}, name), h("dd", {}, value)]),
  );

/**
 * @param {string | undefined} agent
 * @param {string | undefined} scope
 */
export const route = (agent, scope) => [agent, scope && place(scope)].filter(Boolean).join(" → ");

/** @param {string} agent */
export const timelineLink = (agent) => h("a", { href: `/#timeline/${encodeURIComponent(agent)}` }, agent);

/**
 * Links to the parts of one tab.
 * @param {string} tab
 * @param {string} current
 * @param {[detail: string, label: string][]} parts
 */
export function switcher(tab, current, parts) {
  const links = parts.map(([detail, label]) =>
    h("a", { href: `#${tab}${detail && "/" + detail}`, "aria-current": detail === current && "page" }, label),
  );
  return h("nav", { class: "switcher", "aria-label": sentence(tab) }, links);
}

/**
 * @param {number} offset
 * @param {number} size
 * @param {number} total
 * @param {(offset: number) => void} go
 */
export function pager(offset, size, total, go) {
  if (total <= size && offset === 0) return null;
  return h(
    "footer",
    {},
    h("span", "note", `${count(offset + 1)}–${count(Math.min(offset + size, total))} of ${count(total)}`),
    turn("Previous", offset > 0, () => go(offset - size)),
    turn("Next", offset + size < total, () => go(offset + size)),
  );
}

/**
 * @param {string} label
 * @param {boolean} possible
 * @param {() => void} onclick
 */
const turn = (label, possible, onclick) => h("button", { disabled: !possible, "data-repeats": true, onclick }, label);

/**
 * Pages through the log, where each page names the record before which the next begins.
 * @param {() => void} turned
 */
export function olderPages(turned) {
  /** The before of each page, from the second to the one that is shown. @type {number[]} */
  let trail = [];
  let following = 0;
  const go = (/** @type {number[]} */ to) => {
    trail = [...new Set(to)]; // Older may be pressed again before its page has come
    turned();
  };
  const footer = (next = 0) => {
    following = next;
    if (!next && !trail.length) return null;
    return h(
      "footer",
      {},
      h("span", "note", `Page ${count(trail.length + 1)}`),
      turn("Newer", trail.length > 0, () => go(trail.slice(0, -1))),
      turn("Older", next > 0, () => go([...trail, following])),
    );
  };
  return { before: () => trail.at(-1) ?? 0, reset: () => go([]), footer };
}

/** Messages float over the page, so that they move nothing. */
export const notices = h("div", { class: "notices", role: "status" });
const problem = notices.appendChild(h("p", "bad"));

/**
 * @param {string} text
 * @param {string} tone
 */
export function notify(text, tone = "") {
  const notice = notices.appendChild(h("p", tone, sentence(text)));
  setTimeout(() => notice.remove(), NOTICE_MS);
}

/**
 * Does what the admin asked for, and says so if that fails.
 * @param {() => Promise<unknown>} work
 */
export const attempt = (work) => work().catch((error) => notify(messageOf(error), "bad"));

/** What keeps each refresh from working, if anything does. @type {Map<object, string>} */
const problems = new Map();

/**
 * Keeps a view current, and says so while that fails.
 * @param {AbortSignal} signal
 * @param {number} ms
 * @param {() => Promise<void>} load
 */
export function refresh(signal, ms, load) {
  const report = (/** @type {string} */ text) => {
    if (text) problems.set(load, text);
    else problems.delete(load);
    fill(problem, sentence([...problems.values()][0] ?? ""));
  };
  signal.addEventListener("abort", () => report(""));
  return repeat(signal, ms, load, report);
}

/** @param {string} text */
export function copyable(text) {
  const line = h("pre", "line", text);
  const copy = async () => {
    getSelection()?.selectAllChildren(line);
    // Browsers offer the clipboard only over TLS and on localhost.
    await navigator.clipboard?.writeText(text);
    notify(navigator.clipboard ? "Copied." : "Selected: copy it with your keyboard or menu.");
  };
  return h(
    "div",
    "copyable",
    line,
    button("Copy", () => attempt(copy)),
  );
}
