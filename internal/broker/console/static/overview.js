// The Overview tab.

import { agentList } from "./agents.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { conclaveList } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { brokerNow, count, latency, plural, span, timeLeft } from "./format.js";
import { empty, heading, panel, refresh, route, select } from "./parts.js";
import { onPending } from "./pending.js";

const WAITING_SHOWN = 3;

/** From the bottom of a bar to its top. */
const OUTCOMES = [
  { name: "ok", label: "ok", tone: "good" },
  { name: "failed", label: "failed", tone: "warn" },
  { name: "refused", label: "refused", tone: "bad" },
  { name: "error", label: "outage", tone: "fault" },
];

/**
 * Counts the actions that had any of these outcomes.
 * @param {typeof OUTCOMES} some
 * @param {Bucket[]} buckets
 */
const total = (some, ...buckets) =>
  buckets.flatMap(({ outcomes }) => some.map(({ name }) => outcomes[name] ?? 0)).reduce((sum, n) => sum + n, 0);

const OUTCOME_SERIES = OUTCOMES.map((each, i) => ({
  ...each,
  height: (/** @type {Bucket} */ bucket) => total(OUTCOMES.slice(0, i + 1), bucket),
  value: (/** @type {Bucket} */ bucket) => total([each], bucket),
})).reverse();

/**
 * @param {string} label
 * @param {string} href
 */
function tile(label, href) {
  const [figure, note] = [h("strong", {}, "–"), h("span", "note", "…")];
  const element = h("a", { class: "card tile", href }, h("span", {}, label), figure, note);
  /**
   * @param {number} value
   * @param {string} remark
   */
  const show = (value, remark) => {
    fill(figure, count(value));
    fill(note, remark);
  };
  return { element, show };
}

/** @type {View} */
export function overview(root, signal) {
  const tiles = {
    waiting: tile("Waiting for you", "#approvals"),
    conclaves: tile("Conclaves online", "#extensions"),
    agents: tile("Agents", "#timeline"),
    actions: tile("Actions", "#events"),
  };
  const period = select(
    [
      ["15m", "Last 15 minutes"],
      ["1h", "Last hour"],
      ["24h", "Last day"],
      ["168h", "Last week"],
    ],
    {
      "aria-label": "Period",
      onchange: () => reloadStats(),
    },
  );
  period.value = "1h";
  const [flags, verdicts, latencies, waiting, about] = [
    h("p", "callout bad"),
    h("div"),
    h("div"),
    h("div"),
    h("p", "note"),
  ];
  const agents = agentList(() => reloadOverview());
  root.append(
    heading("Overview", period),
    flags,
    h(
      "div",
      "tiles",
      Object.values(tiles).map(({ element }) => element),
    ),
    h("div", "halves", panel("Outcomes", verdicts), panel("Latency", latencies)),
    h("div", "thirds", panel("Waiting", waiting), conclaveList(signal), agents.element),
    about,
  );

  onPending(signal, (all) => {
    tiles.waiting.show(all.length, all.length ? `${timeLeft(all[0].expires_at)} to answer` : "all answered");
    tiles.waiting.element.classList.toggle("urgent", all.length > 0);
    fill(waiting, waitingList(all));
  });
  const reloadOverview = refresh(signal, 3000, async () => {
    const now = /** @type {Overview} */ (await get("/overview", signal));
    const { loaded } = now;
    const locked = now.agents.filter(({ lock }) => lock).length;
    tiles.conclaves.show(loaded.conclaves_connected, `of ${count(loaded.conclaves)}`);
    tiles.agents.show(now.agents.length, `${locked ? count(locked) : "none"} locked`);
    agents.show(now);
    fill(flags, loaded.flags && `Checks are weakened: the broker runs with --${loaded.flags.join(", --")}.`);
    const up = span(brokerNow() - Date.parse(now.started_at));
    fill(about, `Wardgate ${loaded.version} · up ${up} · ${plural(now.endpoints.length, "endpoint")}`);
  });
  const reloadStats = refresh(signal, 5000, async () => {
    const { buckets } = /** @type {Stats} */ (await get("/stats", signal, { period: period.value, buckets: 30 }));
    const trouble = OUTCOMES.slice(1).filter((each) => total([each], ...buckets));
    const remark = trouble.map((each) => `${count(total([each], ...buckets))} ${each.label}`).join(" · ");
    tiles.actions.show(total(OUTCOMES, ...buckets), remark || "none refused or failed");
    fill(verdicts, chart(buckets, OUTCOME_SERIES, count));
    fill(
      latencies,
      chart(
        buckets,
        [
          { label: "p95", tone: "soft", height: (b) => b.p95_ns },
          { label: "median", tone: "info", height: (b) => b.p50_ns },
        ],
        latency,
        3,
      ),
    );
  });
}

/** @param {Approval[]} all */
function waitingList(all) {
  if (!all.length) return empty("Nothing is waiting");
  const rows = all
    .slice(0, WAITING_SHOWN)
    .map(({ id, view }) =>
      h(
        "li",
        {},
        h(
          "a",
          { class: "row", href: `#approvals/${id}` },
          h(
            "span",
            "grow",
            h("code", "clip", view.line.slice(0, 300)),
            h("span", "note clip", route(view.agent, view.scope)),
          ),
        ),
      ),
    );
  const more = all.length - rows.length;
  return h(
    "ul",
    "rows",
    rows,
    more > 0 && h("li", {}, h("a", { class: "row note", href: "#approvals" }, `and ${count(more)} more`)),
  );
}
