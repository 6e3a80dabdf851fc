// The Events tab: the audit log, and the stream that other programs can read.

import { get } from "./api.js";
import { h } from "./dom.js";
import { filters } from "./filters.js";
import { attempt, empty, heading, olderPages, refresh, switcher } from "./parts.js";
import { recordRow, showRecord } from "./record.js";
import { steadyList } from "./steady.js";
import { stream } from "./stream.js";

const PAGE = 50;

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
  const list = steadyList("card", () => reload());
  const pages = olderPages(list.redrawFromTop);
  const search = filters(given, signal, pages.reset);
  root.append(search.element, list.element, list.news);

  const reload = refresh(signal, 2000, async () => {
    const asked = () => search.address() + pages.before();
    const wanted = asked();
    const { records, next } = /** @type {{records: Summary[], next?: number}} */ (
      await get("/audit", signal, { ...search.query(), before: pages.before(), limit: PAGE })
    );
    if (wanted !== asked()) return;
    const rows = records.map((record) => recordRow(record, signal));
    const none = empty("No records", "Nothing in the log fits this search.");
    list.draw(records, rows.length ? h("ul", "rows", rows) : none, pages.footer(next));
  });
  if (/^\d+$/.test(detail)) attempt(() => showRecord(Number(detail), signal, search.address()));
}
