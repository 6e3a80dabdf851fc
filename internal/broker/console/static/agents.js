// The list of agents, and what an operator can do to one.

import { call } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { attempt, badge, button, empty, field, input, pager, panel, timelineLink } from "./parts.js";
import { listing } from "./text.js";

const PAGE = 8;

/**
 * @param {string} id
 * @param {string} verb
 * @param {string} [reason]
 */
const change = (id, verb, reason) => call("POST", `/agents/${encodeURIComponent(id)}/${verb}`, { body: { reason } });

/**
 * @param {string | undefined} id if there is none, the dialog asks for it
 * @param {() => void} changed
 */
function lock(id, changed) {
  const subject = input({ name: "id", required: true });
  const reason = input({ name: "reason", placeholder: "Optional" });
  const content = [
    h("p", {}, "Its running commands end, and it can start nothing until you unlock it."),
    !id && field("The subject of its token", subject),
    field("Tell it why", reason),
  ];
  const run = () => change(id ?? subject.value.trim(), "lock", reason.value).then(changed);
  return dialog(`Lock ${id ?? "an agent"}`, content, { label: "Lock", style: "danger", run });
}

/**
 * @param {Agent} agent
 * @param {() => void} changed
 * @returns {Child}
 */
export function agentControls({ id, lock: locked, taint }, changed) {
  const review = () => {
    const content = [
      h("p", {}, "It has read this, so a person must approve whatever it sends out."),
      listing(taint?.passage),
    ];
    const run = () => change(id, "clear").then(changed);
    return dialog(`${id} is tainted`, content, { label: "Clear the taint", style: "danger", run });
  };
  const unlock = button("Unlock", async () => {
    unlock.disabled = true; // until the list is drawn again
    await attempt(() => change(id, "unlock"));
    changed();
  });
  return [
    taint && button("Tainted…", review, "deny"),
    locked ? [badge("locked", "bad"), unlock] : button("Lock…", () => lock(id, changed), "quiet"),
  ];
}

/** @param {() => void} changed */
export function agentList(changed) {
  let offset = 0;
  const list = h("div");
  const another = button("Lock by id…", () => lock(undefined, changed), "quiet");
  another.hidden = true;
  const go = (/** @type {number} */ to) => {
    offset = to;
    changed();
  };
  /** @param {Agent} agent */
  const row = (agent) => {
    const about = [agent.tier, agent.paired && "paired", agent.lock?.reason].filter(Boolean).join(" · ");
    const name = h("span", "grow", h("strong", "clip", timelineLink(agent.id)), h("span", "note clip", about));
    return h("li", {}, name, agentControls(agent, changed));
  };
  /** @param {Overview} now */
  const show = ({ agents, tokens }) => {
    another.hidden = !tokens;
    const rows = agents.slice(offset, offset + PAGE).map(row);
    fill(list, agents.length ? h("ul", "rows", rows) : noAgents(), pager(offset, PAGE, agents.length, go));
  };
  return { element: panel("Agents", list, another), show };
}

export const noAgents = () =>
  empty("No agents yet", h("a", { href: "/pairing" }, "Pair one"), ", or add it to the config.");
