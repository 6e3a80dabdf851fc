// The pairing page: one-time codes, and what was paired.

import { call, get } from "./api.js";
import { fill, h } from "./dom.js";
import { moment, timeLeft } from "./format.js";
import {
  attempt,
  badge,
  block,
  button,
  dialog,
  empty,
  field,
  heading,
  input,
  notify,
  pager,
  panel,
  refresh,
  select,
} from "./parts.js";

const PAGE = 20;

/** @type {View} */
export function pairing(root, signal) {
  /**
   * The code on show, with when its name was paired before, if it was.
   * @type {{code: PairingCode, before?: string} | undefined}
   */
  let open;
  /** @type {Paired[]} */
  let all = [];
  let offset = 0;
  const pairedAt = (/** @type {PairingCode} */ code) =>
    all.find((id) => id.kind === code.kind && id.name === code.name)?.created_at;

  const kind = select(
    [
      ["conclave", "Conclave"],
      ["agent", "Agent"],
    ],
    { name: "kind" },
  );
  const name = input({ name: "name", required: true, placeholder: "build-box" });
  const [steps, list] = [h("div", { "aria-live": "polite" }), h("div")];
  const search = input({
    type: "search",
    placeholder: "Find",
    "aria-label": "Find a name",
    hidden: true,
    oninput: () => go(0),
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    attempt(async () => {
      const code = await call("POST", "/pairing", {
        body: { kind: kind.value, name: name.value.trim(), server: location.origin },
      });
      open = { code, before: pairedAt(code) };
      steps.replaceChildren(instructions(code));
    });
  };
  root.append(
    heading("Pairing"),
    h(
      "form",
      { class: "card", onsubmit },
      h(
        "div",
        "stack",
        h("p", {}, "A one-time code gives a new conclave or agent its own key, with no change to the config."),
        h("div", "fields", field("Kind", kind), field("Name", name), h("button", "primary", "Make a code")),
      ),
    ),
    steps,
    panel("Paired", list, search),
  );

  const go = (/** @type {number} */ to) => {
    offset = to;
    reload();
  };
  const reload = refresh(signal, 2000, async () => {
    all = (await get("/pairing", signal)).paired;
    if (all.length > PAGE) search.hidden = false;
    const found = all.filter((id) => id.name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const rows = found.slice(offset, offset + PAGE).map((id) => row(id, reload));
    fill(
      list,
      rows.length ? h("ul", "rows", rows) : empty(all.length ? "Nothing has that name" : "Nothing is paired yet"),
      pager(offset, PAGE, found.length, go),
    );
    if (!open) return;
    const now = pairedAt(open.code);
    if (now && now !== open.before) {
      fill(
        steps,
        h(
          "p",
          "callout good",
          `${open.code.name} is paired.`,
          open.code.kind === "conclave" && [" Start its daemon with ", h("code", {}, "conclave"), "."],
        ),
      );
      open = undefined;
    }
  });
}

/** @param {string} text */
function copyable(text) {
  const line = h("pre", "line", text);
  const copy = async () => {
    getSelection()?.selectAllChildren(line);
    // Browsers offer the clipboard only over TLS and on localhost.
    await navigator.clipboard?.writeText(text);
    notify(navigator.clipboard ? "Copied." : "Selected: copy it with your keyboard or menu.");
  };
  return h(
    "div",
    "copyable",
    line,
    button("Copy", () => attempt(copy)),
  );
}

/** @param {PairingCode} code */
const instructions = (code) =>
  panel(
    `Code for ${code.name}`,
    h(
      "div",
      "stack",
      h("p", "pairing-code", code.code),
      code.replaces &&
        h("p", "callout warn", `${code.name} is paired already, and loses its old key when this code is used.`),
      code.config && block("On the agent's host, put this in /etc/wardgate-cli/config.yaml", copyable(code.config)),
      block(
        code.config ? "Then, in the folder where the agent works, run" : "On the conclave's host, run",
        copyable(code.command),
      ),
      code.curl && block("Or, for an agent that speaks MCP or HTTP, print the key", copyable(code.curl)),
      h(
        "p",
        "note",
        `It works once, until ${moment(code.expires_at)} (${timeLeft(code.expires_at)}). With a private CA, add `,
        h("code", {}, code.config ? "ca_file: FILE" : "--ca-file FILE"),
        ".",
      ),
    ),
  );

/**
 * @param {Paired} id
 * @param {() => void} changed
 */
function row({ kind, name, created_at: created }, changed) {
  const revoke = async () => {
    const warning = h("p", {}, "Its key stops working at once, and what it is running ends.");
    if (!(await dialog(`Revoke ${kind} ${name}?`, warning, { label: "Revoke", style: "danger" }))) return;
    await attempt(() => call("DELETE", `/pairing/${kind}/${encodeURIComponent(name)}`));
    changed();
  };
  return h(
    "li",
    {},
    h("span", "grow", h("strong", "clip", name), h("span", "note", `paired ${moment(created)}`)),
    badge(kind),
    button("Revoke…", revoke),
  );
}
