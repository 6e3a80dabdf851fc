// An agent's jobs, with their output and Stop.

import { call, get } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { badge, button, empty, panel, refresh } from "./parts.js";
import { folded, listing } from "./text.js";

const ENDED_SHOWN = 5;

/** @param {Job} job */
async function showOutput({ id, line }) {
  const open = new AbortController();
  const output = h("div", "from-end");
  refresh(open.signal, 1000, async () => {
    fill(output, listing((await get(`/jobs/${id}/output`, open.signal)).output || "It has written nothing."));
  });
  await dialog("The end of the job's output", [folded(h("pre", "line"), line), output]);
  open.abort();
}

/** @param {Job} job */
function stateOf({ state, exit_code: code }) {
  if (state === "exited") return badge(`exit ${code}`, code ? "warn" : "good");
  return badge(state, state === "running" ? "info" : "");
}

/**
 * @param {string} agent
 * @param {AbortSignal} signal
 */
export function jobList(agent, signal) {
  const list = h("div", "jobs");
  /** @param {Job} job */
  const row = (job) => {
    const run = () => call("POST", `/jobs/${job.id}/kill`).then(reload);
    const stop = () =>
      dialog("Stop this job?", folded(h("pre", "line"), job.line), { label: "Stop", style: "danger", run });
    const about = [
      job.conclave,
      moment(job.started_at),
      ...(job.ports ?? []).map((port) => `port ${port}`),
      job.message,
    ];
    return h(
      "li",
      { "data-id": job.id },
      h(
        "span",
        "grow",
        h("code", "clip", job.line.slice(0, 300)),
        h("span", "note", about.filter(Boolean).join(" · ")),
      ),
      stateOf(job),
      h(
        "div",
        "actions",
        button("Output", () => showOutput(job), "show-output"),
        job.state === "running" && button("Stop…", stop, "deny"),
      ),
    );
  };
  const reload = refresh(signal, 3000, async () => {
    const jobs = /** @type {Job[]} */ ((await get("/jobs", signal, { agent })).jobs ?? []);
    jobs.sort((a, b) => Date.parse(b.started_at) - Date.parse(a.started_at));
    const ended = jobs.filter(({ state }) => state !== "running").slice(0, ENDED_SHOWN);
    const rows = [...jobs.filter(({ state }) => state === "running"), ...ended].map(row);
    fill(list, rows.length ? h("ul", "rows", rows) : empty("No jobs"));
  });
  return panel("Jobs", list);
}
