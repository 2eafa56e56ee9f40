// The list of passes, with a bar for the size of the graph after each.

import { largest } from "#viewer/data/collections.js";
import { button, byId, count, element, scrollPanelsTo } from "#viewer/dom.js";

/** @import { Step } from "#viewer/data/schema.js" */

export class Timeline {
  #buttons;

  /**
   * @param {Step[]} steps
   * @param {(step: number) => void} go
   */
  constructor(steps, go) {
    const most = largest(steps.map((step) => step.ops)) || 1;
    this.#buttons = steps.map(({ number, name, ops }, index) => {
      const by = index ? ops - steps[index - 1].ops : 0;
      const size = element(
        "small",
        "",
        count(ops, "op"),
        by !== 0 && ` (${by > 0 ? "+" : "−"}${count(Math.abs(by))})`,
      );
      const bar = element("span", "bar");
      bar.style.width = `${(100 * ops) / most}%`;
      const title = element("span", "", name);
      const place = element("small", "number", `${number}`);
      return button(
        "row",
        () => go(index),
        place,
        title,
        ...(isListed(steps, index) ? [size, bar] : []),
      );
    });

    const nav = byId("timeline");
    nav.hidden = false;
    nav.append(element("h3", "", "Passes"), element("p", "muted", "Step with the , and . keys"));
    for (let index = 0; index < steps.length; ) {
      let end = index + 1;
      while (end < steps.length && !isListed(steps, end)) end++;
      const run = this.#buttons.slice(index + 1, end);
      nav.append(this.#buttons[index]);
      const summary = element("summary", "muted", `${count(run.length)} unchanged`);
      if (run.length) nav.append(element("details", "", summary, ...run));
      index = end;
    }
  }

  /** @param {number} current */
  mark(current) {
    this.#buttons.forEach((made, index) => {
      made.ariaCurrent = index === current ? "step" : null;
    });
    this.#buttons[current].closest("details")?.setAttribute("open", "");
    scrollPanelsTo(this.#buttons[current]);
  }
}

/**
 * Returns whether a step is the first, or changed the graph.
 * @type {(steps: Step[], index: number) => boolean}
 */
export function isListed(steps, index) {
  return !index || steps[index].comparison >= 0;
}
