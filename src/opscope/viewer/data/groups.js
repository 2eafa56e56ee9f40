// The groups that give a model its shape, and what each of them holds.

import { cached, present } from "#viewer/data/collections.js";
import { isInside } from "#viewer/data/scene.js";

/**
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 * @import { Box, Scene } from "#viewer/data/scene.js"
 */

/** @type {WeakMap<Box, Box[]>} */
const subgroups = new WeakMap();
/** @type {WeakMap<Box, number>} */
const parameters = new WeakMap();

/**
 * Returns the groups in a group, but for idioms and stacks, which read as one op or value.
 * @param {Box} group
 */
export function subgroupsOf(group) {
  const found =
    subgroups.get(group) ??
    (group.level?.children ?? []).filter(({ level, ops }) => level && ops && !level.isIdiom);
  subgroups.set(group, found);
  return found;
}

/** Returns each op that uses a weight, itself or through folded ops, with its box. */
const weightUsersOf = cached((/** @type {Graph} */ { model, scene }) => {
  const users = new Map();
  const values = [...model.weights];
  for (const value of values) {
    for (const op of model.usersOf(value)) {
      if (!users.has(op) && scene.isFolded(op)) values.push(...present(op.results));
      users.set(op, scene.boxOf(op) ?? scene.canvas);
    }
  }
  return /** @type {Map<Op, Box>} */ (users);
});

/**
 * Returns the number of parameters that a group's ops use. A shared weight counts once.
 * @type {(graph: Graph, group: Box) => number}
 */
export function parametersIn(graph, group) {
  const known = parameters.get(group);
  if (known !== undefined) return known;
  const { model, scene } = graph;
  const users = weightUsersOf(graph);
  /** @type {Set<Op>} */
  const ops = new Set();
  users.forEach((box, op) => {
    if (isInside(box, group)) ops.add(op);
  });
  /** @type {Set<Value>} */
  const weights = new Set();
  for (const op of ops) {
    for (const value of present(op.operands)) {
      if (value.parameters) weights.add(value);
      // A weight may be behind an op that is folded into a card elsewhere.
      const producer = model.producerOf(value);
      if (producer && users.has(producer) && scene.isFolded(producer)) ops.add(producer);
    }
  }
  const total = [...weights].reduce((sum, weight) => sum + weight.parameters, 0);
  parameters.set(group, total);
  return total;
}

/** Returns the groups at each depth, as `--depth` counts: an op and its bodies are one level. */
export const groupsByDepth = cached((/** @type {Scene} */ scene) => {
  /** @type {Box[][]} */
  const levels = [];
  /** @type {[Box, number][]} */
  const pending = [[scene.canvas, -1]];
  for (const [group, depth] of pending) {
    for (const child of subgroupsOf(group)) {
      const its = group.op ? depth : depth + 1;
      levels[its] ??= [];
      levels[its].push(child);
      pending.push([child, its]);
    }
  }
  return levels;
});

/**
 * Returns the bold words at the head of a box's card, with a range such as `layers.1…31` short.
 * @param {Box} box
 */
export function nameOf({ level, card = [], op, value }) {
  if (level && !op && !level.isIdiom) {
    return level.name.replace(/ +/g, " ").replace(/^(.*\D)(\d+) … \1(\d+) /, "$1$2…$3 ");
  }
  const spans = card.flatMap((shape) => (Array.isArray(shape.content) ? shape.content : [shape]));
  const bold = spans.find(({ attributes }) => attributes["font-weight"])?.content;
  return typeof bold === "string" ? bold : (op?.type ?? value?.name ?? level?.name ?? "");
}
