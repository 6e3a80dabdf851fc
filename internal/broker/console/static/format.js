// Numbers and times, in words.

/** @param {number} n */
export const count = (n) => n.toLocaleString();

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ns */
export function latency(ns) {
  const ms = ns / 1e6;
  if (ms >= 60_000) return span(ms);
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms > 0 && ms < 10 ? 1 : 0)} ms`;
}

/** @param {number} ms */
export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** How far the broker's clock is ahead of the browser's. */
let ahead = 0;

/** @param {string} time */
export const setBrokerTime = (time) => (ahead = Date.parse(time) - Date.now());

export const brokerNow = () => Date.now() + ahead;

/** @param {string} time */
export const timeLeft = (time) => span(Date.parse(time) - brokerNow());

/** @param {number} n */
export function bytes(n) {
  if (n < 1024) return plural(n, "byte");
  return n < 2 ** 20 ? `${(n / 1024).toFixed(1)} KiB` : `${(n / 2 ** 20).toFixed(1)} MiB`;
}

/**
 * Names whoever answered a request.
 * @param {string} approver as the log has it
 */
export const person = (approver) => (approver === "human" ? "admin" : approver.replace(/^human:/, ""));

/**
 * Gives the time of day, with the date unless that is today.
 * @param {string} time
 */
export function moment(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString([], { hourCycle: "h23" });
  return date.toLocaleString([], {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

/**
 * Drops "conclave:" or "endpoint:".
 * @param {string} scope
 */
export const place = (scope) => scope.slice(scope.indexOf(":") + 1);

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
