// The Approvals tab, which is also the whole of /hitl.

import { call, get, isAdmin } from "./api.js";
import { requestDetails } from "./details.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { brokerNow, moment, person, plural, sentence, timeLeft } from "./format.js";
import { messageOf } from "./live.js";
import { outcome } from "./outcome.js";
import { badge, button, empty, facts, heading, refresh, route, switcher } from "./parts.js";
import { onPending } from "./pending.js";
import { requestCard } from "./request.js";
import { moved } from "./taps.js";

/** @typedef {ReturnType<typeof requestCard>} Card */

/** @type {View} */
export function approvals(root, signal, detail, query) {
  /** @type {[string, string][]} */
  const parts = [
    ["", "Waiting"],
    ["grants", "Grants"],
    ["history", "History"],
  ];
  const offered = parts.filter(([part]) => part !== "grants" || isAdmin());
  root.append(heading("Approvals", switcher("approvals", detail, offered)));
  const view = offered.some(([part]) => part === detail) ? ({ grants, history }[detail] ?? waiting) : linked;
  return view(root, signal, detail, query);
}

/**
 * At /hitl the address may be just a request's id.
 * @type {View}
 */
export const approvalsAlone = (root, signal, detail, query) =>
  approvals(root, signal, detail.replace(/^approvals(\/|$)/, ""), query);

/**
 * Shows on its card what became of a request that no longer waits.
 * @param {string} id
 * @param {Card} card
 * @param {AbortSignal} signal
 */
function showEnd(id, card, signal) {
  if (!card.element.dataset.status) card.settle("no longer waiting");
  get(`/approvals/${id}`, signal).then(
    (over) => over.status !== "pending" && card.settle(over.status, over.decided_by),
    () => {}, // the card has said all that is known
  );
}

/**
 * Nothing here moves by itself: new cards join at the end, and settled ones stay until they are
 * cleared or the page is put away.
 * @type {View}
 */
function waiting(root, signal) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  /** Those of the cards whose requests waited when the list was last loaded. */
  let open = new Set();
  const [tally, list] = [h("span", { class: "note", "aria-live": "polite" }), h("div", "requests")];
  const clear = () => {
    for (const [id, card] of cards) {
      if (!card.element.dataset.status) continue;
      card.discard();
      if (!open.has(id)) cards.delete(id);
    }
    moved();
  };
  root.append(
    h("div", "queue", tally, button("Clear answered", clear, "quiet")),
    list,
    h("div", "card", empty("Nothing is waiting", "A request appears here the moment an agent needs your answer.")),
  );
  document.addEventListener("visibilitychange", () => document.hidden && clear(), { signal });
  signal.addEventListener("abort", () => cards.forEach((card) => card.discard()));

  onPending(signal, (all) => {
    fill(tally, `${plural(all.length, "request")} waiting`);
    const ids = new Set(all.map(({ id }) => id));
    for (const [id, card] of cards) if (open.has(id) && !ids.has(id)) showEnd(id, card, signal);
    open = ids;
    for (const approval of all.filter(({ id }) => !cards.has(id))) {
      const card = requestCard(approval);
      cards.set(approval.id, card);
      list.append(card.element);
    }
  });
}

/**
 * Shows the request that a link names, and no other that could be taken for it.
 * @type {(...args: Parameters<View>) => Promise<void>}
 */
async function linked(root, signal, id) {
  const [list, others] = [h("div", "requests linked"), h("p", "others")];
  root.append(h("div", "queue", h("span", "note", "The request that your link names")), list, others);
  /** @type {Card | undefined} */
  let card;
  try {
    const approval = await get(`/approvals/${encodeURIComponent(id)}`, signal);
    if (signal.aborted) return;
    card = requestCard(approval);
    const over = approval.status !== "pending" && h("p", "callout warn", "This request is over.");
    fill(list, over, card.element);
  } catch (error) {
    const cause = messageOf(error) === "not found" ? "No request has this id." : sentence(messageOf(error));
    fill(list, h("div", "card", empty("This request cannot be shown", h("code", {}, id), h("br"), cause)));
  }
  signal.addEventListener("abort", () => card?.discard());
  onPending(signal, async (all) => {
    const rest = all.filter((approval) => approval.id !== id).length;
    fill(others, rest > 0 && h("a", { class: "button", href: "#approvals" }, `Show ${plural(rest, "other request")}`));
    if (!card || rest < all.length) return;
    const now = await get(`/approvals/${id}`, signal).catch(() => null); // the list may be older than the request
    if (now && now.status !== "pending") card.settle(now.status, now.decided_by);
  });
}

/** @type {View} */
function grants(root, signal) {
  const list = root.appendChild(h("div", "card"));
  /** @param {Grant} grant */
  const revoke = ({ id, covers }) => {
    const run = () => call("DELETE", `/grants/${encodeURIComponent(id)}`).then(reload);
    return dialog("Revoke this grant?", h("pre", "listing", covers), { label: "Revoke", style: "danger", run });
  };
  /** @param {Grant} grant */
  const row = (grant) =>
    h(
      "li",
      { "data-id": grant.id },
      h(
        "div",
        "grow",
        h("code", {}, grant.covers),
        h(
          "p",
          "note",
          route(grant.agent_id === "*" ? "any agent" : grant.agent_id, grant.scope),
          " · ",
          grant.expires_at ? `${timeLeft(grant.expires_at)} left` : "until revoked",
        ),
      ),
      button("Revoke…", () => revoke(grant)),
    );
  const reload = refresh(signal, 5000, async () => {
    const all = /** @type {Grant[]} */ ((await get("/grants", signal)).grants);
    fill(
      list,
      all.length
        ? h("ul", "rows", all.map(row))
        : empty(
            "No grants",
            "A grant lets an agent repeat one narrow action without asking. Make one when you answer a request.",
          ),
    );
  });
}

/**
 * An approved action runs only if its agent is still waiting, or comes back for it.
 * @param {Approval} approval
 * @returns {Child}
 */
function fate({ status, used, result, expires_at: expires }) {
  if (status !== "approved") return badge(status);
  if (used && result?.failure !== "unavailable") return [result && outcome(result), badge(status)];
  return badge(!used && Date.parse(expires) > brokerNow() ? "approved, not run yet" : "approved, never ran", "warn");
}

/** @type {View} */
function history(root, signal) {
  const list = root.appendChild(h("div", "card"));
  /** @param {Approval} approval */
  const row = (approval) => {
    const { view, result, decided_by: by, responded_at: when = approval.expires_at } = approval;
    const answer = facts([
      ["Outcome", h("span", "state", fate(approval))],
      ["By", by && person(by)],
      ["Reason", approval.reason],
      ["Record", isAdmin() && result && h("a", { href: `/#events/${result.seq}` }, result.seq)],
    ]);
    const onclick = () => dialog(route(view.agent, view.scope), [answer, requestDetails(approval)]);
    return h(
      "li",
      {},
      h(
        "button",
        { class: "row", onclick },
        h(
          "span",
          "grow",
          h("code", "clip", view.line.slice(0, 300)),
          h("span", "note", route(view.agent, view.scope), " · ", moment(when), by && ` · ${person(by)}`),
        ),
        fate(approval),
      ),
    );
  };
  const reload = refresh(signal, 10_000, async () => {
    const all = /** @type {Approval[]} */ ((await get("/history", signal)).history);
    fill(
      list,
      all.length
        ? h("ul", "rows", all.map(row))
        : empty("No answers yet", "The last hundred requests are listed here once they are over."),
    );
  });
  onPending(signal, reload);
}
