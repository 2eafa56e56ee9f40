// Builds elements. Text only ever becomes a text node, never markup.

import { present } from "#viewer/data/collections.js";

/** @typedef {Node | string | null | undefined | false} Content */

export const SVG = "http://www.w3.org/2000/svg";
const FIRST_ITEMS = 40;
const MORE_ITEMS = 400;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} content
 */
export function element(tag, className = "", ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...present(content));
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} content
 */
export function svgElement(tag, attributes = {}, ...content) {
  const made = /** @type {SVGElement} */ (document.createElementNS(SVG, tag));
  setAttributes(made, attributes);
  made.append(...content);
  return made;
}

/**
 * @param {Element} target
 * @param {Record<string, string | number>} attributes
 */
export function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    const space = name.startsWith("xml:") ? "http://www.w3.org/XML/1998/namespace" : null;
    target.setAttributeNS(space, name, String(value));
  }
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Content[]} content
 */
export function button(className, action, ...content) {
  const made = element("button", className, ...content);
  made.addEventListener("click", action);
  return made;
}

/**
 * @template {HTMLElement} Target
 * @param {string} label For the tooltip and for screen readers.
 * @param {Target} target
 */
export function labelled(label, target) {
  target.title = target.ariaLabel = label;
  return target;
}

/**
 * Scrolls the panels around an element until it is in view. `scrollIntoView` would also scroll a
 * notebook around the page.
 * @param {Element | null | undefined} target
 */
export function scrollPanelsTo(target) {
  for (let panel = target?.parentElement; target && panel; panel = panel.parentElement) {
    const { overflowY, scrollPaddingTop } = getComputedStyle(panel);
    if (overflowY !== "auto") continue;
    const [inner, outer] = [target.getBoundingClientRect(), panel.getBoundingClientRect()];
    const room = Number.parseFloat(getComputedStyle(target).scrollMarginBottom) || 0;
    const above = inner.top - outer.top - (Number.parseFloat(scrollPaddingTop) || 0);
    panel.scrollTop += Math.min(above, Math.max(inner.bottom + room - outer.bottom, 0));
    panel.scrollLeft += Math.min(
      inner.left - outer.left,
      Math.max(inner.right + room - outer.right, 0),
    );
  }
}

/**
 * Does as `replaceChildren`, but leaves alone those that stay, which then need no new layout.
 * @type {(parent: Element, children: Element[]) => void}
 */
export function setChildren(parent, children) {
  const staying = new Set(children);
  for (const child of [...parent.children]) if (!staying.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Returns a list that shows its first items, and the rest on request.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Content} render
 */
export function list(items, render, first = FIRST_ITEMS) {
  const made = element("ul");
  const show = (/** @type {number} */ from, /** @type {number} */ to) => {
    const rows = items
      .slice(from, to)
      .map((item, at) => element("li", "", render(item, from + at)));
    made.append(...rows);
    if (to >= items.length) return;
    const showMore = () => {
      more.remove();
      show(to, to + MORE_ITEMS);
      made.children[to].querySelector("button")?.focus();
    };
    const more = element(
      "li",
      "more",
      button("link", showMore, `${count(items.length - to)} more`),
    );
    made.append(more);
  };
  show(0, first);
  return made;
}

/** @param {number} number */
export function count(number, noun = "") {
  const digits = String(number).replace(/\B(?=(\d{3})+$)/g, ",");
  return noun ? `${digits} ${noun}${number === 1 ? "" : "s"}` : digits;
}

/**
 * Returns a large count in three digits, such as 23.5M.
 * @param {number} number
 */
export function rounded(number) {
  const power = [4, 3, 2, 1].find((thousands) => number >= 0.9995 * 1000 ** thousands) ?? 0;
  return `${Number((number / 1000 ** power).toPrecision(3))}${["", "K", "M", "B", "T"][power]}`;
}

/** @param {string} message */
export function notify(message) {
  const note = element("div", "", message);
  byId("notice").replaceChildren(note);
  setTimeout(() => note.remove(), 4000);
}

/** @param {string} text */
export async function copy(text, message = "Copied") {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A notebook's frame, or a page served over plain http, has no access to the clipboard API.
    const field = document.body.appendChild(element("textarea", "", text));
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    if (!copied) return notify("The browser does not allow copying here");
  }
  notify(message);
}
