// How an action went, in a word.

import { badge } from "./parts.js";

/** @type {Record<string, string>} */
const TONES = {
  ok: "good",
  failed: "warn",
  refused: "bad",
  error: "fault",
  running: "info",
  waiting: "warn",
  interrupted: "fault",
  unfinished: "fault",
};

/** @type {Record<string, string>} */
export const STATES = {
  interrupted: "It started, the broker has lost touch with it, and no end is on record. Look at what it did.",
  unfinished: "Another broker started it. It is still running there, or was interrupted.",
  "not run": "It was answered, and the agent has not come back for it.",
};

/** @param {Summary} record */
export function outcome({ phase, state, outcome: kind = "", failure, exit_code: code, status, tool }) {
  if (state) return badge(state, TONES[state] ?? "");
  if (!kind && failure) return badge("failed", TONES.failed);
  if (!kind) return badge({ start: "started", waiting: "asked" }[phase] ?? "operator", phase === "admin" ? "info" : "");
  if (failure) return badge(failure.replace("outcome_unknown", "interrupted").replace("_", " "), TONES[kind]);
  if (phase === "refused") return badge("refused", TONES[kind]);
  if (tool === "connect") return badge("closed", TONES[kind]);
  return badge(code === undefined ? `HTTP ${status}` : `exit ${code}`, TONES[kind]);
}

/**
 * Names the tool, where the action alone would not tell.
 * @param {Summary} record
 */
export function describe({ phase, tool = "", action }) {
  const plain = ["shell_execute", "http_request", "protected_change"].includes(tool) || action.startsWith(tool);
  return phase === "admin" || plain ? action : `${tool} ${action}`;
}
