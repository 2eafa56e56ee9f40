// One model's ops, and what leads to what.

import { append, present, RowMap } from "#viewer/data/collections.js";
import { filled } from "#viewer/data/gaps.js";
import { rowsOf, summed } from "#viewer/data/payload.js";

/**
 * @import { Op, Tables, Value } from "#viewer/data/payload.js"
 * @import { Link, Point } from "#viewer/data/reach.js"
 * @import { Fact, ModelData } from "#viewer/data/schema.js"
 *
 * @typedef {object} Graph
 * @property {number} place
 * @property {string} name
 * @property {Value[]} inputs
 * @property {Value[]} outputs
 * @property {Fact[]} details
 * @property {Op[]} callers
 *
 * @typedef {{ producers: RowMap<Value, Op>, users: RowMap<Value, Op[]> }} Wiring
 */

export class Model {
  /** @type {RowMap<Op, number>} */ #ids;
  /** @type {number} */ #valueRows;
  /** @type {Wiring | undefined} Made when first needed, which is after the first picture. */ #wiring;
  /** @type {Map<Op, [role: string, graph: Graph][]>} */ #bodies = new Map();
  /** @type {Map<Value, Graph>} */ #inputOf = new Map();
  /** @type {Map<Value, Graph[]>} */ #outputOf = new Map();

  /**
   * @param {ModelData} data
   * @param {Tables} tables
   */
  constructor(data, { ops, values, facts, copies }) {
    this.facts = data.facts;
    [this.#ids, this.#valueRows] = [new RowMap(ops.length), values.length];
    this.ops = summed(data.ops).map((row) => ops[row]);
    const ids = summed(data.ids);
    this.ops.forEach((op, place) => {
      this.#ids.set(op, ids[place]);
    });

    const valuesAt = (/** @type {number[]} */ rows) => rows.map((row) => values[row]);
    /** @type {Graph[]} The main graph comes first. */
    this.graphs = rowsOf(
      filled(
        data.graphs,
        copies.map((it) => it.graphs),
      ),
    ).map((graph, place) => ({
      place,
      name: graph.name,
      inputs: valuesAt(graph.inputs),
      outputs: valuesAt(graph.outputs),
      details: facts[graph.details],
      callers: [],
    }));
    for (const graph of this.graphs) {
      for (const value of graph.inputs) this.#inputOf.set(value, graph);
      for (const value of graph.outputs) append(this.#outputOf, value, graph);
    }
    /** @type {(side: Point["side"], row: number) => Point} */
    const point = (side, row) =>
      side === "value" ? { side, at: values[row] } : { side, at: ops[row] };
    /** @type {() => Link[]} The dependencies that no operand shows. */
    this.links = () => [
      ...this.graphs.flatMap(linksOfCalls),
      ...rowsOf(data.links).map((link) => ({
        source: point(link.sourceSide, link.source),
        target: point(link.targetSide, link.target),
        kind: link.kind,
      })),
    ];
    for (const { op, role, graph } of rowsOf(
      filled(
        data.calls,
        copies.map((it) => it.calls),
      ),
    )) {
      append(this.#bodies, ops[op], [role, this.graphs[graph]]);
      this.graphs[graph].callers.push(ops[op]);
    }
  }

  #wired() {
    if (this.#wiring) return this.#wiring;
    /** @type {Wiring} */
    const wiring = {
      producers: new RowMap(this.#valueRows),
      users: new RowMap(this.#valueRows),
    };
    for (const op of this.ops) {
      for (const value of op.results) if (value) wiring.producers.set(value, op);
      for (const value of op.operands) {
        const last = value && wiring.users.get(value)?.at(-1);
        if (value && last !== op) append(wiring.users, value, op);
      }
    }
    this.#wiring = wiring;
    return wiring;
  }

  /** @param {Op} op */
  has(op) {
    return this.#ids.get(op) !== undefined;
  }

  /** @param {Op} op */
  idOf(op) {
    return this.#ids.get(op);
  }

  /** @param {number} id */
  withId(id) {
    return id >= 0 ? this.ops.find((op) => this.#ids.get(op) === id) : undefined;
  }

  /** @param {Value} value */
  producerOf(value) {
    return this.#wired().producers.get(value);
  }

  /** @param {Value} value */
  usersOf(value) {
    return this.#wired().users.get(value) ?? [];
  }

  /** @param {Op} op */
  bodiesOf(op) {
    return this.#bodies.get(op) ?? [];
  }

  /**
   * Returns the graph of which a value is an input.
   * @param {Value} value
   */
  takerOf(value) {
    return this.#inputOf.get(value);
  }

  /** @param {Value} value */
  returnedBy(value) {
    return this.#outputOf.get(value) ?? [];
  }

  /**
   * Returns the first answer that `ask` gives for this op or those around it, nearest first.
   * @template Answer
   * @param {Op} op
   * @param {(op: Op) => Answer | undefined} ask
   */
  around(op, ask) {
    const near = new Set([op]);
    for (const next of near) {
      const answer = ask(next);
      if (answer) return answer;
      for (const user of present(next.results).flatMap((value) => this.usersOf(value)))
        near.add(user);
      for (const producer of present(next.operands.map((v) => v && this.producerOf(v))))
        near.add(producer);
    }
  }
}

/** @type {(graph: Graph) => Link[]} */
function linksOfCalls({ callers, inputs, outputs }) {
  return callers.flatMap((op) => [
    ...inputs.map(
      /** @returns {Link} */ (at) => ({
        source: { side: "start", at: op },
        target: { side: "value", at },
        kind: "call",
      }),
    ),
    ...outputs.map(
      /** @returns {Link} */ (at) => ({
        source: { side: "value", at },
        target: { side: "end", at: op },
        kind: "return",
      }),
    ),
  ]);
}
