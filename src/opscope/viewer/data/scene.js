// The tree of one graph's boxes, as if every group were open.

import { append, cached, present, RowMap } from "#viewer/data/collections.js";
import { copiesOf, ORIGINAL } from "#viewer/data/gaps.js";
import { rowOf, summed } from "#viewer/data/payload.js";
import { planOf, sizeOf } from "#viewer/layout/plan.js";

/**
 * @import { Arrangement } from "#viewer/layout/arrangement.js"
 * @import { Copy } from "#viewer/data/gaps.js"
 * @import { Graph } from "#viewer/data/model.js"
 * @import { Op, Tables, Value } from "#viewer/data/payload.js"
 * @import { BoxRow, Frame, LevelRow, SceneData, Shape } from "#viewer/data/schema.js"
 * @import { Plan, Size } from "#viewer/layout/plan.js"
 * @typedef {SceneData["direction"]} Direction
 *
 * @typedef {object} Box
 * @property {number} number In reading order, so a group's contents follow it.
 * @property {number} end The number after its last descendant.
 * @property {Box | undefined} parent
 * @property {number} item Its place among its parent's children.
 * @property {BoxRow["kind"]} kind
 * @property {number} ops How many it stands for, with those inside it.
 * @property {Copy} copy How it differs from its rows, which all copies of a block share.
 * @property {number} rendering Its row of `renderings`, which gives the next two.
 * @property {Shape[] | undefined} card A group that has none cannot close.
 * @property {Size} size
 * @property {Op | undefined} op
 * @property {Op[]} hidden The ops that are folded into its card.
 * @property {Value | undefined} value
 * @property {Level | undefined} level
 *
 * @typedef {object} Level The inside of a group.
 * @property {Plan} plan
 * @property {Box[]} children
 * @property {(link: number, direction: Direction) => Link} linkAt
 * @property {Shape[]} shapes Of its frame, at no size.
 * @property {Frame[]} frames
 * @property {string} name
 * @property {string} title
 * @property {string} summary
 * @property {string} details
 * @property {boolean} isIdiom
 * @property {number} parameters Those that its ops use.
 *
 * @typedef {object} Link The stretch of an edge within one level. A missing end is the border.
 * @property {Box | undefined} source
 * @property {number} port
 * @property {Box | undefined} target
 * @property {Value | undefined} value
 * @property {Shape | null} label
 * @property {Shape | null} headLabel
 * @property {boolean} arrives Whether the edge ends on the target, rather than inside it.
 * @property {boolean} dashed
 * @property {boolean} isLink
 */

/** @type {Op[]} */
const NO_OPS = [];
/** @type {Direction[]} In the order in which rendered cards, frames and labels are listed. */
export const DIRECTIONS = ["down", "right"];

export class Scene {
  /** @type {Box[]} The canvas comes first. */ boxes = [];
  /** @type {RowMap<Op, Box>} */ #ofOp;
  /** @type {Map<Value, Box>} */ #pills = new Map();
  /** @type {Map<Box, Box[]>} */ #otherEnds = new Map();
  #graphBoxes;
  #renderedAt;

