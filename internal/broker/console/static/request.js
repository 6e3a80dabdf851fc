// The card of one request for approval, with the ways to answer it.

import { call, isAdmin } from "./api.js";
import { requestDetails } from "./details.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { brokerNow, person, place, sentence, timeLeft } from "./format.js";
import { attempt, badge, block, button, field, input, notify, route, select } from "./parts.js";
import { guard, release } from "./taps.js";
import { folded, listing } from "./text.js";

const MAX_ANSWER_MS = 15_000;

/** @type {[string, string][]} */
const PERIODS = [
  ["15m", "15 minutes"],
  ["1h", "1 hour"],
  ["8h", "8 hours"],
  ["24h", "1 day"],
  ["168h", "1 week"],
  ["always", "Until revoked"],
];

/** @type {[string, string][]} */
const OPERANDS = [
  ["false", "Exactly this command"],
  ["true", "The same flags, with any operands"],
];

/** @param {number} risk */
export const riskBadge = (risk) => badge(`risk ${risk.toFixed(2)}`, risk >= 0.7 ? "bad" : risk >= 0.4 ? "warn" : "");

/**
 * @param {Approval} approval
 * @param {(query: Record<string, string>) => Promise<void>} approve
 */
function askGrant({ view, grants = [], any_operands_grants: wider }, approve) {
  const period = select(PERIODS);
  const operands = select(OPERANDS, { name: "operands" });
  const covered = h("div", {});
  const show = () => {
    const lines = (operands.value === "true" && wider) || grants;
    fill(covered, listing(lines.join("\n") || "Nothing: its operands are not known in advance."));
  };
  operands.addEventListener("change", show);
  show();
  const content = [
    field("For how long", period),
    wider && field("What it covers", operands),
    block(`${view.agent} may repeat this on ${place(view.scope)} without asking`, covered),
  ];
  const run = () => approve({ grant: period.value, any_operands: operands.value });
  return dialog("Approve and grant", content, { label: "Grant", style: "primary", run });
}

/**
 * Makes the card of a request. It keeps its size when it is settled, so nothing below it moves.
 * @param {Approval} approval
 */
export function requestCard(approval) {
  const { id, view } = approval;
  const state = h("span", { class: "note clip expiry" });
  const outcome = h("p", { class: "outcome", role: "status", tabindex: -1 });
  const reason = input({ name: "reason", placeholder: "Optional", autocapitalize: "sentences" });
  let remark = ""; // on an answer that is on its way, or has failed

  /**
   * @param {string} status
   * @param {string} [by]
   */
  const settle = (status, by) => {
    const focused = element.contains(document.activeElement);
    element.dataset.status = status;
    release(answers);
    const answered = status === "approved" || status === "denied";
    fill(outcome, sentence(status), answered && by && by !== "human" && ` by ${person(by)}`);
    if (focused) outcome.focus({ preventScroll: true });
  };
  const tick = () => {
    if (element.dataset.status) return;
    if (Date.parse(approval.expires_at) <= brokerNow()) settle("expired");
    fill(state, remark || `Expires in ${timeLeft(approval.expires_at)}`);
  };
  /**
   * Deny stays open while an approval is on its way: the first answer to arrive holds.
   * @param {"approve" | "deny"} verb
   * @param {import("./api.js").Options} [options]
   */
  const answer = async (verb, options) => {
    const noun = verb === "approve" ? "approval" : "denial";
    const show = (/** @type {string} */ text, /** @type {boolean} */ sending) => {
      remark = text;
      approving.forEach((control) => (control.disabled = sending));
      tick();
    };
    show(`Sending your ${noun}…`, true);
    try {
      const reply = await call("POST", `/approvals/${id}/${verb}`, { ...options, timeout: MAX_ANSWER_MS });
      settle(reply.status);
      if (reply.grant_error) notify(reply.grant_error);
    } catch (error) {
      show(`Your ${noun} was not confirmed`, false);
      throw error;
    }
  };
  const deny = () => {
    const content = [field(`Tell ${view.agent} why`, reason), folded(h("pre", "line"), view.line)];
    const run = () => answer("deny", { body: { reason: reason.value } });
    return dialog("Deny this request", content, { label: "Deny", style: "danger", run });
  };

  const approving = [button("Approve", () => attempt(() => answer("approve")), "primary approve")];
  if (isAdmin() && (approval.grants || approval.any_operands_grants)) {
    approving.unshift(button("Grant…", () => askGrant(approval, (query) => answer("approve", { query })), "grant"));
  }
  const answers = h("fieldset", { "aria-label": "Answer" }, button("Deny…", deny, "deny"), approving);
  const element = h(
    "article",
    { class: "card request", id: `request-${id}` },
    h(
      "header",
      {},
      h("h2", {}, route(view.agent, view.scope)),
      view.network && badge("network", "warn"),
      riskBadge(view.risk),
    ),
    requestDetails(approval),
    h("footer", {}, state, answers, outcome),
  );
  guard(answers);
  if (approval.status !== "pending") settle(approval.status, approval.decided_by);
  tick();
  const clock = setInterval(tick, 1000);
  /** Must be called when the card leaves the page. */
  const discard = () => {
    clearInterval(clock);
    release(answers);
    element.remove();
  };
  return { element, settle, discard };
}
