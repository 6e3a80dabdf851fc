// The Events tab: the audit log, and the stream that other programs can read.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { filters } from "./filters.js";
import { attempt, button, empty, heading, olderPages, refresh, switcher } from "./parts.js";
import { recordRow, showRecord } from "./record.js";
import { stream } from "./stream.js";

const PAGE = 50;
/** New records wait while the page is scrolled further than this, or this soon after a mouse moved on the list. */
const READING_PX = 200;
const POINTING_MS = 1500;

/** @type {View} */
export function events(root, signal, detail, query) {
  const live = detail === "live";
  root.append(
    heading(
      "Events",
      switcher("events", live ? "live" : "", [
        ["", "Audit log"],
        ["live", "Live stream"],
      ]),
    ),
  );
  return (live ? stream : auditLog)(root, signal, detail, query);
}

/** @type {View} */
function auditLog(root, signal, detail, given) {
  /** The number of the newest record on show, or -1 when the list must be drawn whatever the reader is doing. */
  let newest = -1;
  let pointed = -Infinity;
  const redraw = () => {
    newest = -1;
    scrollTo(0, 0);
    reload();
  };
  const pages = olderPages(redraw);
  const search = filters(given, signal, pages.reset);
  const onpointermove = (/** @type {PointerEvent} */ event) => event.movementY && (pointed = performance.now());
  const list = h("div", { class: "card", onpointermove });
  const news = button("Show new records", redraw, "primary news");
  news.hidden = true;
  root.append(search.element, list, news);

  const reload = refresh(signal, 2000, async () => {
    const asked = () => search.address() + pages.before();
    const wanted = asked();
    const { records, next } = /** @type {{records: Summary[], next?: number}} */ (
      await get("/audit", signal, { ...search.query(), before: pages.before(), limit: PAGE })
    );
    if (wanted !== asked()) return;
    const top = records[0]?.seq ?? 0;
    const reading = scrollY > READING_PX || performance.now() - pointed < POINTING_MS;
    news.hidden = !(reading && newest >= 0 && top > newest);
    if (!news.hidden) return;
    newest = top;
    const rows = records.map((record) => recordRow(record, signal));
    const none = empty("No records", "Nothing in the log fits this search.");
    fill(list, rows.length ? h("ul", "rows", rows) : none, pages.footer(next));
  });
  if (/^\d+$/.test(detail)) attempt(() => showRecord(Number(detail), signal, search.address()));
}
