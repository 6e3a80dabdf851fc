// The pairing page: one-time codes, and what was paired.

import { call, get } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { moment, sentence, timeLeft } from "./format.js";
import { messageOf } from "./live.js";
import {
  attempt,
  badge,
  block,
  button,
  copyable,
  empty,
  field,
  heading,
  input,
  pager,
  panel,
  refresh,
  select,
} from "./parts.js";

const PAGE = 20;

/** @typedef {{kind: string, name: string}} Named */

/** @param {Named} id */
const pathOf = ({ kind, name }) => `/pairing/${kind}/${encodeURIComponent(name)}`;

/**
 * @template {Named} T
 * @param {T[]} all
 * @param {Named} id
 */
const find = (all, id) => all.find(({ kind, name }) => kind === id.kind && name === id.name);

/** @param {(request: object) => Promise<void>} make */
function codeForm(make) {
  const kind = select(
    [
      ["conclave", "Conclave"],
      ["agent", "Agent"],
      ["approver", "Approver"],
      ["admin", "Admin"],
    ],
    { name: "kind" },
  );
  const name = input({ name: "name", required: true });
  const caFile = input({ name: "ca_file", placeholder: "Only with a private CA" });
  const submit = h("button", "primary", "Make a code");
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const role = kind.value === "approver" || kind.value === "admin" ? kind.value : undefined;
    submit.disabled = true;
    await make({
      kind: role ? "operator" : kind.value,
      role,
      name: name.value.trim(),
      server: location.origin,
      ca_file: caFile.value.trim(),
    });
    submit.disabled = false;
  };
  const fields = [field("Kind", kind), field("Name", name)];
  if (location.protocol === "https:") fields.push(field("CA file on its host", caFile));
  const about =
    "A one-time code gives a conclave, an agent or a person a key of their own. An approver only answers requests.";
  return h(
    "form",
    { class: "card", onsubmit },
    h("div", "stack", h("p", {}, about), h("div", "fields", fields, submit)),
  );
}

/** @type {View} */
export function pairing(root, signal) {
  /**
   * The code on show, with when its name was paired before, if it was.
   * @type {{code: PairingCode, before?: string, used?: boolean} | undefined}
   */
  let shown;
  /** @type {Paired[]} */
  let all = [];
  let offset = 0;
  const [steps, open, list] = [h("div", { "aria-live": "polite" }), h("div"), h("div")];
  const go = (/** @type {number} */ to) => {
    offset = to;
    reload();
  };
  const search = input({ type: "search", placeholder: "Find", "aria-label": "Find a name", oninput: () => go(0) });
  const form = codeForm(async (body) => {
    shown = undefined;
    steps.replaceChildren();
    try {
      const code = await call("POST", "/pairing", { body });
      shown = { code, before: find(all, code)?.created_at };
      steps.replaceChildren(instructions(code));
    } catch (error) {
      fill(steps, h("p", "callout bad", sentence(messageOf(error))));
    }
    reload();
  });
  form.addEventListener("input", () => steps.querySelector(":scope > .callout")?.remove());
  root.append(heading("Pairing"), form, steps, open, panel("Paired", list, search));

  /** @param {Invitation[]} codes */
  const follow = (codes) => {
    if (!shown) return;
    const { code, before, used } = shown;
    const paired = find(all, code)?.created_at;
    if (paired && paired !== before) {
      const next = code.kind === "conclave" && [" Its daemon starts with ", h("code", {}, "conclave"), "."];
      if (!used) fill(steps, h("p", "callout good", `${code.name} is paired.`, next));
      shown.used = true;
    } else if (Math.abs(Date.parse(find(codes, code)?.expires_at ?? "") - Date.parse(code.expires_at)) <= 1) return;
    else {
      fill(steps, !used && h("p", "callout warn", `The code for ${code.name} no longer works.`));
      shown = undefined;
    }
  };
  const reload = refresh(signal, 2000, async () => {
    const before = shown;
    const { paired, codes } = /** @type {{paired: Paired[], codes: Invitation[]}} */ (await get("/pairing", signal));
    all = paired;
    if (shown === before) follow(codes); // else the list is older than the code
    search.hidden = all.length <= PAGE && !search.value;
    const found = all.filter((id) => id.name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const rows = found.slice(offset, offset + PAGE).map((id) => pairedRow(id, reload));
    fill(
      list,
      rows.length ? h("ul", "rows", rows) : empty(all.length ? "Nothing has that name" : "Nothing is paired yet"),
      pager(offset, PAGE, found.length, go),
    );
    const unused = codes.map((code) => codeRow(code, reload));
    fill(open, unused.length > 0 && panel("Open codes", h("ul", "rows codes", unused)));
  });
}

/** @param {PairingCode} code */
function instructions(code) {
  /** @type {Record<string, string>} */
  const where = {
    conclave: "On the conclave's host, run",
    agent: "Then, in the folder where the agent works, run",
    operator: "Or, for the wardgate commands, they run",
  };
  const content = h(
    "div",
    "stack",
    h("p", "pairing-code", code.code),
    code.replaces &&
      h("p", "callout warn", `${code.name} is paired already, and loses its old key when this code is used.`),
    code.ca_file &&
      h("p", {}, "First put the certificate of the broker's CA in ", h("code", {}, code.ca_file), " there."),
    code.link && block("For the console, they open", copyable(code.link)),
    code.config && block(`On the agent's host, put this in ${code.config_path}`, copyable(code.config)),
    block(where[code.kind], copyable(code.command)),
    code.curl && block("Or, for an agent that speaks MCP or HTTP, print the key", copyable(code.curl)),
    h(
      "p",
      "note",
      `It works once, until ${moment(code.expires_at)}.`,
      location.protocol === "https:" &&
        !code.ca_file && [" With a private CA, name its file above, which adds ", h("code", {}, "--ca-file"), "."],
    ),
  );
  return panel(`Code for ${code.name}`, content);
}

/**
 * @param {Invitation} code
 * @param {() => void} changed
 */
function codeRow(code, changed) {
  const cancel = () => attempt(() => call("DELETE", `${pathOf(code)}/code`)).then(changed);
  const left = h("span", "note", `${timeLeft(code.expires_at)} left`);
  const about = h("span", "grow", h("strong", "clip", code.name), left);
  return h("li", {}, about, badge(code.role ?? code.kind), button("Cancel", cancel));
}

/**
 * @param {Paired} id
 * @param {() => void} changed
 */
function pairedRow(id, changed) {
  const effect = id.kind === "operator" ? "they are signed out" : "what it is running ends";
  const warning = h("p", {}, `The key stops working at once, and ${effect}.`);
  const run = () => call("DELETE", pathOf(id)).then(changed);
  const revoke = () => dialog(`Revoke ${id.kind} ${id.name}?`, warning, { label: "Revoke", style: "danger", run });
  const about = h("span", "grow", h("strong", "clip", id.name), h("span", "note", `paired ${moment(id.created_at)}`));
  return h("li", {}, about, badge(id.role ?? id.kind), button("Revoke…", revoke));
}
