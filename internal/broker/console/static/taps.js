// What keeps a tap from reaching a control that it was not meant for.

/** A second tap within this time and distance repeats the first. */
const REPEAT_MS = 500;
const REPEAT_PX = 40;
/** Answers stay disabled for this long after they appear or move: a finger may have been on its way. */
const ARMING_MS = 600;
/** Those that come to lie under the last tap stay so until that spot has been left alone for this long. */
const UNDER_FINGER_MS = 2500;
/** A timer and an event's time may disagree by this much. */
const TIMER_SLACK_MS = 20;

/** @type {{time: number, x: number, y: number, control?: Element | null}} */
let last = { time: -Infinity, x: NaN, y: NaN };

/** @type {Map<HTMLFieldSetElement, {timer: number, until: number, uncovered: boolean}>} */
const guarded = new Map();

/**
 * @param {Element} element
 * @param {{x: number, y: number}} point
 */
function liesUnder(element, { x, y }) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return x > left - REPEAT_PX && x < right + REPEAT_PX && y > top - REPEAT_PX / 2 && y < bottom + REPEAT_PX / 2;
}

/**
 * @param {HTMLFieldSetElement} answers
 * @param {number} ms
 */
function disableFor(answers, ms) {
  const before = guarded.get(answers);
  const until = performance.now() + ms;
  if (before && before.until > until) return;
  clearTimeout(before?.timer);
  answers.disabled = true;
  const timer = setTimeout(() => (answers.disabled = false), ms);
  guarded.set(answers, { timer, until, uncovered: ms === UNDER_FINGER_MS });
}

/**
 * Guards a set of answers until it is released.
 * @param {HTMLFieldSetElement} answers
 */
export const guard = (answers) => disableFor(answers, ARMING_MS);

/**
 * Disables a set of answers for good.
 * @param {HTMLFieldSetElement} answers
 */
export function release(answers) {
  clearTimeout(guarded.get(answers)?.timer);
  guarded.delete(answers);
  answers.disabled = true;
}

/** Must be called when anything has moved the answers, or uncovered them. */
export function moved() {
  const tapped = performance.now() - last.time < UNDER_FINGER_MS || document.querySelector("dialog");
  for (const answers of guarded.keys()) {
    disableFor(answers, tapped && liesUnder(answers, last) ? UNDER_FINGER_MS : ARMING_MS);
  }
}

/** @param {MouseEvent} event */
function dropRepeats(event) {
  const control = /** @type {Element} */ (event.target).closest("button, a");
  const pointed = event.detail > 0; // else the keyboard or a script made it
  const now = { ...last, time: event.timeStamp, control, ...(pointed && { x: event.clientX, y: event.clientY }) };
  const same = pointed ? Math.hypot(now.x - last.x, now.y - last.y) < REPEAT_PX : control === last.control;
  const repeats = same && now.time - last.time < REPEAT_MS;
  last = now;
  // On a busy page, a tap that was made while the answers were disabled may be handled later.
  const answers = control?.closest("fieldset");
  const early = answers && now.time < (guarded.get(answers)?.until ?? 0) - TIMER_SLACK_MS;
  if (!(repeats || early) || !control?.matches("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {PointerEvent} event */
function prolong(event) {
  for (const [answers, { uncovered }] of guarded) {
    if (!answers.disabled || !liesUnder(answers, event)) continue;
    disableFor(answers, uncovered ? UNDER_FINGER_MS : ARMING_MS);
  }
}

addEventListener("click", dropRepeats, { capture: true });
addEventListener("pointerdown", prolong, { capture: true });
addEventListener("input", () => (last.time = -Infinity), { capture: true }); // what follows typing is meant
addEventListener("resize", moved);
document.addEventListener("visibilitychange", moved);
