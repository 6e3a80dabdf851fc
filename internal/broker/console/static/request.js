// One request for approval: all that it holds, and the ways to answer it.

import { call, send } from "./api.js";
import { fill, h } from "./dom.js";
import { place, plural, sentence, timeLeft } from "./format.js";
import {
  attempt,
  badge,
  block,
  button,
  dialog,
  facts,
  field,
  input,
  notify,
  route,
  segments,
  select,
} from "./parts.js";

/** A card takes no answer for this long after it appears: a finger may have been on its way. */
const ARMING_MS = 600;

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

/** @param {Child} text */
const listing = (text) => h("pre", { class: "listing", tabindex: 0 }, text);

/** @param {string} text */
const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** @param {string} text */
const lineCount = (text) => plural(linesOf(text).length, "line");

/** @param {string} text */
function diff(text) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "note" };
  return listing(linesOf(text).map((line) => h("div", kinds[line[0]] ?? "", line || " ")));
}

/** @param {Approval} approval */
async function download({ id }) {
  const href = URL.createObjectURL(await (await send("GET", `/approvals/${id}/body`)).blob());
  h("a", { href, download: `input-${id}` }).click();
  URL.revokeObjectURL(href);
}

/** @param {Approval} approval */
export function requestDetails(approval) {
  const { view } = approval;
  const headers = Object.entries(view.headers ?? {}).map(([name, values]) => `${name}: ${values.join(", ")}`);
  const code = (/** @type {string | undefined} */ text) => text && h("code", {}, text);
  const explained = view.segments?.some(({ reason }) => reason && view.reason?.includes(reason));
  return h(
    "div",
    "stack",
    h("pre", "line", view.line),
    view.veto && h("p", "callout bad", "A guardrail will stop this even if you approve it: ", view.veto),
    view.passage &&
      h("div", "callout warn", "The agent has read text that looks like planted instructions:", listing(view.passage)),
    view.segments && segments(view.segments, view.line),
    facts([
      ["Asks because", !explained && view.reason],
      ["Purpose", view.purpose],
      ["Directory", code(view.dir)],
      ["Template", code(view.template && [view.template, ...(view.args ?? []).map((arg) => `"${arg}"`)].join(" "))],
      ["Rule", !view.reason?.includes(view.rule ?? "") && view.rule],
    ]),
    headers.length > 0 && block("Headers", listing(headers.join("\n"))),
    view.diff && block(`Changes, ${lineCount(view.diff)}`, diff(view.diff)),
    view.body &&
      block(
        `Input, ${lineCount(view.body)}, ${plural(view.body_size ?? view.body.length, "byte")}`,
        listing(view.body),
      ),
    view.partial &&
      h(
        "p",
        "callout warn",
        "Only the start is shown. ",
        approval.status === "pending" &&
          Boolean(view.body_size) &&
          button("Download all of the input", () => attempt(() => download(approval))),
      ),
  );
}

/**
 * @param {Approval} approval
 * @returns {Promise<string | undefined>} the reason, unless the admin backs out
 */
async function askReason({ view }) {
  const reason = input({ name: "reason", placeholder: "Optional", autocapitalize: "sentences" });
  const content = [field(`Tell ${view.agent} why`, reason), listing(view.line)];
  return (await dialog("Deny this request", content, { label: "Deny", style: "danger" })) ? reason.value : undefined;
}

/**
 * @param {Approval} approval
 * @returns {Promise<Record<string, string> | undefined>} the query that grants it, unless the admin backs out
 */
async function askGrant({ view, grants = [], any_operands_grants: wider }) {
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
  if (!(await dialog("Approve and grant", content, { label: "Grant", style: "primary" }))) return undefined;
  return { grant: period.value, any_operands: operands.value };
}

/**
 * Makes the card of a waiting request. It keeps its size when it is settled, so nothing below it moves.
 * @param {Approval} approval
 */
export function requestCard(approval) {
  const { id, view } = approval;
  const [expiry, outcome] = [h("span", "note expiry"), h("p", { class: "outcome", role: "status", tabindex: -1 })];

  /**
   * @param {string} status
   * @param {string} [by]
   */
  const settle = (status, by) => {
    const focused = element.contains(document.activeElement);
    element.dataset.status = status;
    answers.disabled = true;
    fill(outcome, sentence(status), by && by !== "human" && ` by ${by}`);
    if (focused) outcome.focus({ preventScroll: true });
  };
  /**
   * @param {"approve" | "deny"} verb
   * @param {import("./api.js").Options} [options]
   */
  const answer = async (verb, options) => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await attempt(async () => {
      const reply = await call("POST", `/approvals/${id}/${verb}`, options);
      settle(reply.status);
      if (reply.grant_error) notify(reply.grant_error);
    });
    element.ariaBusy = null;
  };
  const deny = async () => {
    const reason = await askReason(approval);
    if (reason !== undefined) await answer("deny", { body: { reason } });
  };
  const grant = async () => {
    const query = await askGrant(approval);
    if (query) await answer("approve", { query });
  };

  const answers = h(
    "fieldset",
    { "aria-label": "Answer", disabled: true },
    button("Deny…", deny, "deny"),
    (approval.grants || approval.any_operands_grants) && button("Grant…", grant, "grant"),
    button("Approve", () => answer("approve"), "primary approve"),
  );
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
    h("footer", {}, expiry, answers, outcome),
  );
  const showExpiry = () => fill(expiry, `Expires in ${timeLeft(approval.expires_at)}`);
  const clock = setInterval(
    () => (element.isConnected && !element.dataset.status ? showExpiry() : clearInterval(clock)),
    1000,
  );
  showExpiry();
  setTimeout(() => (answers.disabled = Boolean(element.dataset.status)), ARMING_MS);
  return { element, settle };
}
