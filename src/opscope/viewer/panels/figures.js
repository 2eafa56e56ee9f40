// The numbers in the outline's rows.

import { count, rounded } from "#viewer/dom.js";

/**
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Box } from "#viewer/data/scene.js"
 *
 * @typedef {object} Figure One column of the outline.
 * @property {string} heading
 * @property {(graph: Graph, group: Box) => number} of
 * @property {(amount: number, group: Box) => string} text
 */

/**
 * Returns the outline's columns. A row's bar shows its share of the last one.
 * @param {Graph} graph
 * @returns {Figure[]}
 */
export function figuresOf(graph) {
  /** @type {Figure} */
  const ops = {
    heading: "ops",
    of: ({ model }, group) => (group.parent ? group.ops : model.ops.length),
    text: (ops) => (ops ? count(ops) : ""),
  };
  const { measure } = graph;
  if (measure) {
    const { name, amounts, texts } = measure;
    const heading = name === "own" ? "given" : name;
    return [
      ops,
      { heading, of: (_, box) => amounts[box.number], text: (_, box) => texts[box.number] },
    ];
  }
  /** @type {Figure} */
  const parameters = {
    heading: "params",
    of: (_, { level }) => level?.parameters ?? 0,
    text: (total) => (total ? rounded(total) : ""),
  };
  return parameters.of(graph, graph.scene.canvas) ? [ops, parameters] : [ops];
}
