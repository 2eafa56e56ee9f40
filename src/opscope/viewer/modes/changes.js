// What a diff and a series of passes share in showing changes.

import { present } from "#viewer/data/collections.js";

/**
 * @import { Change, Comparison, Side } from "#viewer/data/comparison.js"
 * @import { Command } from "#viewer/keys.js"
 * @import { Marking } from "#viewer/canvas/painter.js"
 * @import { Graph, Pane } from "#viewer/canvas/pane.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Viewer } from "#viewer/viewer.js"
 */

const MOST_OPS_REVEALED = 60;

/**
 * @param {() => Comparison | undefined} current
 * @param {() => Change | undefined} chosen
 * @param {(change: Change) => void} choose
 * @returns {Command[]}
 */
export function changeCommands(current, chosen, choose) {
  /** @param {string} key */
  const step = (key) => {
    const changes = current()?.changes ?? [];
    const now = chosen();
    const at = now ? changes.indexOf(now) + (key === "]" ? 1 : -1) : 0;
    if (changes.length) choose(changes[(at + changes.length) % changes.length]);
  };
  return [{ keys: ["[", "]"], text: "Previous or next change", run: step }];
}

/** @type {(comparison: Comparison, side: Side, graph: Graph) => Marking[]} */
export function markingsOf(comparison, side, graph) {
  return comparison.touched(side).map(({ ops, values, ...look }) => {
    const pills = present(values.map((value) => pillOf(value, graph)));
    const others = ops.flatMap((op) => otherCardsOf(op, graph, look.name === "changed"));
    return { ...look, ...graph.scene.tally(ops, [...pills, ...new Set(others)]) };
  });
}

/**
 * Returns the card nearest to an op that has none. A constant that several cards print is folded
 * into only the first, so for one that `isPrinted` it returns the rest.
 * @type {(op: Op, graph: Graph, isPrinted: boolean) => Box[]}
 */
function otherCardsOf(op, { model, scene }, isPrinted) {
  const own = scene.boxOf(op);
  if (!own) return present([model.around(op, (near) => scene.boxOf(near))]);
  if (!isPrinted || op.operands.length || !scene.isFolded(op)) return [];
  const reached = new Set([op]);
  for (const next of reached) {
    const results = scene.isFolded(next) ? present(next.results) : [];
    for (const user of results.flatMap((value) => model.usersOf(value))) reached.add(user);
  }
  return present([...reached].map((user) => scene.boxOf(user))).filter((box) => box !== own);
}

/**
 * Selects what one side of a change has.
 * @type {(viewer: Viewer, pane: Pane, change: Change, side: Side) => void}
 */
export function goToChange(viewer, pane, change, side) {
  const value = change.values[side];
  if (value) viewer.goTo({ pane, value, box: pillOf(value, pane.graph) });
  else viewer.goToOps(pane, leading(change[side], pane.graph), change[side]);
}

/** @type {(change: Change, side: Side, graph: Graph) => Box[]} */
export function boxesOfChange(change, side, graph) {
  const value = change.values[side];
  return value ? present([pillOf(value, graph)]) : boxesOf(change[side], graph);
}

/**
 * Returns the pill of an input or output, or else the card that names it.
 * @type {(value: Value, graph: Graph) => Box | undefined}
 */
function pillOf(value, { model, scene }) {
  const op = model.producerOf(value) ?? model.usersOf(value)[0];
  return scene.pillOf(value) ?? (op && scene.boxOf(op));
}

/**
 * Returns the op that stands for several, which is the first with a card of its own.
 * @type {(ops: Op[], graph: Graph) => Op}
 */
export function leading(ops, { scene }) {
  return ops.find((op) => !scene.isFolded(op)) ?? ops[0];
}

/** @type {(ops: Op[], graph: Graph) => Box[]} */
export function boxesOf(ops, { scene }) {
  const shown = ops.filter((op) => !scene.isFolded(op));
  const first = (shown.length ? shown : ops).slice(0, MOST_OPS_REVEALED);
  return present(first.map((op) => scene.boxOf(op)));
}
