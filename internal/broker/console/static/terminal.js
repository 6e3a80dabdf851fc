// The Console tab: try a line as an agent.

import { act, get } from "./api.js";
import { noConclaves } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { messageOf } from "./live.js";
import { badge, empty, field, heading, input, panel, refresh, select } from "./parts.js";
import { riskBadge } from "./request.js";
import { run, runPanel } from "./runner.js";
import { segments } from "./text.js";

const MAX_CHOICES = 200;

/** @typedef {import("./runner.js").Line} Line */

/**
 * What the form held when the tab was left.
 * @type {Line | undefined}
 */
let typed;

/**
 * Offers the names, or takes any if they are not all known.
 * @param {string} name
 * @param {string[]} names
 * @param {boolean} complete
 */
const chooser = (name, names, complete) =>
  complete
    ? select(
        names.map((each) => [each, each]),
        { name },
      )
    : input({ name, value: names[0] });

/** @type {(...args: Parameters<View>) => Promise<void>} */
export async function terminal(root, signal) {
  root.append(heading("Console"));
  const [now, page] = /** @type {[Overview, ConclavePage]} */ (
    await Promise.all([get("/overview", signal), get("/conclaves", signal, { limit: MAX_CHOICES })])
  );
  if (!page.total) return root.append(h("div", "card", noConclaves()));

  const agent = chooser(
    "agent",
    now.agents.map(({ id }) => id),
    now.agents.length > 0 && !now.tokens,
  );
  const conclave = chooser(
    "conclave",
    page.conclaves.map(({ name }) => name),
    page.total <= MAX_CHOICES,
  );
  conclave.value = page.conclaves.find(({ daemons }) => daemons)?.name ?? conclave.value;
  const cwd = input({ name: "cwd", placeholder: "The workspace" });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) start.click();
  };
  const command = h("textarea", {
    name: "command",
    rows: 2,
    placeholder: "git status && ls | head",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    onkeydown,
  });
  const line = () => ({ agent: agent.value, conclave: conclave.value, cwd: cwd.value, command: command.value });

  if (typed) [agent.value, conclave.value, cwd.value, command.value] = Object.values(typed);
  signal.addEventListener("abort", () => (typed = line()));

  const start = h(
    "button",
    { class: "primary", disabled: !now.console_exec, onclick: () => command.value.trim() && run(line()) },
    "Run",
  );
  const hint = now.console_exec
    ? "Enter runs it through the gate; Shift+Enter adds a line."
    : ["Lines are only checked here. To run them, set ", h("code", {}, "server.console_exec"), "."];
  const verdict = h("div", { class: "verdict", "aria-live": "polite" });
  const oninput = () => {
    fill(verdict, empty("Checking…"));
    check();
  };
  const form = h(
    "div",
    { class: "card", oninput },
    h(
      "div",
      "stack",
      h("div", "fields", field("As agent", agent), field("On conclave", conclave), field("In directory", cwd)),
      field("Command line", command),
    ),
    h("footer", {}, h("span", "note", hint), start),
  );
  root.append(form, panel("Verdict", verdict), runPanel);
  const check = refresh(signal, 3000, async () => {
    const asked = JSON.stringify(line());
    const answer = await verdictOn(line(), signal).catch((error) => empty("No verdict", sentence(messageOf(error))));
    if (asked === JSON.stringify(line())) fill(verdict, answer);
  });
}

/**
 * @param {Line} line
 * @param {AbortSignal} signal
 */
async function verdictOn(line, signal) {
  if (!line.command.trim())
    return empty(
      "Type a line",
      "Each of its segments gets a verdict as you type. Nothing runs and nothing is recorded.",
    );
  const { action, message, decision, notices: obstacles } = await act("check", line, signal);
  return h(
    "div",
    "stack",
    h(
      "p",
      "summary",
      obstacles ? badge("not now", "bad") : badge(action),
      h("span", "grow", sentence(obstacles?.join("; ") ?? message ?? "it would run at once.")),
      decision && riskBadge(decision.risk),
    ),
    decision?.segments && segments(decision.segments),
  );
}
