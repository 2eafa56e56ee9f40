// Text of several lines, such as a kernel's code: whole, in a fixed font, with its hits marked.

import { button, byId, copy, element } from "#viewer/dom.js";

/** @import { Fact } from "#viewer/data/schema.js" */

/**
 * @param {Fact} fact
 * @param {RegExp[]} patterns
 */
export function codeOf({ name, text }, patterns) {
  const listing = () => element("pre", "", ...marked(text, patterns));
  const enlarge = () => {
    byId("code").replaceChildren(element("h2", "", name), listing());
    /** @type {HTMLDialogElement} */ (byId("code-dialog")).showModal();
  };
  const actions = [button("link", enlarge, "Enlarge"), button("link", () => copy(text), "Copy")];
  const head = element("div", "code-head", element("span", "muted", name), ...actions);
  return element("div", "code", head, listing());
}

/** @type {(text: string, patterns: RegExp[]) => (string | HTMLElement)[]} */
function marked(text, patterns) {
  const matches = patterns.flatMap((it) => [...text.matchAll(new RegExp(it, `${it.flags}g`))]);
  const pieces = [];
  let end = 0;
  for (const { 0: hit, index } of matches.sort((a, b) => a.index - b.index)) {
    if (index < end || !hit) continue;
    pieces.push(text.slice(end, index), element("mark", "", hit));
    end = index + hit.length;
  }
  return [...pieces, text.slice(end)];
}
