// The Timeline tab: what one agent did, what came of it, and the ways to take it back.

import { agentControls, noAgents } from "./agents.js";
import { get } from "./api.js";
import { changedFiles } from "./changes.js";
import { fill, h } from "./dom.js";
import { bytes, count, latency, moment, person, place, plural } from "./format.js";
import { jobList } from "./jobs.js";
import { describe, outcome } from "./outcome.js";
import { badge, empty, heading, olderPages, panel, refresh, select } from "./parts.js";
import { recordLink } from "./record.js";
import { steadyList } from "./steady.js";
import { code } from "./text.js";

const PAGE = 30;
const UNCLAIMED_SHOWN = 5;

/** @type {(...args: Parameters<View>) => Promise<void>} */
export async function timeline(root, signal, detail) {
  const { agents } = /** @type {Overview} */ (await get("/overview", signal));
  const agent = detail || agents[0]?.id;
  if (!agent) return root.append(heading("Timeline"), h("div", "card", noAgents()));
  history.replaceState(null, "", `#timeline/${encodeURIComponent(agent)}`);

  const chooser = select(
    [...new Set([agent, ...agents.map(({ id }) => id)])].sort().map((id) => [id, id]),
    { name: "agent", "aria-label": "Agent" },
  );
  chooser.value = agent;
  chooser.addEventListener("change", () => (location.hash = `timeline/${encodeURIComponent(chooser.value)}`));
  const [controls, hosts, unclaimed] = [h("span", "actions"), h("div", "hosts"), h("div")];
  const list = steadyList("card steps", () => reload());
  root.append(
    heading("Timeline", h("div", "actions", controls, chooser)),
    h("div", "beside", list.element, h("div", "stack", jobList(agent, signal), panel("Hosts", hosts), unclaimed)),
    list.news,
  );

  /** The conclaves that the steps on show ran on. @type {string[]} */
  let conclaves = [];
  const pages = olderPages(list.redrawFromTop);
  const changed = () => {
    list.redraw();
    reloadUnclaimed();
  };
  const reload = refresh(signal, 2000, async () => {
    const path = `/agents/${encodeURIComponent(agent)}/timeline`;
    const { steps, next, partial } = /** @type {{steps: Step[], next?: number, partial?: boolean}} */ (
      await get(path, signal, { before: pages.before(), limit: PAGE })
    );
    const rows = steps.map((step) => stepRow(step, signal, changed));
    list.draw(
      steps,
      rows.length ? h("ul", "rows", rows) : empty("Nothing yet", `What ${agent} does appears here.`),
      partial && h("p", "callout warn", "These lines have too many child actions, so the oldest are left out."),
      pages.footer(next),
    );
    const ran = steps.filter(({ phase, scope }) => phase === "end" && scope?.startsWith("conclave:"));
    const names = [...new Set(ran.map(({ scope = "" }) => place(scope)))].sort();
    if (names.join() !== conclaves.join()) reloadUnclaimed();
    conclaves = names;
    fill(hosts, hostList(steps.flatMap((step) => step.hosts ?? [])));
  });
  const reloadAgent = refresh(signal, 5000, async () => {
    const now = /** @type {Overview} */ (await get("/overview", signal));
    const known = now.agents.find(({ id }) => id === agent);
    fill(controls, known && agentControls(known, reloadAgent));
  });
  const reloadUnclaimed = refresh(signal, 10_000, async () => {
    const lists = await Promise.all(conclaves.map((conclave) => get("/changes", signal, { conclave })));
    const all = /** @type {Checkpoint[]} */ (lists.flatMap(({ checkpoints }) => checkpoints));
    fill(unclaimed, unclaimedPanel(all, signal, changed));
  });
}

/**
 * Lists the latest changes that belong to no action, if there are any.
 * @param {Checkpoint[]} all
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
function unclaimedPanel(all, signal, changed) {
  /** @param {Checkpoint} checkpoint */
  const row = (checkpoint) => {
    const about = `${checkpoint.conclave} · ${moment(checkpoint.time)}`;
    return h("li", {}, h("p", "note", about), changedFiles(checkpoint, about, signal, changed));
  };
  const rows = all
    .filter(({ outside, held }) => outside && !held)
    .sort((a, b) => Date.parse(b.time) - Date.parse(a.time))
    .slice(0, UNCLAIMED_SHOWN)
    .map(row);
  return rows.length > 0 && panel("Changed between lines, by a job or a person", h("ul", "rows unclaimed", rows));
}

/**
 * @param {Step} step
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
function stepRow(step, signal, changed) {
  const { scope, approver, operator, children = [], hosts = [], unlisted } = step;
  const about = [
    moment(step.began_at),
    scope && place(scope),
    step.phase === "end" && latency(step.duration_ns ?? 0),
    operator && `by ${operator}`,
    approver && `${step.verdict === "deny" ? "answered" : "approved"} by ${person(approver)}`,
  ];
  const title = h(
    "span",
    "grow",
    h("code", "clip", describe(step)),
    h("span", "note", about.filter(Boolean).join(" · ")),
  );
  /** @param {Summary} child */
  const childRow = (child) =>
    h("li", {}, recordLink(child.seq, signal, "child", h("code", "clip grow", describe(child)), outcome(child)));
  /** @param {Host} host */
  const hostRow = (host) => {
    const href = `/#events?${new URLSearchParams({ q: `${step.id} ${host.name}` })}`;
    return h("li", {}, h("a", { class: "child", href }, h("code", "clip grow", host.name), hostBadges(host)));
  };
  const more = Boolean(unlisted) && h("a", { href: `/#events?q=${step.id}` }, `and ${count(unlisted ?? 0)} more`);
  return h(
    "li",
    { class: "step", id: step.id && `step-${step.id}` },
    recordLink(step.seq, signal, "row", title, outcome(step)),
    step.failure && h("p", "note why", step.reason?.slice(0, 300)),
    children.length + hosts.length > 0 &&
      h("ul", "children", children.map(childRow), hosts.map(hostRow), more && h("li", "note", more)),
    changedFiles(step, describe(step), signal, changed),
  );
}

/** @param {Host} host */
const hostBadges = ({ reached, refused, failed, waiting }) => [
  waiting > 0 && badge("waiting", "warn"),
  failed > 0 && badge(`${count(failed)} failed`, "warn"),
  refused > 0 && badge(`${count(refused)} refused`, "bad"),
  reached > 0 && badge(`${count(reached)} reached`, "good"),
];

/** @param {Host[]} all those of each step */
function hostList(all) {
  if (!all.length) return empty("No hosts", "The lines on this page connected to none.");
  /** @type {Map<string, Host>} */
  const byName = new Map();
  for (const host of all) {
    const sum = byName.get(host.name);
    if (!sum) byName.set(host.name, { ...host });
    else for (const field of COUNTS) sum[field] += host[field];
  }
  const rows = [...byName.values()].map((host) => {
    const counted = host.sent_bytes + host.received_bytes > 0; // not so for the requests through an endpoint
    const about = counted && `${bytes(host.sent_bytes)} sent · ${bytes(host.received_bytes)} received`;
    return h("li", {}, h("span", "grow", code(host.name), h("p", "note", about)), hostBadges(host));
  });
  return [h("ul", "rows", rows), h("footer", {}, h("span", "note", `${plural(rows.length, "host")}, on this page`))];
}

const COUNTS = /** @type {const} */ (["reached", "refused", "failed", "waiting", "sent_bytes", "received_bytes"]);
