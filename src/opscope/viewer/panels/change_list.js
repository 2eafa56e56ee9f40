// A comparison's rewrites and changes, as a list to choose from.

import { button, byId, count, element, list, scrollPanelsTo } from "#viewer/dom.js";

/** @import { Change, Comparison, Pattern } from "#viewer/data/comparison.js" */

const MOST_PATTERNS = 60;

/**
 * @param {string} heading
 * @param {Partial<Comparison>} comparison
 * @param {Change | undefined} chosen
 * @param {(change: Change) => void} choose
 */
export function showChanges(heading, comparison, chosen, choose) {
  const section = byId("changes");
  const hadFocus = section.contains(document.activeElement);
  const { headline, patterns = [], notes = [] } = comparison;

  const row = (/** @type {Pattern} */ pattern) => {
    const { changes, text } = pattern;
    const isOfOps = !pattern.isCulprit && changes[0].old.length + changes[0].new.length > 0;
    const made = button(
      "row",
      () => choose(changes[0]),
      element("span", "", isOfOps && element("b", "count", `${count(changes.length)}×`), text),
      element("small", "places", pattern.notes.join(" · ")),
    );
    if (pattern !== chosen?.pattern) return made;
    made.ariaCurrent = "true";
    if (pattern.isCulprit)
      made.lastChild?.replaceWith(...pattern.notes.map((it) => element("small", "note", it)));
    const at = changes.indexOf(chosen);
    const step = (/** @type {number} */ by) => () =>
      choose(changes[(at + by + changes.length) % changes.length]);
    const place = `${count(at + 1)} of ${count(changes.length)}`;
    const stepper = [button("", step(-1), "Previous"), place, button("", step(1), "Next")];
    return element("div", "", made, changes.length > 1 && element("div", "stepper", ...stepper));
  };

  const [scrolled, focused] = [section.scrollTop, document.activeElement?.textContent];
  section.hidden = false;
  section.replaceChildren(
    element("h2", "", heading),
    element("p", "muted", headline),
    list(patterns, row, Math.max(MOST_PATTERNS, chosen ? patterns.indexOf(chosen.pattern) + 1 : 0)),
    list(notes, (note) => element("small", "", note), 6),
  );
  section.scrollTop = scrolled;
  scrollPanelsTo(section.querySelector("[aria-current]")?.parentElement);
  if (hadFocus)
    [...section.querySelectorAll("button")].find((b) => b.textContent === focused)?.focus();
}
