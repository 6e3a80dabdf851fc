// The sign-in form, which takes a key or an operator's pairing code.

import { redeem, signIn } from "./api.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { messageOf } from "./live.js";
import { button, copyable, field, input, logo, notices } from "./parts.js";

const CODE = /^([a-z2-7]{4}[- ]?){4}$/i;

/**
 * @param {() => void} done
 * @param {{key: string | null, code: string | null}} given a key is tried at once; a code works once, so it waits
 */
export function showSignIn(done, given) {
  const key = input({ type: "password", name: "key", autocomplete: "current-password", required: true });
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = h("button", "primary", given.code ? "Use this code" : "Sign in");
  const brand = h("h1", "brand", logo(), "Wardgate");

  /** @param {{name: string, key: string}} paired */
  const showKey = (paired) =>
    form.replaceWith(
      h(
        "div",
        "card sign-in",
        brand,
        h("p", {}, `You are paired as ${paired.name}. This key is shown only now. Keep it, to sign in again.`),
        copyable(paired.key),
        button("Continue", done, "primary"),
      ),
    );
  /** @param {string} text */
  const useCode = async (text) => {
    const paired = await redeem(text).catch((error) => signIn(text).then(done, () => Promise.reject(error)));
    if (!paired) return; // it was a key that looks like a code
    try {
      await signIn(paired.key);
    } finally {
      showKey(paired);
    }
  };
  /** @param {string} text */
  const enter = async (text) => {
    submit.disabled = true;
    await (CODE.test(text.trim()) ? useCode(text) : signIn(text).then(done)).catch((error) =>
      fill(problem, sentence(messageOf(error).replace("unauthorized: ", ""))),
    );
    submit.disabled = false;
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    enter(key.value);
  };
  const form = h(
    "form",
    { class: "card sign-in", onsubmit },
    brand,
    h("input", { autocomplete: "username", value: "admin", hidden: true }), // for password managers
    field("Admin key, or your own key or code", key),
    submit,
    problem,
    h(
      "p",
      "note",
      "The admin key is in the variable that ",
      h("code", {}, "server.admin_key_env"),
      " names. With none set, the broker prints one when it starts.",
    ),
  );
  document.body.replaceChildren(h("main", {}, form), notices);
  key.value = given.code ?? "";
  key.focus();
  if (given.key) enter(given.key);
}
