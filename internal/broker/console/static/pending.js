// The requests that wait, loaded once for the badge, the title and every view.

import { get } from "./api.js";
import { listen } from "./live.js";
import { refresh } from "./parts.js";

const changes = new EventTarget();

/** @type {Approval[] | undefined} */
let waiting;

/**
 * Keeps the list current until signal ends.
 * @param {AbortSignal} signal
 * @param {(live: boolean) => void} onLink
 */
export function followPending(signal, onLink) {
  const reload = refresh(signal, 15_000, async () => {
    const known = new Map(waiting?.map((approval) => [approval.id, approval]));
    const listed = /** @type {Approval[]} */ ((await get("/approvals?brief", signal)).approvals);
    const whole = await Promise.all(listed.map(({ id }) => known.get(id) ?? get(`/approvals/${id}`, signal)));
    waiting = whole.filter(({ status }) => status === "pending");
    changes.dispatchEvent(new Event("change"));
  });
  listen(["approval.change"], signal, (name) => {
    onLink(name !== "closed");
    reload();
  });
}

/**
 * Shows the list now, if it is loaded, and after each change.
 * @param {AbortSignal} signal
 * @param {(waiting: Approval[]) => void} show
 */
export function onPending(signal, show) {
  const tell = () => waiting && show(waiting);
  changes.addEventListener("change", tell, { signal });
  tell();
}
