// The Console tab: try a line as an agent.

import { act, get } from "./api.js";
import { noConclaves } from "./conclaves.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { messageOf } from "./live.js";
import { attempt, badge, button, empty, field, heading, input, panel, refresh, segments, select } from "./parts.js";
import { requestCard, riskBadge } from "./request.js";

const MAX_CHOICES = 200;
/** How many characters of output stay on the page. */
const MAX_OUTPUT = 100_000;
const DRAW_MS = 100;

/** @typedef {{agent: string, conclave: string, cwd: string, command: string}} Line */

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
    now.agents.length > 0,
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
    run.click();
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

  const runner = outputPanel(signal);
  const run = h(
    "button",
    { class: "primary", disabled: !now.console_exec, onclick: () => command.value.trim() && runner.run(line()) },
    "Run",
  );
  const hint = now.console_exec
    ? "Enter runs it through the gate; Shift+Enter adds a line."
    : ["Lines are only checked here. To run them, set ", h("code", {}, "server.console_exec"), "."];
  const verdict = h("div", { class: "verdict", "aria-live": "polite" });
  const form = h(
    "div",
    { class: "card", oninput: () => check() },
    h(
      "div",
      "stack",
      h("div", "fields", field("As agent", agent), field("On conclave", conclave), field("In directory", cwd)),
      field("Command line", command),
    ),
    h("footer", {}, h("span", "note", hint), run),
  );
  root.append(form, panel("Verdict", verdict), runner.element);
  const check = refresh(signal, 10_000, async () => fill(verdict, await verdictOn(line(), signal)));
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
  const { action, message, decision } = await act("check", line, signal);
  return h(
    "div",
    "stack",
    h(
      "p",
      "summary",
      badge(action),
      h("span", "grow", sentence(message ?? "it would run at once.")),
      decision && riskBadge(decision.risk),
    ),
    decision?.segments && segments(decision.segments),
  );
}

/** The end of a command's output, drawn in batches. */
function screen() {
  const element = h("pre", { class: "output", tabindex: 0, role: "log" });
  /** @type {{text: string, style: string}[]} */
  const pieces = [];
  let [size, cut, due] = [0, false, false];
  const draw = () => {
    due = false;
    const following = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
    fill(
      element,
      cut && h("span", "note", "[earlier output is not shown]\n"),
      pieces.map(({ text, style }) => h("span", style, text)),
    );
    if (following) element.scrollTop = element.scrollHeight;
  };
  /** @param {string} style */
  const writer = (style) => (/** @type {string} */ text) => {
    const last = pieces.at(-1);
    if (last?.style === style) last.text += text;
    else pieces.push({ text, style });
    for (size += text.length; size > MAX_OUTPUT; cut = true) {
      const dropped = Math.min(size - MAX_OUTPUT, pieces[0].text.length);
      size -= dropped;
      if (!(pieces[0].text = pieces[0].text.slice(dropped))) pieces.shift();
    }
    if (!due) setTimeout(draw, DRAW_MS);
    due = true;
  };
  return { element, writer };
}

/** @param {AbortSignal} signal */
function outputPanel(signal) {
  const element = h("div", "run");
  let current = new AbortController();

  /** @param {Line} line */
  const run = async (line) => {
    current.abort();
    const mine = (current = new AbortController());
    const [state, asking, output] = [h("span", "state"), h("div"), screen()];
    const showState = (/** @type {string} */ text) =>
      fill(
        state,
        badge(text, "info"),
        button("Stop", () => mine.abort()),
      );
    const waiting = (/** @type {string} */ id) => {
      showState("waiting for approval");
      attempt(async () => asking.append(requestCard(await get(`/approvals/${id}`, signal)).element));
    };
    const approved = () => {
      showState("running");
      asking.remove();
    };
    element.replaceChildren(asking, panel("Output", output.element, state));
    showState("running");
    const note = output.writer("note");
    try {
      const on = { stdout: output.writer(""), stderr: output.writer("stderr"), waiting, approved };
      const result = await act("exec", line, AbortSignal.any([signal, mine.signal]), on);
      [...(result.notices ?? []), result.message].forEach((text) => text && note(`wardgate: ${text}\n`));
      fill(state, badge(`exit ${result.exit_code}`, result.exit_code ? "bad" : "good"));
    } catch (error) {
      if (!mine.signal.aborted) note(messageOf(error));
      fill(state, badge(mine.signal.aborted ? "stopped" : "failed", "bad"));
    }
    asking.remove();
  };
  return { element, run };
}
