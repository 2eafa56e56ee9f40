// What crosses the border of a group, a body or a function.

import { present } from "#viewer/data/collections.js";
import { isInside } from "#viewer/data/scene.js";

/**
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Graph as Body, Model } from "#viewer/data/model.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 */

/**
 * Returns the values that enter and leave a group, and the ops that call it if it is a graph.
 * @type {(graph: Graph, group: Box) => { inputs: Value[], outputs: Value[], callers: Op[] }}
 */
export function borderOf({ model, scene }, group) {
  const ops = new Set(scene.opsIn(group));
  const own = group.level && model.graphs.find((graph) => scene.frameOf(graph) === group);
  // A body that is folded into its op's card has no frame of its own.
  const isNested = (/** @type {Body} */ graph) =>
    scene.frameOf(graph).parent
      ? isInside(scene.frameOf(graph), group)
      : graph.callers.some((op) => ops.has(op));
  const nested = new Set(model.graphs.filter(isNested));
  const parameters = new Set([...nested].flatMap((graph) => graph.inputs));
  const operands = new Set(present([...ops].flatMap((op) => op.operands)));
  const entering = [...operands].filter((value) => {
    const producer = model.producerOf(value);
    if (producer) return !ops.has(producer) && !scene.isFolded(producer);
    return value.kind === "input" && !parameters.has(value);
  });
  const results = present([...ops].flatMap((op) => (scene.isFolded(op) ? [] : op.results)));
  const leaving = results.filter(
    (value) =>
      model.returnedBy(value).some((graph) => !nested.has(graph)) ||
      model.usersOf(value).some((op) => !ops.has(op)),
  );
  return {
    inputs: [...(own?.inputs ?? []), ...entering],
    outputs: own?.outputs ?? leaving,
    callers: own?.callers ?? [],
  };
}

/**
 * Returns each op that calls the graph of which a value is an input, with the position of the
 * operand that it passes. That is unknown for a comparator, say, which is given single elements.
 * @type {(model: Model, input: Value) => { caller: Op, position?: number }[]}
 */
export function passersOf(model, input) {
  const graph = model.takerOf(input);
  if (!graph) return [];
  return graph.callers.map((caller) => {
    const bodies = model.bodiesOf(caller).map(([, body]) => body);
    const { length } = caller.operands;
    // Branches may each have operands of their own, after the one that chooses among them.
    const all = bodies.flatMap((body) => body.inputs);
    const inputs = graph.inputs.length < length && all.length === length - 1 ? all : graph.inputs;
    const position = length - inputs.length + inputs.indexOf(input);
    const type = caller.operands[position]?.type;
    const agree = (/** @type {"dtype" | "dims"} */ key) =>
      !type?.[key] || !input.type[key] || type[key] === input.type[key];
    return type && agree("dtype") && agree("dims") ? { caller, position } : { caller };
  });
}
