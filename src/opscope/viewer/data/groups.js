// The groups that give a model its shape, and their names.

import { cached } from "#viewer/data/collections.js";

/** @import { Box, Scene } from "#viewer/data/scene.js" */

/** @type {WeakMap<Box, Box[]>} */
const subgroups = new WeakMap();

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
