// All that a request for approval holds.

import { send } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { attempt, badge, block, button, facts } from "./parts.js";
import { code, diff, folded, lineCount, listing, segments } from "./text.js";

/**
 * The requests that a running line raises, by their tool.
 * @type {Record<string, {question: string, effect: string}>}
 */
const RAISED = {
  connect: {
    question: "Connect to a host",
    effect: "Approving lets this line and its jobs reach the host. Data can leave that way.",
  },
  protected_change: {
    question: "Apply a change to a protected file",
    effect: "Something outside the sandbox obeys this file. The change is held back until you approve it.",
  },
  without_checkpoint: {
    question: "Run with no way to undo",
    effect: "No checkpoint could be taken, so what this changes cannot be taken back.",
  },
};

/** @param {Approval} approval */
async function download({ id }) {
  const href = URL.createObjectURL(await (await send("GET", `/approvals/${id}/body`)).blob());
  h("a", { href, download: `input-${id}` }).click();
  URL.revokeObjectURL(href);
}

/**
 * Says what is asked, where the line alone would not.
 * @param {RequestView} view
 */
function question({ tool, refs, operation, parent }) {
  if (refs) return `Push ${plural(refs.length, "ref")}`;
  if (RAISED[tool]) return RAISED[tool].question;
  return operation ? `Send a ${operation}` : parent && tool === "shell_execute" && "Run one more command";
}

/** @param {Ref} ref */
function refRow({ ref, old, new: next }) {
  const absent = (/** @type {string} */ id) => /^0*$/.test(id);
  const short = (/** @type {string} */ id) => id.slice(0, 10);
  let [kind, move] = [badge("moves", "warn"), `${short(old)} → ${short(next)}`];
  if (absent(old)) [kind, move] = [badge("creates", "good"), `at ${short(next)}`];
  if (absent(next)) [kind, move] = [badge("deletes", "bad"), `was at ${short(old)}`];
  return h("li", {}, kind, h("div", {}, code(ref), h("p", "note", move)));
}

/** @param {Approval} approval */
export function requestDetails(approval) {
  const { view } = approval;
  const headers = Object.entries(view.headers ?? {}).map(([name, values]) => `${name}: ${values.join(", ")}`);
  const explained = view.segments?.some(({ reason }) => reason && view.reason?.includes(reason));
  const template = view.template && [view.template, ...(view.args ?? []).map((arg) => `"${arg}"`)].join(" ");
  const why = view.reason?.replace(`\`${view.line}\`: `, ""); // the line is on show already
  const asked = question(view);
  return h(
    "div",
    "stack",
    asked && h("strong", "question", asked),
    folded(h("pre", "line"), view.line),
    view.refs && h("ul", "segments refs", view.refs.map(refRow)),
    RAISED[view.tool] && h("p", "note", RAISED[view.tool].effect),
    view.veto && h("p", "callout bad", "A guardrail will stop this even if you approve it: ", view.veto),
    view.passage &&
      h("div", "callout warn", "The agent has read text that looks like planted instructions:", listing(view.passage)),
    view.segments && segments(view.segments, true),
    facts([
      ["Part of", view.parent_line && folded(h("code"), view.parent_line)],
      ["Why", !explained && why && folded(h("span"), why)],
      ["Purpose", view.purpose && folded(h("span"), view.purpose)],
      ["Directory", code(view.dir)],
      ["Template", template && folded(h("code"), template)],
      ["Rule", !view.reason?.includes(view.rule ?? "") && view.rule],
      ["Id", code(approval.id)],
    ]),
    headers.length > 0 && !view.refs && block("Headers", listing(headers.join("\n"))),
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
