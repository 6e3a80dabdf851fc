// The filters of the audit log. They are kept in the address, so that a search can be passed on.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { brokerNow } from "./format.js";
import { field, input, select } from "./parts.js";

const MAX_CHOICES = 200;

/** What each choice of records asks the broker for. @type {Record<string, [string, Record<string, string>]>} */
const KINDS = {
  "": ["Every action", { current: "true" }],
  trouble: ["Failures and outages", { outcome: "failed,error" }],
  error: ["Outages", { outcome: "error" }],
  refused: ["Refused", { outcome: "refused" }],
  open: ["Not ended", { phase: "start", current: "true" }],
  lost: ["Outcome unknown", { outcome: "error", q: "outcome_unknown" }],
  asked: ["Asked", { phase: "waiting" }],
  admin: ["By operators", { phase: "admin" }],
  all: ["All records", {}],
};

/** In minutes. @type {[string, string][]} */
const PERIODS = [
  ["", "Any time"],
  ["15", "Last 15 minutes"],
  ["60", "Last hour"],
  ["1440", "Last day"],
  ["10080", "Last week"],
  ["between", "Between…"],
];

/** @param {string} time as a datetime-local field or an address has it */
const instant = (time) => (Date.parse(time) ? new Date(time).toISOString() : "");

/** @param {string} time */
function localTime(time) {
  const date = new Date(time);
  return instant(time) && new Date(+date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * @param {URLSearchParams} given
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
export function filters(given, signal, changed) {
  const scope = given.get("scope");
  const controls = {
    q: input({ type: "search", placeholder: 'Search: words, "a phrase" or an id', "aria-label": "Search" }),
    agent: input({ type: "search", placeholder: "Any agent", "aria-label": "Agent", list: "agents" }),
    scope: select([["", "Anywhere"]], { "aria-label": "Conclave or endpoint" }),
    show: select(
      Object.entries(KINDS).map(([name, [label]]) => [name, label]),
      { "aria-label": "Kind" },
    ),
    period: select(PERIODS, { "aria-label": "Time" }),
    since: input({ type: "datetime-local", step: 1 }),
    until: input({ type: "datetime-local", step: 1 }),
  };
  const isTime = (/** @type {string} */ name) => name === "since" || name === "until";
  if (scope) controls.scope.append(h("option", { value: scope }, scope.replace(":", " ")));
  for (const [name, control] of Object.entries(controls)) {
    control.name = name;
    control.value = isTime(name) ? localTime(given.get(name) ?? "") : (given.get(name) ?? "");
  }
  const agents = h("datalist", { id: "agents" });
  const range = h("div", "fields range", field("From", controls.since), field("Until", controls.until));
  const showRange = () => (range.hidden = controls.period.value !== "between");
  showRange();

  Promise.all([get("/overview", signal), get("/conclaves", signal, { limit: MAX_CHOICES })]).then(
    (/** @type {[Overview, ConclavePage]} */ [now, { conclaves }]) => {
      fill(
        agents,
        now.agents.slice(0, MAX_CHOICES).map(({ id }) => h("option", { value: id })),
      );
      const scopes = [
        ...conclaves.map(({ name }) => `conclave:${name}`),
        ...now.endpoints.map(({ name }) => `endpoint:${name}`),
      ];
      for (const value of scopes.filter((each) => each !== scope))
        controls.scope.append(h("option", { value }, value.replace(":", " ")));
    },
    () => {}, // the list itself tells that the broker is away
  );

  const address = () => {
    const values = Object.entries(controls).map(([name, { value }]) => [name, isTime(name) ? instant(value) : value]);
    const search = String(new URLSearchParams(values.filter(([, value]) => value)));
    return `/#events${search && "?" + search}`;
  };
  const query = () => {
    const minutes = Number(controls.period.value);
    const kind = KINDS[controls.show.value]?.[1];
    const between = !range.hidden;
    return {
      ...kind,
      q: `${kind?.q ?? ""} ${controls.q.value}`.trim(),
      agent: controls.agent.value.trim(),
      scope: controls.scope.value,
      since: minutes
        ? new Date(brokerNow() - minutes * 60_000).toISOString()
        : between
          ? instant(controls.since.value)
          : "",
      until: between ? instant(controls.until.value) : "",
    };
  };
  const oninput = () => {
    showRange();
    history.replaceState(null, "", address());
    changed();
  };
  const element = h(
    "div",
    { class: "filters", role: "search", oninput },
    [controls.q, controls.agent, controls.scope, controls.show, controls.period],
    range,
    agents,
  );
  return { element, query, address };
}
