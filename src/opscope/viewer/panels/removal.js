// The side panel for ops that a pass removed, which are in the graph before it.

import { button, element } from "#viewer/dom.js";
import { factLine, factsOf, part } from "#viewer/panels/details.js";

/**
 * @import { Op } from "#viewer/data/payload.js"
 * @import { Content } from "#viewer/dom.js"
 */

/**
 * @param {Op} op
 * @param {Op[]} ops All that went with it.
 * @param {(op: Op) => void} stepBackTo
 * @returns {Content[]}
 */
export function removalOf(op, ops, stepBackTo) {
  const link = (/** @type {Op} */ to) =>
    button("link", () => stepBackTo(to), element("b", "", to.type), " ", to.name);
  const back = button("", () => stepBackTo(op), "Show it a step earlier");
  const others = ops.filter((other) => other !== op);
  return [
    element("h2", "", op.type, element("small", "", " removed by this pass")),
    element("div", "actions", back),
    factsOf(op),
    part("Attributes", op.attributes, factLine, op.attributes.length),
    part("Removed with it", others, link),
  ];
}
