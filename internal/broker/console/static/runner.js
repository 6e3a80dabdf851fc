// The line that the Console tab runs. It belongs to the page, so it goes on while another tab is shown.

import { act, get, signedIn } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { messageOf } from "./live.js";
import { attempt, badge, button, panel } from "./parts.js";
import { requestCard } from "./request.js";
import { screen } from "./screen.js";
import { folded } from "./text.js";

/** @typedef {{agent: string, conclave: string, cwd: string, command: string}} Line */

export const runPanel = h("div", "run");

/** @type {{line: Line, stop: AbortController} | undefined} */
let running;

addEventListener("beforeunload", (event) => running && signedIn() && event.preventDefault());

/** @param {Line} line */
export async function run(line) {
  if (running) {
    const content = [h("p", {}, "This line has not ended:"), folded(h("pre", "line"), running.line.command)];
    const action = { label: "Stop it, and run the new one", style: "danger" };
    if (!(await dialog("A line is still running", content, action))) return;
    running?.stop.abort();
  }
  const mine = (running = { line, stop: new AbortController() });
  await follow(line, mine.stop);
  if (running === mine) running = undefined;
}

/**
 * @param {Line} line
 * @param {AbortController} stop
 */
async function follow(line, stop) {
  const [state, asking, output] = [h("span", "state"), h("div"), screen()];
  /** @type {ReturnType<typeof requestCard> | undefined} */
  let card;
  let awaited = "";
  const showState = (/** @type {string} */ text) =>
    fill(
      state,
      badge(text, "info"),
      button("Stop", () => stop.abort()),
    );
  const stopAsking = () => {
    awaited = "";
    card?.discard();
  };
  const waiting = (/** @type {string} */ id) => {
    stopAsking();
    awaited = id;
    showState("waiting for approval");
    attempt(async () => {
      const approval = await get(`/approvals/${id}`, stop.signal);
      if (awaited !== id) return;
      card = requestCard(approval);
      asking.append(card.element);
    });
  };
  const approved = () => {
    showState("running");
    stopAsking();
  };
  const title = h("code", "clip", line.command.slice(0, 300));
  runPanel.replaceChildren(asking, panel(title, output.element, state));
  showState("running");
  const note = output.writer("note");
  try {
    const on = { stdout: output.writer(""), stderr: output.writer("stderr"), waiting, approved };
    const result = await act("exec", line, stop.signal, on);
    [...(result.notices ?? []), result.message].forEach((text) => text && note(`wardgate: ${text}\n`));
    fill(state, badge(`exit ${result.exit_code}`, result.exit_code ? "bad" : "good"));
  } catch (error) {
    if (!stop.signal.aborted) note(messageOf(error));
    fill(state, badge(stop.signal.aborted ? "stopped" : "failed", "bad"));
  }
  stopAsking();
}
