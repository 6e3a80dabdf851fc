// The files that an action changed: their diff, and taking them back.

import { call, get } from "./api.js";
import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { attempt, badge, button, notify } from "./parts.js";
import { code, diff, listing } from "./text.js";

const FILES_SHOWN = 5;

/** @type {Record<string, string>} */
const TONES = { added: "good", deleted: "bad" };

/** @typedef {{id?: string, changed?: string[], changed_more?: number}} Change */

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function showDiff(path, signal) {
  const found = /** @type {Changes} */ (await get(`${path}/changes`, signal, { diff: "true" }));
  const rows = found.changes.map((file) => h("li", {}, badge(file.kind, TONES[file.kind] ?? "warn"), code(file.path)));
  await dialog(`Changes to ${plural(rows.length, "file")}`, [
    h("ul", "segments files", rows),
    found.diff && diff(found.diff),
    found.partial && h("p", "callout warn", "Only the start is shown."),
  ]);
}

/**
 * @param {string} path
 * @param {Child} subject
 * @param {boolean} since
 * @param {() => void} changed
 */
function undo(path, subject, since, changed) {
  const effect = since
    ? "This takes back these changes and all later ones on that conclave."
    : "This takes back these changes alone.";
  const run = async () => {
    const result = await call("POST", `${path}/undo`, { query: { since: since ? "true" : "" } }).finally(changed);
    notify(
      [`Took back the changes to ${plural(result.changed?.length ?? 0, "file")}.`, ...(result.notices ?? [])].join(" "),
    );
  };
  const content = [subject, h("p", {}, effect, " It overwrites nothing newer, and can itself be undone.")];
  return dialog(since ? "Undo back to here?" : "Undo this?", content, { label: "Undo", style: "danger", run });
}

/**
 * @param {Change} change
 * @param {string} line what made it
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
export function changedFiles({ id = "", changed: files = [], changed_more: unlisted = 0 }, line, signal, changed) {
  if (!files.length) return null;
  const path = `/actions/${encodeURIComponent(id)}`;
  const own = files.filter((file) => !/(^|\/)\.git\//.test(file));
  const inGit = files.length - own.length;
  const more = Math.max(0, own.length - FILES_SHOWN) + unlisted;
  const subject = () => [
    h("code", "clip", line),
    listing(files.join("\n") + (unlisted ? `\nand ${count(unlisted)} more` : "")),
  ];
  const chips = own.slice(0, FILES_SHOWN).map((file) => h("li", {}, code(file)));
  if (inGit) chips.push(h("li", "note", `${count(inGit)} in .git`));
  return h(
    "div",
    { class: "changes", "data-id": id },
    h("ul", "chips", chips, more > 0 && h("li", "note", `and ${count(more)} more`)),
    h(
      "div",
      "actions",
      button("Diff", () => attempt(() => showDiff(path, signal)), "diff"),
      button("Undo…", () => undo(path, subject(), false, changed), "undo"),
      button("Back to here…", () => undo(path, subject(), true, changed), "undo-since"),
    ),
  );
}
