// The Events tab: the audit log, and the stream that other programs can read.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count, latency, moment } from "./format.js";
import { listen } from "./live.js";
import { attempt, badge, dialog, empty, facts, heading, input, refresh, route, select, switcher } from "./parts.js";

const PAGE = 50;
const MAX_LIVE = 200;

/** @type {View} */
export function events(root, signal, detail) {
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
  return (live ? stream : auditLog)(root, signal, detail);
}

/** @param {Summary} record */
function outcome({ phase, failure, exit_code: code, status }) {
  if (phase !== "end")
    return badge(
      phase === "start" ? "started" : phase,
      { refused: "bad", waiting: "warn", admin: "info" }[phase] ?? "",
    );
  if (failure) return badge(failure.replace("outcome_", "").replace("_", " "), "bad");
  return code === undefined
    ? badge(`HTTP ${status}`, (status ?? 0) < 400 ? "good" : "warn")
    : badge(`exit ${code}`, code ? "warn" : "good");
}

/**
 * Names the tool, where the action alone would not tell.
 * @param {Summary} record
 */
function describe({ phase, tool = "", action }) {
  return phase === "admin" || ["shell_execute", "http_request"].includes(tool) ? action : `${tool} ${action}`;
}

/**
 * @param {number} seq
 * @param {AbortSignal} signal
 */
async function showRecord(seq, signal) {
  const { line, ...rest } = await get(`/audit/${seq}`, signal);
  /** @type {[string, Child][]} */
  const fields = Object.entries(rest).map(([name, value]) => [
    name,
    h("code", {}, typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  await dialog(`Record ${count(seq)}`, [line && h("pre", { class: "line", tabindex: 0 }, line), facts(fields)]);
}

/**
 * @param {Summary} record
 * @param {AbortSignal} signal
 * @param {string} [event]
 */
const row = (record, signal, event) =>
  h(
    "li",
    {},
    h(
      "button",
      { class: "row record", onclick: () => attempt(() => showRecord(record.seq, signal)) },
      h("time", "note", moment(record.time)),
      h("span", "note clip who", route(record.agent, record.scope)),
      h("code", "clip", describe(record)),
      h("span", "note extra", event ?? (record.phase === "end" && latency(record.duration_ns ?? 0))),
      outcome(record),
    ),
  );

/** @type {View} */
function auditLog(root, signal) {
  /**
   * The before of each page, from the second to the one that is shown.
   * @type {number[]}
   */
  let trail = [];
  let asked = true;
  const go = (/** @type {number[]} */ to) => {
    [trail, asked] = [to, true];
    reload();
  };
  const text = input({
    type: "search",
    name: "q",
    placeholder: "Search lines, paths, reasons and ids",
    "aria-label": "Search",
  });
  const agent = input({ type: "search", name: "agent", placeholder: "Agent", "aria-label": "Agent" });
  const phase = select(
    [
      ["end,refused,admin", "Outcomes"],
      ["end", "Ran"],
      ["refused", "Refused"],
      ["waiting", "Asked"],
      ["admin", "Admin"],
      ["", "All records"],
    ],
    { "aria-label": "Kind" },
  );
  const list = h("div", "card");
  root.append(h("div", { class: "filters", role: "search", oninput: () => go([]) }, text, agent, phase), list);

  const reload = refresh(signal, 3000, async () => {
    // New records push the rest down, so they wait while someone is reading or pointing.
    if (!asked && (trail.length || scrollY > 0 || list.matches(":hover, :focus-within"))) return;
    asked = false;
    const query = {
      q: text.value.trim(),
      agent: agent.value.trim(),
      phase: phase.value,
      before: trail.at(-1) ?? 0,
      limit: PAGE,
    };
    const { records, next } = /** @type {{records: Summary[], next?: number}} */ (await get("/audit", signal, query));
    const turn = (/** @type {number[]} */ to) => {
      go(to);
      scrollTo(0, 0);
    };
    fill(
      list,
      records.length
        ? h(
            "ul",
            "rows",
            records.map((record) => row(record, signal)),
          )
        : empty("No records", "Nothing in the log fits this search."),
      Boolean(next || trail.length) &&
        h(
          "footer",
          {},
          h("span", "note", `Page ${count(trail.length + 1)}`),
          h("button", { disabled: !trail.length, onclick: () => turn(trail.slice(0, -1)) }, "Newer"),
          h("button", { disabled: !next, onclick: () => turn([...trail, next ?? 0]) }, "Older"),
        ),
    );
  });
}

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
function stream(root, signal) {
  /**
   * Events that are not drawn yet, oldest first.
   * @type {[string, any][]}
   */
  let fresh = [];
  /** @type {HTMLButtonElement} */
  const pause = h(
    "button",
    { "aria-pressed": "false", onclick: () => (pause.ariaPressed = String(pause.ariaPressed === "false")) },
    "Pause",
  );
  const [list, state] = [h("ul", "rows"), h("div", {}, empty("Connecting"))];
  root.append(
    h(
      "div",
      "queue",
      h("span", "note", "Programs can read this as server-sent events at ", h("code", {}, "/ui/api/events"), "."),
      pause,
    ),
    h("div", "card", list, state),
  );
  listen(["tool.register", "tool.invoke", "tool.result", "core.error"], signal, (name, data) => {
    if (name === "open") fill(state, empty("Listening", "Actions and conclaves appear here as they come and go."));
    if (data && fresh.push([name, data]) > 2 * MAX_LIVE) fresh = fresh.slice(-MAX_LIVE);
  });
  const timer = setInterval(() => {
    if (pause.ariaPressed === "true") return;
    for (const [name, data] of fresh.splice(0))
      list.prepend(name === "tool.register" ? registerRow(data) : row(data, signal, name));
    while (list.children.length > MAX_LIVE) list.lastChild?.remove();
  }, 250);
  signal.addEventListener("abort", () => clearInterval(timer));
}
