// Finds in one graph what was chosen in another, for a pane that goes from the one to the other.

import { present } from "#viewer/data/collections.js";
import { groupsAround, isInside, namesakes } from "#viewer/data/scene.js";
import { boxOfValue } from "#viewer/viewer.js";

/**
 * @import { Graph, Pane } from "#viewer/canvas/pane.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Selection } from "#viewer/viewer.js"
 * @typedef {(selection: Selection) => Selection} Carry What is gone gives an empty selection.
 */

/**
 * @param {Pane} pane It shows the other graph by now.
 * @param {Graph} before
 * @param {(op: Op) => Op | undefined} opNow
 * @returns {Carry}
 */
export function carrier(pane, before, opNow) {
  const { model, scene } = pane.graph;

  /** @param {Value} value */
  function valueNow(value) {
    const producer = before.model.producerOf(value);
    if (producer) return opNow(producer)?.results[producer.results.indexOf(value)];
    const inputs = model.graphs.flatMap((graph) => graph.inputs);
    const values = present([...inputs, ...model.ops.flatMap((op) => op.operands)]);
    return values.includes(value) ? value : values.find(({ name }) => name === value.name);
  }

  /**
   * Returns a group's namesake, or else the innermost group around what is left of its ops.
   * @param {Box} group
   */
  function groupNow(group) {
    const namesake = namesakes(before.scene, scene).get(group);
    if (namesake) return namesake;
    const boxes = present(
      present(before.scene.opsIn(group).map(opNow)).map((op) => scene.boxOf(op)),
    );
    const around = boxes.length ? groupsAround(boxes[0]) : [];
    return around.findLast((its) => boxes.every((box) => isInside(box, its)));
  }

  return (selection) => {
    if (pane.graph === before) return selection;
    if (selection.op) {
      const op = opNow(selection.op);
      return { pane, op, box: op && scene.boxOf(op) };
    }
    if (selection.value) {
      const value = valueNow(selection.value);
      return { pane, value, box: selection.box && value && boxOfValue(value, pane.graph) };
    }
    return { pane, box: selection.box && groupNow(selection.box) };
  };
}
