// Where in one graph the ops would be that only the other has, with none in their place.

import { append } from "#viewer/data/collections.js";
import { LOOKS, opposite } from "#viewer/data/comparison.js";
import { count } from "#viewer/dom.js";

/**
 * @import { Highlights, Marking } from "#viewer/canvas/painter.js"
 * @import { Graph, Pane } from "#viewer/canvas/pane.js"
 * @import { Change, Comparison, Side } from "#viewer/data/comparison.js"
 * @import { Op } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 */

const MOST_TYPES = 2;

export class Absences {
  /** @type {Map<Change, Op>} The op nearest to each that both graphs have. */
  places = new Map();
  #side;

  /**
   * @param {Comparison} comparison
   * @param {Side} side The one that has the ops.
   * @param {Graph} having
   * @param {Graph} lacking
   * @param {(op: Op) => Op | undefined} counterpartOf
   */
  constructor({ changes }, side, having, lacking, counterpartOf) {
    this.#side = side;
    const lone = changes.filter((change) => change[side].length && !change[opposite(side)].length);
    const drawn = (/** @type {Op} */ op) => {
      const counterpart = counterpartOf(op);
      return counterpart && lacking.scene.boxOf(counterpart) && counterpart;
    };
    // Dead code has no neighbour left, so it is put by the op before it in the program.
    let last = lacking.model.ops[0];
    const preceding = new Map(
      (lone.length ? having.model.ops : []).map((op) => {
        last = drawn(op) ?? last;
        return [op, last];
      }),
    );
    for (const change of lone) {
      const [first] = change[side];
      const near = having.model.around(first, drawn) ?? preceding.get(first);
      if (near) this.places.set(change, near);
    }
    const { counts, own } = lacking.scene.tally(
      [...this.places].flatMap(([change, near]) => change[side].map(() => near)),
    );
    /** @type {Marking} */
    this.marking = { ...LOOKS[side], counts, own: own.fill(0), isBeside: true };
  }

  /**
   * Returns a note for each card beside which ops are missing, such as `− Cast ×3, Shape`.
   * @param {Pane} pane
   * @param {Change | undefined} chosen Its note comes first, and so is sure of room.
   * @param {(change: Change) => void} choose
   * @returns {Highlights["notes"]}
   */
  notes({ graph, arrangement }, chosen, choose) {
    /** @type {Map<Box, Change[]>} */
    const beside = new Map();
    const places = [...this.places].sort(([a], [b]) => Number(b === chosen) - Number(a === chosen));
    for (const [change, near] of places) {
      const box = graph.scene.boxOf(near);
      if (box) append(beside, arrangement.shownFor(box), change);
    }
    const { name: ink, sign } = LOOKS[this.#side];
    return [...beside].map(([box, changes]) => ({
      box,
      ink,
      text: `${sign} ${typesOf(changes.flatMap((change) => change[this.#side]))}`,
      action: () => choose(changes[0]),
    }));
  }
}

/** @param {Op[]} ops */
function typesOf(ops) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { type } of ops) totals.set(type, (totals.get(type) ?? 0) + 1);
  const types = [...totals]
    .sort((a, b) => b[1] - a[1])
    .map(([type, total]) => (total > 1 ? `${type} ×${count(total)}` : type));
  return [...types.slice(0, MOST_TYPES), ...(types.length > MOST_TYPES ? ["…"] : [])].join(", ");
}
