// Dialogs.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { messageOf } from "./live.js";
import { button, notify } from "./parts.js";
import { moved } from "./taps.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} style
 * @property {() => Promise<unknown>} [run] the dialog stays, with all that was typed, until this succeeds
 */

/**
 * Opens a dialog, and tells whether its action was carried out.
 * @param {string} title
 * @param {Child} content
 * @param {Action} [action]
 * @returns {Promise<boolean>}
 */
export function dialog(title, content, action) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = h("button", action?.style ?? "", action?.label);
  // The close event comes a moment after the dialog has gone, and a tap could fall between the two.
  const close = (/** @type {string} */ value) => {
    box.close(value);
    moved();
  };
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    fill(confirm, "Sending…");
    try {
      await action?.run?.();
      close("yes");
    } catch (error) {
      if (box.open) fill(problem, sentence(messageOf(error)));
      else notify(messageOf(error), "bad");
    }
    confirm.disabled = false;
    fill(confirm, action?.label);
  };
  const cancel = button(action ? "Cancel" : "Close", () => close(""));
  /** @type {HTMLDialogElement} */
  const box = h(
    "dialog",
    { "aria-label": title },
    h("form", { onsubmit }, h("h2", {}, title), content, h("footer", {}, problem, cancel, action && confirm)),
  );
  document.body.appendChild(box).showModal();
  box.scrollTop = 0;
  return new Promise((resolve) => {
    box.addEventListener("close", () => {
      moved();
      box.remove();
      resolve(box.returnValue === "yes");
    });
  });
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((box) => box.close());
