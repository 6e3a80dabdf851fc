// What keeps a view current: the event stream, and loads that repeat.

import { chunks, send } from "./api.js";

const RETRY_MS = 2000;
/** The broker pings more often than this, so a stream that is silent for longer has been cut. */
const MAX_SILENCE_MS = 20_000;
const MIN_GAP_MS = 250;
const MAX_REST_MS = 30_000;
/** A slow load rests this many times as long as it took, so an open page never keeps the broker busy. */
const REST = 8;

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Passes on the named events until signal ends, with "open" and "closed" as the stream comes and
 * goes. A hidden page gives its stream up, since a browser has few connections for each host.
 * A stream that comes back first catches up on the actions that it missed.
 * @param {string[]} names
 * @param {AbortSignal} signal
 * @param {(name: string, data: any) => void} handle
 */
export async function listen(names, signal, handle) {
  const place = { id: "" };
  while (!signal.aborted) {
    const shown = new AbortController();
    const changed = new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { signal: shown.signal });
    }).then(() => shown.abort());
    if (!document.hidden) {
      await read(names, AbortSignal.any([signal, shown.signal]), handle, place).catch(() => {}); // "closed" tells of it
      if (!signal.aborted) handle("closed", null);
    }
    await Promise.race([changed, sleep(RETRY_MS)]);
    shown.abort();
  }
}

/**
 * EventSource cannot send the session's token, so this reads the stream itself.
 * @param {string[]} names
 * @param {AbortSignal} signal
 * @param {(name: string, data: any) => void} handle
 * @param {{id: string}} place the last record that the reader has seen
 */
async function read(names, signal, handle, place) {
  const silent = new AbortController();
  const watch = () => setTimeout(() => silent.abort(), MAX_SILENCE_MS);
  let timer = watch();
  const response = await send("GET", "/events", {
    query: { only: names.join() },
    headers: { "Last-Event-ID": place.id },
    signal: AbortSignal.any([signal, silent.signal]),
  });
  place.id = response.headers.get("Wardgate-Last-Event-Id") ?? "";
  handle("open", null);
  const decoder = new TextDecoder();
  let held = "";
  for await (const chunk of chunks(response)) {
    clearTimeout(timer);
    timer = watch();
    const events = (held + decoder.decode(chunk, { stream: true })).split("\n\n");
    held = events.pop() ?? "";
    for (const event of events) {
      const [, name, id, data] = /^event: (\S+)(?:\nid: (\d+))?\ndata: (.*)$/s.exec(event) ?? [];
      place.id = id ?? place.id;
      if (name) handle(name, JSON.parse(data));
    }
  }
}

/**
 * Runs load now and then again every ms, one run at a time, until signal ends.
 * @param {AbortSignal} signal
 * @param {number} ms
 * @param {() => Promise<void>} load
 * @param {(problem: string) => void} report is told how each run went: "" if well
 * @returns {() => void} asks for a run sooner
 */
export function repeat(signal, ms, load, report) {
  let wake = () => {};
  (async () => {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (wake = () => resolve(null)));
      const began = performance.now();
      const problem = await load().then(() => "", messageOf);
      if (!signal.aborted) report(problem);
      const rest = Math.max(ms, REST * (performance.now() - began), document.hidden ? MAX_REST_MS : 0);
      await sleep(MIN_GAP_MS);
      await Promise.race([woken, sleep(Math.min(rest, MAX_REST_MS))]);
    }
  })();
  document.addEventListener("visibilitychange", () => wake(), { signal });
  return () => wake();
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
