// The Extensions tab: what each conclave offers, and the endpoints.

import { get } from "./api.js";
import { conclaveList } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { plural, sentence } from "./format.js";
import { messageOf } from "./live.js";
import { badge, block, empty, facts, heading, panel, refresh, select } from "./parts.js";
import { code, listing } from "./text.js";

/** @type {(...args: Parameters<View>) => Promise<void>} */
export async function extensions(root, signal, detail) {
  root.append(heading("Extensions"));
  const [now, page] = /** @type {[Overview, ConclavePage]} */ (
    await Promise.all([get("/overview", signal), get("/conclaves", signal)])
  );
  const shown = h("div");
  let current = new AbortController();
  const show = (/** @type {string} */ name) => {
    current.abort();
    current = new AbortController();
    shown.replaceChildren(conclavePanel(name, now.agents, AbortSignal.any([signal, current.signal])));
  };
  const choose = (/** @type {string} */ name) => {
    history.replaceState(null, "", `#extensions/${encodeURIComponent(name)}`);
    show(name);
    shown.querySelector("header")?.scrollIntoView({ block: "nearest" });
  };
  root.append(h("div", "split", conclaveList(signal, choose), shown, panel("Endpoints", endpointList(now.endpoints))));
  const first = detail || (page.conclaves.find(({ daemons }) => daemons) ?? page.conclaves[0])?.name;
  if (first) show(first);
}

/** @param {Endpoint[]} endpoints */
function endpointList(endpoints) {
  if (!endpoints.length) return empty("No endpoints", "An endpoint lets agents call an API without holding its key.");
  const rows = endpoints.map(({ name, description, upstream, allowed_upstreams: others = [], agents }) =>
    h(
      "li",
      {},
      h(
        "div",
        "grow",
        h("strong", {}, name),
        h("p", "note", [description, plural(agents.length, "agent")].filter(Boolean).join(" · ")),
        [upstream, ...others].map((url) => url && h("p", "note", h("code", {}, url))),
      ),
    ),
  );
  return h("ul", "rows", rows);
}

/**
 * What a conclave offers depends on the agent's tier, so it is shown as one agent sees it.
 * @param {string} name
 * @param {Agent[]} agents
 * @param {AbortSignal} signal
 */
function conclavePanel(name, agents, signal) {
  const path = `/conclaves/${encodeURIComponent(name)}`;
  const content = h("div", "stack");
  const onchange = () => {
    content.replaceChildren();
    reload();
  };
  const agent = select([], { name: "agent", "aria-label": "As agent", hidden: true, onchange });
  /**
   * The installed programs, which are asked for once for each agent and connection.
   * @type {{of?: string, list?: Node | null}}
   */
  let clis = {};

  /** @returns {Promise<void>} */
  const draw = async () => {
    const id = agent.value;
    const conclave = /** @type {Conclave & {offer: Offer}} */ (await get(path, signal, { agent: id }));
    const admitted = conclave.agents ?? agents.map((each) => each.id);
    if (!id && admitted.length) {
      agent.append(...admitted.map((each) => h("option", { value: each }, `As ${each}`)));
      agent.hidden = false;
      return draw();
    }
    const of = conclave.daemon && id;
    if (clis.of !== of) {
      clis = { of, list: of ? none("Asking the conclave…") : null };
      const asked = clis;
      const arrived = (/** @type {Node} */ list) => {
        asked.list = list;
        reload();
      };
      if (of) installed(path, id, signal).then(arrived);
    }
    const unknown = none(conclave.daemon ? "Known once there is an agent." : "Known while it is connected.");
    const tier = agents.find((each) => each.id === id)?.tier;
    const list = clis.list?.cloneNode(true) ?? unknown;
    if (id === agent.value) fill(content, offering(conclave, tier, list));
  };
  const reload = refresh(signal, 2000, () =>
    draw().catch((error) => fill(content, empty("It cannot be shown", sentence(messageOf(error))))),
  );
  return panel(name, content, agent);
}

/**
 * @param {Offer["policy"]} policy
 * @returns {[string, Child][]}
 */
function network({ network: whole, egress, no_proxy: lacking }) {
  if (whole) return [["Network", "the host's, unless a rule withholds it"]];
  if (!egress) return [["Network", ["only where a rule gives it", lacking].filter(Boolean).join(": ")]];
  return [
    ["Network", "by host, through the broker"],
    ["Allowed hosts", code(egress.allow?.join(" "))],
    ["Denied hosts", code(egress.deny?.join(" "))],
    ["Other hosts", egress.unlisted ?? "ask"],
    ["With credentials", egress.endpoints?.join(", ")],
  ];
}

/** @param {string} text */
const none = (text) => h("p", "note", text);

/**
 * @param {Conclave & {offer: Offer}} conclave
 * @param {string | undefined} tier
 * @param {Child} clis
 */
function offering({ offer, daemon, ...conclave }, tier, clis) {
  const runs = offer.tools.includes("shell_execute");
  const templates = offer.commands?.map(({ usage, description }) =>
    h("li", {}, h("code", {}, usage), h("p", "note", description)),
  );
  const rules = offer.policy.rules ?? [];
  return h(
    "div",
    "sections",
    facts([
      ["Status", badge(offer.status)],
      ["About", conclave.description],
      [
        "Daemon",
        daemon &&
          [daemon.host, daemon.version, conclave.daemons > 1 && plural(conclave.daemons, "daemon")]
            .filter(Boolean)
            .join(" · "),
      ],
      ["Workspace", code(offer.workspace)],
      ["Sandbox", daemon?.sandbox],
      ["Tier", tier && (runs ? tier : `${tier}: it may run no commands here`)],
      ["Mode", [offer.policy.mode, offer.policy.fallback].filter(Boolean).join(": ")],
      ["Unmatched", offer.policy.unmatched],
      ["Redirects", offer.policy.redirects],
      ...network(offer.policy),
    ]),
    block(
      "Tools",
      offer.tools.length
        ? h(
            "ul",
            "chips",
            offer.tools.map((tool) => h("li", {}, h("code", {}, tool))),
          )
        : none("None at this agent's tier."),
    ),
    block("Installed CLIs", clis),
    block("Templates", templates ? h("ul", "templates", templates) : none("None.")),
    block("Rules, top down", rules.length ? listing(rules.join("\n")) : none("None.")),
  );
}

/**
 * @param {string} path the conclave's
 * @param {string} agent
 * @param {AbortSignal} signal
 */
async function installed(path, agent, signal) {
  try {
    const all = /** @type {CLI[]} */ ((await get(`${path}/clis`, signal, { agent })).clis);
    const rows = all
      .filter((cli) => cli.installed)
      .map(({ name, version, policy }) => h("li", {}, code(name), h("span", "note clip grow", version), badge(policy)));
    return rows.length ? h("ul", "clis", rows) : none("None of the programs in the registry.");
  } catch (error) {
    return none(sentence(messageOf(error)));
  }
}
