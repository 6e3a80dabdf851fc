// The frame around the views: sign-in, the bar and the address.

import { isAdmin, loadOperator, operator, signedIn, signOut } from "./api.js";
import { approvals, approvalsAlone } from "./approvals.js";
import { closeDialogs } from "./dialog.js";
import { fill, h } from "./dom.js";
import { events } from "./events.js";
import { extensions } from "./extensions.js";
import { sentence } from "./format.js";
import { graph } from "./graph.js";
import { messageOf } from "./live.js";
import { overview } from "./overview.js";
import { pairing } from "./pairing.js";
import { icon, logo, notices, notify, refresh } from "./parts.js";
import { followPending, onPending } from "./pending.js";
import { showSignIn } from "./signin.js";
import { terminal } from "./terminal.js";
import { timeline } from "./timeline.js";

const THEME = "wardgate-theme";
const TABS = { overview, console: terminal, approvals, timeline, graph, events, extensions };
const TAB_NAMES = /** @type {(keyof typeof TABS)[]} */ (Object.keys(TABS));

/**
 * Unlike decodeURIComponent, this never throws.
 * @param {string} text
 */
const decode = (text) => new URLSearchParams(`x=${text.replace(/[+&]/g, encodeURIComponent)}`).get("x") ?? "";

/**
 * Reads an address such as /#tab/detail?query.
 * @returns {{name: string, view: View, detail: string, query: URLSearchParams}}
 */
function currentView() {
  const [path, ...search] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(search.join("?"));
  const [first, detail = ""] = path.split("/").map(decode);
  if (location.pathname === "/hitl") return { name: "approvals", view: approvalsAlone, detail: decode(path), query };
  if (!isAdmin()) return { name: "approvals", view: approvals, detail: first === "approvals" ? detail : "", query };
  if (location.pathname === "/pairing") return { name: "pairing", view: pairing, detail: "", query };
  const name = TAB_NAMES.find((tab) => tab === first) ?? "overview";
  return { name, view: TABS[name], detail, query };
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
  h("button", { class: "quiet", title: label, "aria-label": label, "data-repeats": true, onclick }, icon(name));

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
    location.pathname !== "/hitl" && isAdmin() && h("nav", { class: "tabs", "aria-label": "Console" }, tabs),
    h(
      "div",
      "tools",
      link,
      h("span", { class: "note clip operator", title: `Signed in as an ${operator.role}` }, operator.name),
      isAdmin() && h("a", { class: "button", href: "/pairing" }, "Pair"),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      iconButton("leave", "Sign out", leave),
    ),
  );
  document.body.replaceChildren(bar, main, notices);

  let shown = new AbortController();
  const show = () => {
    shown.abort();
    closeDialogs();
    shown = new AbortController();
    const signal = AbortSignal.any([session.signal, shown.signal]);
    const { name, view, detail, query } = currentView();
    tabs.forEach((tab, i) => (tab.ariaCurrent = TAB_NAMES[i] === name ? "page" : null));
    const root = h("div", `view ${name}`);
    const switching = main.querySelector(".switcher :focus");
    main.replaceChildren(root);
    scrollTo(0, 0);
    Promise.resolve(view(root, signal, detail, query)).catch(
      (error) => signal.aborted || notify(messageOf(error), "bad"),
    );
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

/** Shows the console once the broker has said who is signed in. */
function enter() {
  const asking = new AbortController();
  document.body.replaceChildren(notices);
  refresh(asking.signal, 2000, async () => {
    await loadOperator(asking.signal);
    asking.abort();
    showConsole();
  });
}

/** A link may hold a key or a code, which must not stay in the address. */
function credentialsInLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  return { key: link.get("key"), code: link.get("code") };
}

applyTheme();
const given = credentialsInLink();
if (given.key || given.code) history.replaceState(null, "", location.pathname);
if (signedIn() && !given.key && !given.code) enter();
else showSignIn(enter, given);
addEventListener("hashchange", () => Object.values(credentialsInLink()).some(Boolean) && location.reload());
