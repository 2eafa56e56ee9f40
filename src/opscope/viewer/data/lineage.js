// The life of each op through a series of passes, as `series/lineage.py` found it.

import { cached } from "#viewer/data/collections.js";
import { summed } from "#viewer/data/payload.js";

/**
 * @import { Op, Payload } from "#viewer/data/payload.js"
 * @import { EventRow, SeriesData } from "#viewer/data/schema.js"
 *
 * @typedef {object} LifeEvent
 * @property {number} life
 * @property {number} step
 * @property {EventRow["kind"]} kind
 * @property {Op} op As the step left it, or as it was when the step removed it.
 * @property {number[]} others The lives that it was made from, or that took its place.
 * @property {number} closest The one of those that stands for it, or -1.
 * @property {string[]} what
 */

export class Lineage {
  #series;
  #ops;
  #graphAt;

  /**
   * @param {SeriesData} series
   * @param {Payload} payload
   */
  constructor(series, { graphs, tables }) {
    this.#series = series;
    this.#ops = tables.ops;
    this.#graphAt = cached((/** @type {number} */ graph) => {
      const ops = summed(graphs[graph].model.ops).map((row) => tables.ops[row]);
      const lives = summed(series.lives[graph]);
      return {
        opOf: new Map(lives.map((life, place) => [life, ops[place]])),
        lifeOf: new Map(lives.map((life, place) => [ops[place], life])),
      };
    });
  }

  /** @type {(op: Op, step: number) => number} */
  lifeOf(op, step) {
    return this.#at(step).lifeOf.get(op) ?? -1;
  }

  /** @type {(life: number, step: number) => Op | undefined} */
  opOf(life, step) {
    return this.#at(step).opOf.get(life);
  }

  /** @type {(life: number) => LifeEvent[]} */
  eventsOf(life) {
    const { events, kin } = this.#series;
    const op = this.opOf(life, 0);
    /** @type {LifeEvent[]} */
    const start = op
      ? [{ life, step: 0, kind: "present", op, others: [], closest: -1, what: [] }]
      : [];
    return start.concat(
      events[life].map((row) => ({ ...row, life, op: this.#ops[row.op], others: kin[row.others] })),
    );
  }

  /**
   * Returns what stands for a life at a step: itself, or what it came from or turned into.
   * @type {(life: number, step: number) => Op | undefined}
   */
  standInAt(life, step) {
    while (life >= 0 && !this.opOf(life, step)) {
      const events = this.eventsOf(life);
      life = events[events[0].step > step ? 0 : events.length - 1].closest;
    }
    return this.opOf(life, step);
  }

  /**
   * Returns the events of a life and its ancestors in pass order, but for the ancestors' ends.
   * @param {number} life
   */
  history(life) {
    const family = this.#family(life);
    const events = family.flatMap((member) => this.eventsOf(member));
    const told = events.filter((event) => event.life === life || event.kind !== "removed");
    return {
      events: told.sort((a, b) => a.step - b.step),
      complete: family.length <= this.#series.mostAncestors + 1,
    };
  }

  /**
   * Returns a life and its ancestors. One too many means that there are more.
   * @param {number} life
   */
  #family(life) {
    const found = new Set([life]);
    for (const next of found) {
      for (const other of this.eventsOf(next)[0].others) {
        if (found.size <= this.#series.mostAncestors + 1) found.add(other);
      }
    }
    return [...found];
  }

  /** @param {number} step */
  #at(step) {
    return this.#graphAt(this.#series.steps[step].graph);
  }
}
