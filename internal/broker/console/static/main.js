// The frame around the views: sign-in, the bar and the address.

import { signedIn, signIn, signOut } from "./api.js";
import { approvals, approvalsAlone } from "./approvals.js";
import { fill, h } from "./dom.js";
import { events } from "./events.js";
import { extensions } from "./extensions.js";
import { sentence } from "./format.js";
import { graph } from "./graph.js";
import { messageOf } from "./live.js";
import { overview } from "./overview.js";
import { pairing } from "./pairing.js";
import { field, icon, input, notices, notify } from "./parts.js";
import { followPending, onPending } from "./pending.js";
import { terminal } from "./terminal.js";

const THEME = "wardgate-theme";
const TABS = { overview, console: terminal, approvals, graph, events, extensions };
const TAB_NAMES = /** @type {(keyof typeof TABS)[]} */ (Object.keys(TABS));

const logo = () => h("img", { src: "/ui/static/icon.svg", alt: "", width: 28, height: 28 });

/** @returns {{name: string, view: View, detail: string}} */
function currentView() {
  const hash = new URLSearchParams(`hash=${location.hash.slice(1)}`).get("hash") ?? ""; // decodes, and never throws
  if (location.pathname === "/hitl") return { name: "approvals", view: approvalsAlone, detail: hash };
  if (location.pathname === "/pairing") return { name: "pairing", view: pairing, detail: "" };
  const [first, detail = ""] = hash.split("/");
  const name = TAB_NAMES.find((tab) => tab === first) ?? "overview";
  return { name, view: TABS[name], detail };
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  // Going back to the system's theme follows the system again.
  if ((localStorage.getItem(THEME) ?? system) !== system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/**
 * @param {"theme" | "leave"} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
const iconButton = (name, label, onclick) =>
  h("button", { class: "quiet", title: label, "aria-label": label, onclick }, icon(name));

function showConsole() {
  const session = new AbortController();
  const leave = () => {
    session.abort();
    signOut();
  };
  const [waiting, link, main] = [h("span", "count"), h("span", { class: "link", role: "status" }), h("main")];
  const tabs = TAB_NAMES.map((name) =>
    h("a", { href: `/#${name}` }, icon(name), sentence(name), name === "approvals" && waiting),
  );
  const bar = h(
    "header",
    "bar",
    h("a", { class: "brand", href: "/" }, logo(), "Wardgate"),
    location.pathname !== "/hitl" && h("nav", { class: "tabs", "aria-label": "Console" }, tabs),
    h(
      "div",
      "tools",
      link,
      h("a", { class: "button", href: "/pairing" }, "Pair"),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      iconButton("leave", "Sign out", leave),
    ),
  );
  document.body.replaceChildren(bar, main, notices);

  let shown = new AbortController();
  const show = () => {
    shown.abort();
    shown = new AbortController();
    const signal = AbortSignal.any([session.signal, shown.signal]);
    const { name, view, detail } = currentView();
    tabs.forEach((tab, i) => (tab.ariaCurrent = TAB_NAMES[i] === name ? "page" : null));
    const root = h("div", `view ${name}`);
    const switching = main.querySelector(".switcher :focus");
    main.replaceChildren(root);
    scrollTo(0, 0);
    Promise.resolve(view(root, signal, detail)).catch((error) => signal.aborted || notify(messageOf(error), "bad"));
    if (switching) /** @type {HTMLElement | null} */ (root.querySelector(".switcher [aria-current]"))?.focus();
    onPending(signal, ({ length }) => {
      fill(waiting, length > 0 && length);
      document.title = `${length ? `(${length}) ` : ""}${sentence(name)} · Wardgate`;
    });
  };
  followPending(session.signal, (live) => fill(link, h("span", live ? "dot on" : "dot"), live ? "Live" : "Offline"));
  addEventListener("hashchange", show);
  show();
}

/** @param {string} [given] a key to try at once */
function showSignIn(given) {
  const key = input({ type: "password", name: "key", autocomplete: "current-password", required: true });
  const problem = h("p", { class: "problem", role: "alert" });
  const enter = (/** @type {string} */ text) =>
    signIn(text).then(showConsole, (error) => fill(problem, sentence(messageOf(error).replace("unauthorized: ", ""))));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    enter(key.value);
  };
  const form = h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", "brand", logo(), "Wardgate"),
    h("input", { autocomplete: "username", value: "admin", hidden: true }), // for password managers
    field("Admin key", key),
    h("button", "primary", "Sign in"),
    problem,
    h(
      "p",
      "note",
      "It is in the variable that ",
      h("code", {}, "server.admin_key_env"),
      " names. With none set, the broker prints one when it starts.",
    ),
  );
  document.body.replaceChildren(h("main", {}, form));
  key.focus();
  if (given) enter(given);
}

applyTheme();
const keyInLink = new URLSearchParams(location.hash.slice(1)).get("key");
if (keyInLink) {
  history.replaceState(null, "", location.pathname);
  showSignIn(keyInLink);
} else if (signedIn()) showConsole();
else showSignIn();
