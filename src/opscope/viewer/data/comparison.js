// What became of each op between one graph and the next.

import { present } from "#viewer/data/collections.js";
import { rowsOf } from "#viewer/data/payload.js";

/**
 * @import { Model } from "#viewer/data/model.js"
 * @import { Op, Tables, Value } from "#viewer/data/payload.js"
 * @import { ComparisonData } from "#viewer/data/schema.js"
 * @typedef {"old" | "new"} Side
 * @typedef {{ text: string, notes: string[], isRewrite: boolean, isCulprit: boolean, changes: Change[] }} Pattern
 *
 * @typedef {object} Change One occurrence of a pattern.
 * @property {Pattern} pattern
 * @property {Op[]} old
 * @property {Op[]} new
 * @property {Record<Side, Value | undefined>} values The input or output, if it is about one.
 */

/** The colour and the sign of what only one side has. */
export const LOOKS = { old: { name: "removed", sign: "−" }, new: { name: "added", sign: "+" } };

export class Comparison {
  /** @type {Record<Side, Map<Op, Op>>} Where the two differ in any way, even in a name. */
  #pairs = { old: new Map(), new: new Map() };
  /** @type {Record<Side, Map<Op | Value, Change>>} */
  #changes = { old: new Map(), new: new Map() };

  /**
   * @param {ComparisonData} data
   * @param {Tables} tables
   */
  constructor(data, { ops, values }) {
    this.heading = data.heading;
    this.headline = data.headline;
    this.notes = data.notes;
    for (const pair of rowsOf(data.pairs)) {
      this.#pairs.old.set(ops[pair.old], ops[pair.new]);
      this.#pairs.new.set(ops[pair.new], ops[pair.old]);
    }
    const opsAt = (/** @type {number[]} */ rows) => rows.map((row) => ops[row]);
    this.patterns = data.patterns.map(({ occurrences, ...said }) => {
      /** @type {Pattern} */
      const pattern = { ...said, changes: [] };
      for (const rows of rowsOf(occurrences)) {
        const ends = { old: values[rows.oldValue], new: values[rows.newValue] };
        pattern.changes.push({ pattern, old: opsAt(rows.old), new: opsAt(rows.new), values: ends });
      }
      return pattern;
    });
    this.changes = this.patterns.flatMap((pattern) => pattern.changes);
    for (const change of this.changes.toReversed()) this.prefer(change);
  }

  /**
   * Makes this the change of its ops and values, which may be in others too.
   * @param {Change} change
   */
  prefer(change) {
    for (const side of /** @type {Side[]} */ (["old", "new"])) {
      for (const it of present([...change[side], change.values[side]]))
        this.#changes[side].set(it, change);
    }
  }

  /** @type {(subject: Op | Value | undefined, side: Side) => Change | undefined} */
  changeOf(subject, side) {
    return subject && this.#changes[side].get(subject);
  }

  /**
   * Returns the same op on the other side, or those that a rewrite has in its place.
   * @type {(op: Op, side: Side, other: Model) => Op[]}
   */
  counterparts(op, side, other) {
    const change = this.changeOf(op, side);
    if (change) return change[opposite(side)];
    const paired = this.#pairs[side].get(op) ?? op;
    return other.has(paired) ? [paired] : [];
  }

  /**
   * Returns the ops and values to point out on one side.
   * @param {Side} side
   */
  touched(side) {
    const of = (/** @type {boolean} */ rewritten) => {
      const changes = this.changes.filter((change) => change.pattern.isRewrite === rewritten);
      const values = present(changes.map((change) => change.values[side]));
      return { ops: changes.flatMap((change) => change[side]), values };
    };
    return [
      { ...LOOKS[side], ...of(true) },
      { name: "changed", sign: "~", ...of(false) },
    ];
  }
}

/** @type {(side: Side) => Side} */
export function opposite(side) {
  return side === "old" ? "new" : "old";
}
