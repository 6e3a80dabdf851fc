// The Approvals tab, which is also the whole of /hitl.

import { call, get } from "./api.js";
import { fill, h } from "./dom.js";
import { moment, plural, timeLeft } from "./format.js";
import { attempt, badge, button, dialog, empty, facts, heading, refresh, route, switcher } from "./parts.js";
import { onPending } from "./pending.js";
import { requestCard, requestDetails } from "./request.js";

/** @type {View} */
export function approvals(root, signal, detail) {
  const part = detail === "grants" || detail === "history" ? detail : "";
  root.append(
    heading(
      "Approvals",
      switcher("approvals", part, [
        ["", "Waiting"],
        ["grants", "Grants"],
        ["history", "History"],
      ]),
    ),
  );
  return { "": waiting, grants, history }[part](root, signal, detail);
}

/**
 * At /hitl the address may be just a request's id.
 * @type {View}
 */
export const approvalsAlone = (root, signal, detail) => approvals(root, signal, detail.replace(/^approvals\/?/, ""));

/**
 * Nothing here moves by itself: new cards join at the end, and settled ones stay until they are
 * cleared or the page is put away.
 * @type {View}
 */
function waiting(root, signal, wanted) {
  /** @type {Map<string, ReturnType<typeof requestCard>>} */
  const cards = new Map();
  const [tally, list] = [h("span", { class: "note", "aria-live": "polite" }), h("div", "requests")];
  const clear = () => list.querySelectorAll("[data-status]").forEach((card) => card.remove());
  root.append(
    h("div", "queue", tally, button("Clear answered", clear, "quiet")),
    list,
    h("div", "card", empty("Nothing is waiting", "A request appears here the moment an agent needs your answer.")),
  );
  document.addEventListener("visibilitychange", () => document.hidden && clear(), { signal });

  onPending(signal, (all) => {
    fill(tally, `${plural(all.length, "request")} waiting`);
    const ids = new Set(all.map(({ id }) => id));
    for (const [id, card] of cards) {
      if (ids.has(id)) continue;
      cards.delete(id);
      if (card.element.dataset.status) continue;
      get(`/approvals/${id}`, signal).then(
        (over) => card.settle(over.status, over.decided_by),
        () => card.settle("no longer waiting"),
      );
    }
    for (const approval of all.filter(({ id }) => !cards.has(id))) {
      const card = requestCard(approval);
      cards.set(approval.id, card);
      list.append(card.element);
    }
    cards.get(wanted)?.element.scrollIntoView();
    wanted = "";
  });
}

/** @type {View} */
function grants(root, signal) {
  const list = root.appendChild(h("div", "card"));
  /** @param {Grant} grant */
  const revoke = async ({ id, covers }) => {
    if (!(await dialog("Revoke this grant?", h("pre", "listing", covers), { label: "Revoke", style: "danger" })))
      return;
    await attempt(() => call("DELETE", `/grants/${encodeURIComponent(id)}`));
    reload();
  };
  /** @param {Grant} grant */
  const row = (grant) =>
    h(
      "li",
      {},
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

/** @type {View} */
function history(root, signal) {
  const list = root.appendChild(h("div", "card"));
  /** @param {Approval} approval */
  const row = (approval) => {
    const { status, view, responded_at: when = approval.expires_at } = approval;
    const answer = facts([
      ["Outcome", badge(status)],
      ["By", approval.decided_by],
      ["Reason", approval.reason],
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
          h("span", "note clip", route(view.agent, view.scope), " · ", moment(when)),
        ),
        badge(status),
      ),
    );
  };
  const reload = refresh(signal, 30_000, async () => {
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
