// Calls to the admin API. The token in localStorage is half of a session; the cookie is the other.

import { setBrokerTime } from "./format.js";

const TOKEN = "wardgate-token";
const MAX_LOAD_MS = 30_000;
const MAX_SIGN_OUT_MS = 3000;

export const signedIn = () => localStorage.getItem(TOKEN) !== null;

/** Who is signed in, once loadOperator has told. */
export const operator = { name: "", role: "" };

export const isAdmin = () => operator.role === "admin";

/** @param {AbortSignal} signal */
export async function loadOperator(signal) {
  const { name, role, now } = await get("/session", signal);
  Object.assign(operator, { name, role });
  setBrokerTime(now);
}

/**
 * @typedef {object} Options
 * @property {unknown} [body]
 * @property {Record<string, string | number | undefined>} [query] empty values are left out
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeout] in milliseconds
 */

/**
 * Throws the broker's own words unless it answers with success.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
export async function send(method, path, { body, query = {}, headers, signal, timeout } = {}) {
  const url = new URL("/ui/api" + path, location.origin);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
  const token = localStorage.getItem(TOKEN);
  const signals = [signal, timeout ? AbortSignal.timeout(timeout) : undefined];
  const response = await reach(url, {
    method,
    signal: AbortSignal.any(signals.filter((each) => each !== undefined)),
    body: JSON.stringify(body),
    headers: { ...headers, "Wardgate-Token": token ?? "" },
  });
  if (response.status === 401 && token) forget(token);
  return checked(response);
}

/** @type {typeof fetch} */
const reach = (url, request) =>
  fetch(url, request).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? "The broker does not answer." : "The broker cannot be reached.");
  });

/** @param {Response} response */
async function checked(response) {
  if (response.ok) return response;
  const ours = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(ours ? (await response.text()).trim() : `The broker's address answered ${response.status}.`);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export const call = async (method, path, options) => (await send(method, path, options)).json();

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Options["query"]} [query]
 */
export const get = (path, signal, query) => call("GET", path, { signal, query, timeout: MAX_LOAD_MS });

/** @param {string} key */
export async function signIn(key) {
  localStorage.removeItem(TOKEN);
  localStorage.setItem(TOKEN, (await call("POST", "/session", { body: { key } })).token);
}

/**
 * Trades an operator's pairing code for a key.
 * @param {string} code
 * @returns {Promise<{name: string, key: string}>}
 */
export async function redeem(code) {
  const body = JSON.stringify({ code, kind: "operator" });
  return (await checked(await reach("/pairing/redeem", { method: "POST", body }))).json();
}

/** This works even with the broker away, since the cookie is no use without the token. */
export function signOut() {
  const ended = send("DELETE", "/session", { timeout: MAX_SIGN_OUT_MS });
  localStorage.removeItem(TOKEN);
  document.body.replaceChildren();
  return ended.then(startAnew, startAnew);
}

/**
 * Returns to the sign-in form, unless another window has signed in anew.
 * @param {string | null} token
 */
function forget(token) {
  if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
  startAnew();
}

function startAnew() {
  document.body.replaceChildren(); // the load may take long, or fail
  location.reload();
}

// Another tab has signed out or in, or this page comes back from the browser's history after that.
addEventListener("storage", ({ key }) => (key === TOKEN || key === null) && operator.name && startAnew());
addEventListener("pageshow", ({ persisted }) => persisted && startAnew());

/**
 * Takes an action through the gate as an agent. The answer is a run of frames: see internal/api/frame.go.
 * @param {"check" | "exec"} kind
 * @param {{agent: string, conclave: string, command?: string, cwd?: string}} body
 * @param {AbortSignal | undefined} signal
 * @param {Partial<Record<"stdout" | "stderr" | "waiting" | "approved", (text: string) => void>>} on
 * @returns {Promise<Result>}
 */
export async function act(kind, body, signal, on = {}) {
  const response = await send("POST", `/console/${kind}`, { body, signal, headers: { "Wardgate-Stream": "1" } });
  const [stdout, stderr, json] = [new TextDecoder(), new TextDecoder(), new TextDecoder()];
  for await (const { type, payload } of frames(response)) {
    if (type === "o") on.stdout?.(stdout.decode(payload, { stream: true }));
    if (type === "e") on.stderr?.(stderr.decode(payload, { stream: true }));
    if (type === "w") on.waiting?.(JSON.parse(json.decode(payload)).id);
    if (type === "a") on.approved?.("");
    if (type === "r") return JSON.parse(json.decode(payload));
  }
  throw new Error("The connection broke, so the outcome is unknown.");
}

/** @param {Response} response */
async function* frames(response) {
  const HEADER = 5;
  let held = new Uint8Array();
  for await (const chunk of chunks(response)) {
    const joined = new Uint8Array(held.length + chunk.length);
    joined.set(held);
    joined.set(chunk, held.length);
    held = joined;
    while (held.length >= HEADER) {
      const end = HEADER + new DataView(held.buffer, held.byteOffset).getUint32(1);
      if (held.length < end) break;
      yield { type: String.fromCharCode(held[0]), payload: held.subarray(HEADER, end) };
      held = held.subarray(end);
    }
  }
}

/** @param {Response} response */
export async function* chunks(response) {
  const reader = response.body?.getReader();
  for (let next; (next = await reader?.read()) && !next.done;) yield next.value;
}
