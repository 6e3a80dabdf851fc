// The live stream of the Events tab, as other programs can read it.

import { fill, h } from "./dom.js";
import { moment, plural } from "./format.js";
import { listen } from "./live.js";
import { badge, empty } from "./parts.js";
import { recordRow } from "./record.js";

const MAX_LIVE = 200;
const DRAW_MS = 250;

/** @param {Offer} offer */
const registerRow = ({ name, status, tools }) =>
  h(
    "li",
    {},
    h(
      "div",
      "row record",
      h("time", "note", moment(new Date().toISOString())),
      h("span", "note clip who", name),
      h("code", "clip", tools.join(" ")),
      h("span", "note extra", "tool.register"),
      badge(status),
    ),
  );

/** @type {View} */
export function stream(root, signal) {
  /**
   * Events that are not drawn yet, oldest first.
   * @type {[string, any][]}
   */
  const fresh = [];
  let seen = 0;
  const toggle = () => {
    pause.ariaPressed = String(pause.ariaPressed === "false");
  };
  const pause = h("button", { "aria-pressed": "false", "data-repeats": true, onclick: toggle }, "Pause");
  const [list, state] = [h("ul", "rows"), h("div", {}, empty("Connecting"))];
  const [cut, older] = [h("p", { class: "callout warn", role: "status" }), h("p", "note")];
  const about = h("span", "note", "Programs can read this as server-sent events at ", h("code", {}, "/ui/api/events"));
  root.append(h("div", "queue", about, pause), cut, h("div", "card", list, state), older);

  listen(["tool.register", "tool.invoke", "tool.result", "core.error"], signal, (name, data) => {
    fill(cut, name === "closed" && "The stream is cut. It will catch up on the actions that it misses.");
    if (name === "open") fill(state, empty("Listening", "Actions and conclaves appear here as they come and go."));
    if (!data) return;
    seen++;
    if (fresh.push([name, data]) > MAX_LIVE) fresh.shift();
  });
  const timer = setInterval(() => {
    if (pause.ariaPressed === "true") return;
    for (const [name, data] of fresh.splice(0))
      list.prepend(name === "tool.register" ? registerRow(data) : recordRow(data, signal, name));
    while (list.children.length > MAX_LIVE) list.lastChild?.remove();
    fill(older, seen > MAX_LIVE && `Not shown: ${plural(seen - MAX_LIVE, "earlier event")}. The audit log has them.`);
  }, DRAW_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
