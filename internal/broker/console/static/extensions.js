// The Extensions tab: what each conclave offers, and the endpoints.

import { act, get } from "./api.js";
import { conclaveList } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { plural, sentence } from "./format.js";
import { messageOf } from "./live.js";
import { attempt, badge, block, empty, facts, heading, panel, select } from "./parts.js";

/** @type {(...args: Parameters<View>) => Promise<void>} */
export async function extensions(root, signal, detail) {
  root.append(heading("Extensions"));
  const [now, page] = /** @type {[Overview, ConclavePage]} */ (
    await Promise.all([get("/overview", signal), get("/conclaves", signal)])
  );
  const shown = h("div");
  const show = async (/** @type {string} */ name) =>
    shown.replaceChildren(await conclavePanel(name, now.agents, signal));
  const choose = (/** @type {string} */ name) => {
    history.replaceState(null, "", `#extensions/${encodeURIComponent(name)}`);
    attempt(() => show(name).then(() => shown.querySelector("header")?.scrollIntoView({ block: "nearest" })));
  };
  root.append(h("div", "split", conclaveList(signal, choose), shown, panel("Endpoints", endpointList(now.endpoints))));
  const first = detail || (page.conclaves.find(({ daemons }) => daemons) ?? page.conclaves[0])?.name;
  if (first) await show(first);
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
async function conclavePanel(name, agents, signal) {
  /**
   * @param {string} id
   * @returns {Promise<Conclave & {offer: Offer}>}
   */
  const load = (id) => get(`/conclaves/${encodeURIComponent(name)}`, signal, { agent: id });
  const { agents: admitted = agents.map(({ id }) => id) } = await load("");
  const content = h("div", "stack");
  const draw = async () => content.replaceChildren(offering(await load(agent.value), agent.value));
  const agent = select(
    admitted.map((id) => [id, `As ${id}`]),
    { "aria-label": "As agent", onchange: () => attempt(draw) },
  );
  await draw();
  return panel(name, content, admitted.length > 0 && agent);
}

/**
 * @param {Conclave & {offer: Offer}} conclave
 * @param {string} agent
 */
function offering({ offer, daemon, ...conclave }, agent) {
  const none = (/** @type {string} */ text) => h("p", "note", text);
  const clis = h(
    "div",
    {},
    none(!daemon ? "Known while it is connected." : agent ? "Asking the conclave…" : "Known once there is an agent."),
  );
  if (daemon && agent) {
    installed(conclave.name, agent).then(
      (list) => fill(clis, list),
      (error) => fill(clis, none(sentence(messageOf(error)))),
    );
  }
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
      ["Workspace", offer.workspace && h("code", {}, offer.workspace)],
      ["Sandbox", daemon?.sandbox],
      ["Unmatched", offer.policy.unmatched],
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
    block(
      "Rules, top down",
      rules.length ? h("pre", { class: "listing", tabindex: 0 }, rules.join("\n")) : none("None."),
    ),
  );
}

/**
 * This is an action on record. Leaving the tab lets it finish, or its outcome would be unknown.
 * @param {string} conclave
 * @param {string} agent
 */
async function installed(conclave, agent) {
  let json = "";
  const { cause, message } = await act("clis", { agent, conclave }, undefined, { stdout: (text) => (json += text) });
  if (cause) throw new Error(message);
  const found = /** @type {CLI[]} */ (JSON.parse(json)).filter((cli) => cli.installed);
  if (!found.length) return h("p", "note", "None of the programs in the registry.");
  return h(
    "ul",
    "clis",
    found.map(({ name, version, policy }) =>
      h("li", {}, h("code", {}, name), h("span", "note clip grow", version), badge(policy)),
    ),
  );
}