  /**
   * @param {SceneData} data
   * @param {Tables} tables
   */
  constructor(data, tables) {
    /** The direction that the page was written with. */
    this.firstDirection = data.direction;
    this.direction = data.direction;
    this.#renderedAt = cached((/** @type {Direction} */ direction) =>
      renderingsOf(tables, direction),
    );
    this.#ofOp = new RowMap(tables.ops.length);
    this.#build(data.canvas, tables);
    const boxesAt = (/** @type {number[]} */ steps) => summed(steps).map((at) => this.boxes[at]);
    this.canvas = this.boxes[0];
    this.openAtFirst = boxesAt(data.opened);
    /** @type {Box | undefined} */
    this.firstMarked = data.marked ? this.boxes[data.marked] : undefined;
    this.caption = data.caption;
    this.#graphBoxes = data.graphBoxes;
    const targets = boxesAt(data.linksTo);
    boxesAt(data.linksFrom).forEach((box, index) => {
      append(this.#otherEnds, box, targets[index]);
      if (targets[index].kind === "tag") append(this.#otherEnds, targets[index], box);
    });
  }

  /**
   * Gives each box its card and size for a direction. An arrangement must then be made anew.
   * @param {Direction} direction
   */
  turn(direction) {
    if (direction === this.direction) return;
    this.direction = direction;
    for (const box of this.boxes) {
      const { card, size } = this.#renderedAt(direction)(box.rendering);
      Object.assign(box, { card: card && box.copy.shapes(card), size });
    }
  }

  /**
   * Returns an op's own box, or the one that it is folded into.
   * @param {Op} op
   */
  boxOf(op) {
    return this.#ofOp.get(op);
  }

  /** @param {Op} op */
  isFolded(op) {
    const box = this.boxOf(op);
    return box?.op !== op && !(box && isElided(box));
  }

  /** @param {Value} value */
  pillOf(value) {
    return this.#pills.get(value);
  }

  /**
   * Returns a graph's frame. That of the main graph, and of one that is not drawn, is the canvas.
   * @param {Graph} graph
   */
  frameOf(graph) {
    return this.boxes[this.#graphBoxes[graph.place]];
  }

  /**
   * Returns the boxes to which a tag or a call leads.
   * @param {Box} box
   */
  otherEnds(box) {
    return this.#otherEnds.get(box) ?? [];
  }

  /** @param {Box} group */
  opsIn(group) {
    const inside = this.boxes.slice(group.number, group.end);
    return inside.flatMap((box) => (box.level ? [] : present([box.op, ...box.hidden])));
  }

  /**
   * Returns for each box how many of these ops it stands for, and whether it is one itself.
   * @param {Iterable<Op>} ops
   * @param {Box[]} more Boxes to count as well, such as the pills of values.
   */
  tally(ops, more = []) {
    const counts = new Uint32Array(this.boxes.length);
    const own = new Uint8Array(this.boxes.length);
    const add = (/** @type {Box | undefined} */ box, /** @type {boolean} */ isOwn) => {
      if (box && isOwn) own[box.number] = 1;
      for (; box; box = box.parent) counts[box.number]++;
    };
    for (const op of ops) add(this.boxOf(op), this.boxOf(op)?.op === op);
    for (const box of more) add(box, box.kind === "value");
    return { counts, own };
  }

  /**
   * @param {number} canvas
   * @param {Tables} tables
   */
  #build(canvas, tables) {
    const [renderedAt, columns] = [this.#renderedAt(this.direction), tables.boxes];
    const planAt = cached((/** @type {number} */ row) => planOf(tables.plans[row]));
    const levelAt = cached((/** @type {number} */ row) => rowOf(tables.levels, row));
    const copiesAt = tables.copies.map(copiesOf);
    /** @type {[row: number, parent?: Box][]} */
    const pending = [[canvas]];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const [row, parent] = next;
      const [kind, rendering, op] = [columns.kind[row], columns.rendering[row], columns.op[row]];
      const [hidden, value, levelRow] = [
        columns.hidden[row],
        columns.value[row],
        columns.level[row],
      ];
      const level = levelRow < 0 ? undefined : levelAt(levelRow);
      const copy = copiesAt[columns.copies[row]]?.(columns.block[row]) ?? parent?.copy ?? ORIGINAL;
      const { card, size } = renderedAt(rendering);
      const siblings = parent?.level?.children ?? [];
      /** @type {Box} */
      const box = {
        number: this.boxes.length,
        end: this.boxes.length + 1,
        parent,
        item: siblings.length,
        kind,
        ops: level ? 0 : Number(op >= 0) + hidden.length,
        copy,
        rendering,
        card: card && copy.shapes(card),
        size,
        op: op < 0 ? undefined : tables.ops[copy.op(op)],
        hidden: hidden.length ? hidden.map((row) => tables.ops[copy.op(row)]) : NO_OPS,
        value: value < 0 ? undefined : tables.values[copy.value(value)],
        level: level && levelOf(level, planAt(level.plan), tables, copy),
      };
      siblings.push(box);
      this.boxes.push(box);
      for (const child of level?.children.toReversed() ?? []) pending.push([child, box]);
      if (box.op) this.#ofOp.set(box.op, box);
      for (const folded of box.hidden) this.#ofOp.set(folded, box);
      if (kind === "value" && box.value && !this.pillOf(box.value)) this.#pills.set(box.value, box);
    }
    for (const { parent, end, ops } of this.boxes.toReversed()) {
      if (!parent) continue;
      parent.end = Math.max(parent.end, end);
      parent.ops += ops;
    }
  }
}

/** @type {(tables: Tables, direction: Direction) => (row: number) => Pick<Box, "card" | "size">} */
function renderingsOf({ renderings, drawings, sizes }, direction) {
  const side = DIRECTIONS.indexOf(direction);
  const sizeAt = cached((/** @type {number} */ row) => {
    const { width, height, inputs, outputs, labels, headroom, footroom } = rowOf(sizes, row);
    return sizeOf(width, height, inputs, outputs, labels, headroom, footroom);
  });
  return cached((row) =>
    row < 0
      ? { card: undefined, size: sizeOf(0, 0, [], []) }
      : { card: drawings[renderings.cards[row][side]], size: sizeAt(renderings.sizes[row][side]) },
  );
}

/**
 * @param {LevelRow} row
 * @param {Plan} plan
 * @param {Tables} tables
 * @param {Copy} copy
 * @returns {Level}
 */
function levelOf(row, plan, { drawings, edgeLooks, values }, copy) {
  const { frames, isIdiom, parameters } = row;
  const [name, title, summary, details] = [row.name, row.title, row.summary, row.details].map(
    copy.text,
  );
  /** @type {Box[]} */
  const children = [];
  /** @type {Level["linkAt"]} */
  const linkAt = (link, direction) => {
    const legs = plan.legs[link];
    const { labels, ...look } = rowOf(edgeLooks, row.edgeLooks[link]);
    return {
      source: children[legs[0].source],
      port: legs[0].outPort,
      target: children[legs[legs.length - 1].target],
      value: values[copy.value(row.values[link])],
      ...look,
      ...labels[DIRECTIONS.indexOf(direction)],
    };
  };
  const shapes = row.shapes < 0 ? [] : copy.shapes(drawings[row.shapes]);
  return {
    plan,
    children,
    linkAt,
    shapes,
    frames,
    name,
    title,
    summary,
    details,
    isIdiom,
    parameters,
  };
}

/**
 * Returns the groups of another scene whose namesakes are open. New ones have their default.
 * @param {Arrangement} arrangement
 * @param {Scene} scene
 */
export function matchingGroups(arrangement, scene) {
  const open = new Set(scene.openAtFirst);
  for (const [old, group] of namesakes(arrangement.scene, scene)) {
    if (old.parent) open[arrangement.isOpen(old) ? "add" : "delete"](group);
  }
  return [...open];
}

/**
 * Returns for the groups of one scene those of another that have the same titles all the way in.
 * @type {(one: Scene, other: Scene) => Map<Box, Box>}
 */
export function namesakes(one, other) {
  const found = new Map([[one.canvas, other.canvas]]);
  for (const [before, after] of found) {
    /** @type {Map<string, Box[]>} */
    const byTitle = new Map();
    for (const old of before.level?.children ?? [])
      if (old.level) append(byTitle, old.level.title, old);
    for (const group of after.level?.children ?? []) {
      const old = group.level && byTitle.get(group.level.title)?.shift();
      if (old) found.set(old, group);
    }
  }
  return found;
}

/**
 * Returns whether a box is a later block of a repeat, whose inside a huge page leaves out.
 * @param {Box} box
 */
export function isElided({ kind, level }) {
  return kind === "group" && !level;
}

/**
 * Returns whether a box is a group, or is anywhere in it.
 * @type {(box: Box, group: Box) => boolean}
 */
export function isInside({ number }, group) {
  return group.number <= number && number < group.end;
}

/**
 * Returns the groups around a box, from the outside in, without the canvas.
 * @param {Box} box
 */
export function groupsAround(box) {
  const groups = [];
  for (let group = box.parent; group?.parent; group = group.parent) groups.push(group);
  return groups.reverse();
}
