// The Graph tab: who uses what, with each action as a flash along its edge.

import { get } from "./api.js";
import { noConclaves } from "./conclaves.js";
import { fill, h, svg } from "./dom.js";
import { count, place, plural } from "./format.js";
import { listen } from "./live.js";
import { badge, empty, heading, panel, refresh, route } from "./parts.js";

/** How many nodes a side has at most. The busiest come first. */
const MAX_NODES = 12;

/** @typedef {{id: string, label: string, note: string, state: string, admits?: string[]}} Vertex */

/**
 * @param {string | undefined} agent
 * @param {string | undefined} scope
 */
const edgeKey = (agent, scope) => JSON.stringify([agent, scope]);

/**
 * Picks the nodes to draw, in an order that traffic does not change.
 * @param {string[]} busy
 * @param {Vertex[]} known
 * @param {(id: string) => Vertex} other
 */
function pick(busy, known, other) {
  const byID = new Map(known.map((vertex) => [vertex.id, vertex]));
  const ids = [...new Set([...busy, ...byID.keys()])].slice(0, MAX_NODES);
  return ids.sort().map((id) => byID.get(id) ?? other(id));
}

/**
 * @param {Overview} now
 * @param {ConclavePage} page
 * @param {Traffic[]} traffic
 */
function vertices(now, page, traffic) {
  const agents = now.agents.map(({ id, tier, lock }) => ({
    id,
    label: id,
    note: lock ? "locked" : tier,
    state: lock ? "locked" : "",
  }));
  const endpoints = now.endpoints.map(({ name, agents: admits }) => ({
    id: `endpoint:${name}`,
    label: name,
    note: "endpoint",
    state: "",
    admits,
  }));
  const conclaves = page.conclaves.map(({ name, daemons, agents: admits = agents.map(({ id }) => id) }) => ({
    id: `conclave:${name}`,
    label: name,
    note: daemons ? "conclave" : "offline",
    state: daemons ? "" : "offline",
    admits,
  }));
  return {
    left: pick(
      traffic.map(({ agent }) => agent),
      agents,
      (id) => ({ id, label: id, note: "agent", state: "" }),
    ),
    right: pick(
      traffic.map(({ scope }) => scope),
      [...endpoints, ...conclaves],
      (id) => ({ id, label: place(id), note: id.split(":")[0], state: "" }),
    ),
  };
}

/**
 * @param {Vertex[]} left
 * @param {Vertex[]} right
 * @param {Traffic[]} traffic
 */
function edges(left, right, traffic) {
  const rows = Math.max(left.length, right.length);
  const y = (/** @type {Vertex[]} */ side, /** @type {number} */ i) => (rows - side.length) / 2 + i + 0.5;
  const used = new Map(traffic.map((each) => [edgeKey(each.agent, each.scope), each]));
  const paths = left.flatMap((agent, i) =>
    right.map((target, j) => {
      const key = edgeKey(agent.id, target.id);
      const { actions = 0, refused = 0 } = used.get(key) ?? {};
      if (!actions && !target.admits?.includes(agent.id)) return null;
      const [from, to] = [y(left, i), y(right, j)];
      return svg("path", {
        class: !actions ? "idle" : refused * 2 > actions ? "bad" : "info",
        d: `M0 ${from}C.5 ${from} .5 ${to} 1 ${to}`,
        "stroke-width": actions ? Math.min(7, 1.5 + Math.round(Math.log10(actions) * 1.5)) : 1,
        "data-edge": key,
      });
    }),
  );
  return svg("svg", { viewBox: `0 0 1 ${rows}`, preserveAspectRatio: "none", "aria-hidden": "true" }, paths);
}

/** @param {Vertex[]} side */
const column = (side) =>
  h(
    "ul",
    {},
    side.map(({ label, note, state }) =>
      h("li", {}, h("div", `node ${state}`, h("strong", "clip", label), h("span", "note clip", note))),
    ),
  );

/** @param {Traffic[]} traffic */
function table(traffic) {
  const rows = traffic
    .slice(0, MAX_NODES)
    .map(({ agent, scope, actions, refused }) =>
      h(
        "li",
        {},
        h("span", "grow clip", route(agent, scope)),
        refused > 0 && badge(`${count(refused)} refused`, "bad"),
        h("span", "note", plural(actions, "action")),
      ),
    );
  return rows.length ? h("ul", "rows", rows) : empty("No traffic in the last hour");
}

/** @type {View} */
export function graph(root, signal) {
  const [picture, busiest] = [h("div", "card"), h("div")];
  root.append(heading("Graph"), picture, panel("Busiest in the last hour", busiest));
  /** @type {Map<string | undefined, SVGElement>} */
  let drawn = new Map();

  refresh(signal, 3000, async () => {
    const [now, page, { traffic }] = /** @type {[Overview, ConclavePage, Stats]} */ (
      await Promise.all([
        get("/overview", signal),
        get("/conclaves", signal, { limit: MAX_NODES }),
        get("/stats", signal, { period: "1h" }),
      ])
    );
    const { left, right } = vertices(now, page, traffic);
    const undrawn =
      Math.max(0, now.agents.length - left.length) + Math.max(0, page.total + now.endpoints.length - right.length);
    fill(
      picture,
      !right.length
        ? noConclaves()
        : [
            h("header", {}, h("h2", {}, "Agents"), h("strong", {}, "Conclaves and endpoints")),
            h("div", "picture", column(left), edges(left, right, traffic), column(right)),
            h(
              "footer",
              {},
              h(
                "span",
                "legend",
                h("span", "info", "in use"),
                h("span", "bad", "mostly refused"),
                h("span", "idle", "permitted"),
              ),
              undrawn > 0 && h("span", "note", `${count(undrawn)} quieter ones are not drawn`),
            ),
          ],
    );
    fill(busiest, table(traffic));
    drawn = new Map([...picture.querySelectorAll("path")].map((path) => [path.dataset.edge, path]));
  });
  listen(["tool.invoke", "tool.result"], signal, (_, /** @type {Summary | null} */ record) => {
    const edge = record && drawn.get(edgeKey(record.agent, record.scope));
    if (!edge || edge.getAnimations().length) return;
    const flash = {
      offset: 0,
      opacity: 1,
      strokeWidth: 8,
      stroke: !record.outcome || record.outcome === "ok" ? "var(--good)" : "var(--bad)",
    };
    edge.animate([flash], { duration: 900, easing: "ease-out" });
  });
}
