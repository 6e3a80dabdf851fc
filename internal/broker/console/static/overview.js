// The Overview tab.

import { call, get } from "./api.js";
import { chart } from "./chart.js";
import { conclaveList } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { count, latency, plural, span, timeLeft } from "./format.js";
import {
  attempt,
  badge,
  button,
  dialog,
  empty,
  field,
  heading,
  input,
  pager,
  panel,
  refresh,
  route,
  select,
} from "./parts.js";
import { onPending } from "./pending.js";

const AGENTS_A_PAGE = 8;
const WAITING_SHOWN = 3;

/** @param {Bucket} bucket */
const actions = ({ verdicts }) => Object.values(verdicts).reduce((sum, n) => sum + n, 0);
/** @param {Bucket} bucket */
const allowed = ({ verdicts }) => verdicts.allow ?? 0;
/** @param {Bucket} bucket */
const refused = (bucket) => actions(bucket) - allowed(bucket);

/**
 * @param {string} label
 * @param {string} href
 */
function tile(label, href) {
  const [figure, note] = [h("strong", {}, "–"), h("span", "note clip", "…")];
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
    agents: tile("Agents", "#graph"),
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
    h("div", "halves", panel("Verdicts", verdicts), panel("Latency", latencies)),
    h("div", "thirds", panel("Waiting", waiting), conclaveList(signal), panel("Agents", agents.element)),
    about,
  );

  onPending(signal, (all) => {
    tiles.waiting.show(all.length, all.length ? `${timeLeft(all[0].expires_at)} to answer` : "all answered");
    tiles.waiting.element.classList.toggle("urgent", all.length > 0);
    fill(waiting, waitingList(all));
  });
  const reloadOverview = refresh(signal, 3000, async () => {
    const { loaded, ...now } = /** @type {Overview} */ (await get("/overview", signal));
    const locked = now.agents.filter(({ lock }) => lock).length;
    tiles.conclaves.show(loaded.conclaves_connected, `of ${count(loaded.conclaves)}`);
    tiles.agents.show(now.agents.length, `${locked ? count(locked) : "none"} locked`);
    agents.show(now.agents);
    fill(flags, loaded.flags && `Checks are weakened: the broker runs with --${loaded.flags.join(", --")}.`);
    fill(
      about,
      `Wardgate ${loaded.version} · up ${span(Date.now() - Date.parse(now.started_at))} · ${plural(now.endpoints.length, "endpoint")}`,
    );
  });
  const reloadStats = refresh(signal, 5000, async () => {
    const { buckets } = /** @type {Stats} */ (await get("/stats", signal, { period: period.value, buckets: 30 }));
    const total = (/** @type {typeof actions} */ part) => buckets.reduce((sum, bucket) => sum + part(bucket), 0);
    tiles.actions.show(total(actions), `${count(total(refused))} refused`);
    fill(
      verdicts,
      chart(
        buckets,
        [
          { label: "refused", tone: "bad", height: actions, value: refused },
          { label: "allowed", tone: "good", height: allowed },
        ],
        count,
      ),
    );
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

/** @param {() => void} changed */
function agentList(changed) {
  const element = h("div");
  let offset = 0;

  /**
   * @param {string} id
   * @param {string} verb
   * @param {string} [reason]
   */
  const change = (id, verb, reason) =>
    attempt(() => call("POST", `/agents/${encodeURIComponent(id)}/${verb}`, { body: { reason } })).then(changed);
  /** @param {string} id */
  const lock = async (id) => {
    const reason = input({ placeholder: "Optional" });
    const content = [
      h("p", {}, "Its running commands end, and it can start nothing until you unlock it."),
      field("Tell it why", reason),
    ];
    if (await dialog(`Lock ${id}`, content, { label: "Lock", style: "danger" })) change(id, "lock", reason.value);
  };
  /**
   * @param {string} id
   * @param {string} passage
   */
  const review = async (id, passage) => {
    const content = [
      h("p", {}, "It has read this, so a person must approve whatever it sends out."),
      h("pre", "listing", passage),
    ];
    if (await dialog(`${id} is tainted`, content, { label: "Clear the taint", style: "danger" })) change(id, "clear");
  };
  /** @param {Agent} agent */
  const row = ({ id, tier, paired, lock: locked, taint }) =>
    h(
      "li",
      {},
      h(
        "span",
        "grow",
        h("strong", "clip", id),
        h("span", "note clip", [tier, paired && "paired", locked?.reason].filter(Boolean).join(" · ")),
      ),
      taint && button("Tainted…", () => review(id, taint.passage), "deny"),
      locked
        ? [badge("locked", "bad"), button("Unlock", () => change(id, "unlock"))]
        : button("Lock…", () => lock(id), "quiet"),
    );
  /** @param {Agent[]} all */
  const show = (all) => {
    const go = (/** @type {number} */ to) => {
      offset = to;
      changed();
    };
    const none = empty("No agents yet", h("a", { href: "/pairing" }, "Pair one"), ", or add it to the config.");
    fill(
      element,
      all.length ? h("ul", "rows", all.slice(offset, offset + AGENTS_A_PAGE).map(row)) : none,
      pager(offset, AGENTS_A_PAGE, all.length, go),
    );
  };
  return { element, show };
}
