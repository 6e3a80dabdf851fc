// The one way that text gets into a page: as text nodes, with what would not show written as an escape.

const INVISIBLE = /[^\p{L}\p{M}\p{N}\p{P}\p{S} \n\t]|\p{Default_Ignorable_Code_Point}/gu;

/** @param {string} text */
function visible(text) {
  return text.replace(INVISIBLE, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const [prefix, digits] = code < 0x80 ? ["\\x", 2] : code <= 0xffff ? ["\\u", 4] : ["\\U", 8];
    return prefix + code.toString(16).padStart(digits, "0");
  });
}

/**
 * @template {Element} E
 * @param {E} parent
 * @param {Child} child
 */
export function add(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => add(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(visible(String(child)));
  return parent;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes functions among them, named as in onclick, are listeners
 */
function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Makes an element.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes | string} attributes or just its class
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  return add(assign(document.createElement(tag), all), children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return add(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/**
 * Replaces what parent holds, so that a refresh disturbs nobody: it changes nothing if the new
 * content looks the same, and else keeps the keyboard's place.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const next = add(/** @type {Element} */ (parent.cloneNode()), children);
  if (next.isEqualNode(parent)) return;
  const controls = () => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("a, button")]);
  const focused = controls().findIndex((control) => control === document.activeElement);
  parent.replaceChildren(...next.childNodes);
  controls()[focused]?.focus({ preventScroll: true });
}
