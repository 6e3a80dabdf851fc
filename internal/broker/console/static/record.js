// One record of the log: its row in a list, and all that it holds.

import { get } from "./api.js";
import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { bytes, count, latency, moment, person, place } from "./format.js";
import { describe, outcome, STATES } from "./outcome.js";
import { attempt, block, facts, route, timelineLink } from "./parts.js";
import { code, folded, listing } from "./text.js";

/**
 * A link to a record. A plain click opens it over the page.
 * @param {number} seq
 * @param {AbortSignal} signal
 * @param {string} style
 * @param {...Child} content
 */
export function recordLink(seq, signal, style, ...content) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (event.detail < 2) attempt(() => showRecord(seq, signal));
  };
  return h("a", { class: style, href: `/#events/${seq}`, onclick }, content);
}

/**
 * @param {Summary} record
 * @param {AbortSignal} signal
 * @param {string} [event] the name under which the stream sent it
 */
export const recordRow = (record, signal, event) =>
  h(
    "li",
    {},
    recordLink(
      record.seq,
      signal,
      "row record",
      h("time", "note", moment(record.time)),
      h("span", "note clip who", route(record.agent, record.scope)),
      h("code", "clip", record.parent && "↳ ", describe(record)),
      h("span", "note clip extra", event ?? remark(record)),
      outcome(record),
    ),
  );

/** @param {Summary} record */
const remark = ({ phase, operator, duration_ns: took = 0 }) =>
  phase === "admin" ? operator && `by ${operator}` : phase === "end" && latency(took);

/**
 * Gives the end of a failed action's output, if that is still kept.
 * @param {Summary} action
 * @param {AbortSignal} signal
 */
export async function keptOutput({ id, phase, outcome: kind }, signal) {
  if (phase !== "end" || kind === "ok") return null;
  const { output } = await get(`/actions/${id}/output`, signal);
  return output && block("The end of its output", h("div", "from-end", listing(output)));
}

/** @param {WholeRecord} record */
function recordFacts(record) {
  const { agent, scope, operator, parent, approver } = record;
  const found = Object.entries(record.redactions ?? {}).map(([name, n]) => `${name} × ${count(n)}`);
  const source = [record.via, record.source_ip].filter(Boolean).join(", from ");
  return facts([
    ["When", new Date(record.time).toLocaleString([], { hourCycle: "h23" })],
    ["Agent", agent && [timelineLink(agent), record.tier && ` (${record.tier})`]],
    ["Operator", operator],
    ["Where", scope && [place(scope), record.dir && [" in ", code(record.dir)]]],
    ["Part of", parent && h("a", { href: `/#events?q=${parent}` }, code(parent))],
    [
      record.verdict === "deny" ? "Answered by" : "Approved by",
      record.phase !== "admin" && approver && person(approver),
    ],
    ["Reason", record.reason && folded(h("span"), record.reason)],
    ["Rule", record.rule],
    ["Grant", code(record.grant)],
    ["Upstream", code(record.upstream)],
    ["Input", record.input_bytes ? bytes(record.input_bytes) : null],
    ["Output", record.output_bytes ? bytes(record.output_bytes) : null],
    ["Redacted", found.join(", ")],
    ["Marks", [...(record.marks ?? []), record.flagged && "flagged"].filter(Boolean).join(", ")],
    ["Came by", source],
    ["Id", record.id && h("a", { href: `/#events?q=${record.id}&show=all` }, code(record.id))],
  ]);
}

/**
 * Shows a record, under its own address for as long as it is open.
 * @param {number} seq
 * @param {AbortSignal} signal
 * @param {string} [back] the address to return to
 */
export async function showRecord(seq, signal, back = location.href) {
  const record = /** @type {WholeRecord} */ (await get(`/audit/${seq}`, signal));
  const query = record.id ? { id: record.id, current: "true" } : { before: seq + 1, limit: 1 };
  const found = /** @type {Summary[]} */ ((await get("/audit", signal, query)).records);
  const latest = found.findLast((each) => each.seq >= seq) ?? found[0];
  const action = [record.method, record.path, record.line, ...(record.args ?? [])].filter(Boolean).join(" ");
  const exit = latest.failure && latest.exit_code !== undefined && `exit ${latest.exit_code}`;
  const later = latest.seq !== seq && h("a", { href: `/#events/${latest.seq}` }, `by record ${count(latest.seq)}`);
  const took = latest.phase === "end" && `took ${latency(latest.duration_ns ?? 0)}`;
  const content = [
    h("p", "state", outcome(latest), h("span", "note", [exit, took].filter(Boolean).join(" · "), " ", later)),
    latest.state && h("p", "callout warn", STATES[latest.state]),
    folded(h("pre", "line"), describe({ ...latest, action })),
    await keptOutput(latest, signal),
    record.changed && block("Files that it changed", listing(record.changed.join("\n"))),
    recordFacts(record),
    h("details", {}, h("summary", "note", "All fields"), listing(JSON.stringify(record, null, 2))),
  ];
  if (signal.aborted) return;
  history.replaceState(null, "", `/#events/${seq}`);
  await dialog(`Record ${count(seq)}`, content);
  if (!signal.aborted) history.replaceState(null, "", back);
}
