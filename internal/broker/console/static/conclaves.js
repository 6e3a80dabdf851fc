// The list of conclaves. The broker searches and pages it, so its length does not matter.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { badge, dot, empty, input, pager, panel, refresh } from "./parts.js";

const PAGE = 8;

/**
 * @param {AbortSignal} signal
 * @param {(name: string) => void} [choose] takes the place of following a row's link
 */
export function conclaveList(signal, choose) {
  let offset = 0;
  const go = (/** @type {number} */ to) => {
    offset = to;
    reload();
  };
  const search = input({
    type: "search",
    placeholder: "Find",
    "aria-label": "Find a conclave",
    hidden: true,
    oninput: () => go(0),
  });
  const list = h("div");

  /** @param {Conclave} conclave */
  const row = ({ name, description, daemon, daemons, running }) => {
    const onclick = (/** @type {Event} */ event) => {
      if (choose) event.preventDefault();
      choose?.(name);
    };
    const about = [description, daemon ? daemon.host : "offline", daemons > 1 && `${daemons} daemons`].filter(Boolean);
    return h(
      "li",
      {},
      h(
        "a",
        { class: "row", href: `/#extensions/${encodeURIComponent(name)}`, onclick },
        dot(daemons > 0),
        h("span", "grow", h("strong", "clip", name), h("span", "note clip", about.join(" · "))),
        running > 0 && badge(`${count(running)} running`, "info"),
      ),
    );
  };
  const reload = refresh(signal, 3000, async () => {
    const { conclaves, total } = /** @type {ConclavePage} */ (
      await get("/conclaves", signal, { q: search.value, offset, limit: PAGE })
    );
    if (total > PAGE) search.hidden = false;
    const none = search.value ? empty("No conclave has that name") : noConclaves();
    fill(list, total ? h("ul", "rows", conclaves.map(row)) : none, pager(offset, PAGE, total, go));
  });
  return panel("Conclaves", list, search);
}

export const noConclaves = () =>
  empty("No conclaves yet", "A conclave is where commands run. ", h("a", { href: "/pairing" }, "Pair one"), ".");
