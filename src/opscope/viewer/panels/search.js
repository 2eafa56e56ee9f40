// The search field and its list of hits.

import { present } from "#viewer/data/collections.js";
import { nameOf } from "#viewer/data/groups.js";
import { detailPatterns, find, whyNothingMatches } from "#viewer/data/query.js";
import { isInside } from "#viewer/data/scene.js";
import {
  button,
  byId,
  count,
  element,
  labelled,
  list,
  notify,
  scrollPanelsTo,
} from "#viewer/dom.js";

/**
 * @import { Marking } from "#viewer/canvas/painter.js"
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Op } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Carry } from "#viewer/modes/carrying.js"
 * @import { Viewer } from "#viewer/viewer.js"
 * @typedef {{ pane: Pane, box: Box }} Place
 */

const FIRST_HITS = 40;
const MOST_HITS_ABOVE = 500;
const SHORTEST_CUT = 16;

export class Search {
  field = /** @type {HTMLInputElement} */ (byId("query"));
  /** @type {Place | undefined} The group to which the search is limited. */ within;
  /** The index of the hit that was last gone to, or -1. */ current = -1;
  /** @type {{ pane: Pane, op: Op }[]} */ #hits = [];
  /** @type {Map<Pane, Marking>} */ #markings = new Map();
  #section = byId("hits");
  #problem = "";
  #viewer;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
    this.field.addEventListener("input", () => {
      this.within = undefined;
      this.run();
      this.bringIntoView();
      viewer.refresh();
      viewer.address.draft();
    });
    for (const part of [this.field, this.#section]) {
      part.addEventListener("keydown", (event) => {
        const { key, target, shiftKey, isComposing } = event;
        if (isComposing || (key === "Enter" && target !== part)) return;
        if (key === "Enter") this.#enter(shiftKey ? -1 : 1);
        else if (key === "ArrowDown") this.step(1);
        else if (key === "ArrowUp") this.step(-1);
        else if (key === "Escape") /** @type {HTMLElement} */ (target).blur();
        else return;
        event.preventDefault();
      });
    }
  }

  get query() {
    return this.field.value.trim();
  }

  /** The patterns to mark in an op's details, if the query has any hits. */
  get inDetails() {
    const { model } = this.#viewer.selection.pane.graph;
    return this.#hits.length ? detailPatterns(model, this.query) : [];
  }

  /** @type {(query: string, within?: Place, current?: number) => void} */
  set(query, within, current = -1) {
    [this.field.value, this.within] = [query, within];
    this.run(current);
  }

  /**
   * Searches a pane's new graph, in the same group and with the same hit.
   * @param {Carry} carry
   */
  carryOver(carry) {
    const { within } = this;
    const box = within && carry(within).box;
    if (within && !box) notify(`${nameOf(within.box)} is gone, so the whole graph is searched`);
    const hit = this.#hits[this.current];
    const wanted = [this.#viewer.selection.op, hit && carry(hit).op];
    this.within = within && box && { pane: within.pane, box };
    this.run();
    const places = wanted.map((op) => this.#hits.findIndex((its) => its.op === op));
    this.current = places.findLast((place) => place >= 0) ?? -1;
    this.#show();
  }

  /** On a phone, the side panel scrolls as a whole and may have left the hits behind. */
  bringIntoView() {
    if (this.query) scrollPanelsTo(this.#section);
  }

  run(current = -1) {
    const { query, within } = this;
    const panes = !query ? [] : within ? [within.pane] : this.#viewer.panes;
    [this.#hits, this.#problem] = [[], ""];
    this.#markings.clear();
    try {
      for (const pane of panes) {
        const { model, scene } = pane.graph;
        const ops = find(model, query).filter(
          (op) => !within || isInside(scene.boxOf(op) ?? scene.canvas, within.box),
        );
        this.#hits = this.#hits.concat(ops.map((op) => ({ pane, op })));
        this.#markings.set(pane, { name: "mark", sign: "", ...scene.tally(ops) });
      }
      const models = panes.map((pane) => pane.graph.model);
      if (query && !this.#hits.length) this.#problem = whyNothingMatches(models, query);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.#problem = error.message;
    }
    this.current = current in this.#hits ? current : -1;
    this.#show();
  }

  /** @param {Pane} pane */
  markings(pane) {
    return present([this.#markings.get(pane)]);
  }

  /** @param {number} by */
  step(by) {
    const total = this.#hits.length;
    if (total) this.#goTo((Math.max(this.current, by < 0 ? 0 : -1) + by + total) % total);
  }

  /**
   * Goes to a hit and leaves the field, so that letters are keys again while Enter still steps.
   * @param {number} by
   */
  #enter(by) {
    this.step(by);
    if (this.#hits.length) this.#section.focus({ preventScroll: true });
  }

  /** @param {number} index */
  #goTo(index) {
    this.current = index;
    this.#show();
    this.#viewer.goToOp(this.#hits[index].pane, this.#hits[index].op);
  }

  #show() {
    const section = this.#section;
    section.hidden = !this.query;
    const skipped = this.current > MOST_HITS_ABOVE ? this.current - FIRST_HITS : 0;
    const first = FIRST_HITS + Math.max(this.current - skipped, 0);
    const name = (/** @type {Op} */ op) => op.name || op.results[0]?.name || "";
    const shortName = withoutCommonStart(this.#hits.map(({ op }) => name(op)));
    const shortScope = withoutCommonStart(this.#hits.map(({ op }) => op.scope.path));
    const rows = list(
      this.#hits.slice(skipped),
      ({ pane, op }, row) => {
        const index = skipped + row;
        const place = present([
          `%${pane.graph.model.idOf(op)}`,
          pane.element.dataset.side,
          !pane.graph.scene.boxOf(op) && "not drawn",
          !name(op).includes(op.scope.path) && shortScope(op.scope.path),
        ]);
        const made = button(
          "row",
          () => this.#goTo(index),
          element("span", "", element("b", "", op.type), " ", shortName(name(op))),
          element("small", "", place.join(" · ")),
        );
        if (index === this.current) made.ariaCurrent = "true";
        return made;
      },
      first,
    );
    const scrolled = this.current < 0 ? 0 : section.scrollTop;
    const hadFocus = section.contains(document.activeElement);
    section.replaceChildren(this.#status(), rows);
    if (hadFocus) section.focus({ preventScroll: true });
    if (this.current < 0) return;
    section.scrollTop = scrolled;
    scrollPanelsTo(section.querySelector("[aria-current]"));
  }

  #status() {
    const { within, current } = this;
    const total = count(this.#hits.length, "op");
    const widen = () => this.#viewer.searchFor(this.query);
    return element(
      "p",
      "status muted",
      current < 0 ? total : `${count(current + 1)} of ${total}`,
      within && ` in ${nameOf(within.box)} `,
      within && labelled("Search the whole graph", button("link", widen, "×")),
      this.#problem && `. ${this.#problem}`,
    );
  }
}

/**
 * Returns a function that cuts off the levels with which all these paths start, if they are long.
 * @param {string[]} paths
 */
function withoutCommonStart(paths) {
  let common = paths.length > 1 ? paths[0] : "";
  for (const path of paths) while (!path.startsWith(common)) common = common.slice(0, -1);
  const cut = common.lastIndexOf("/");
  return (/** @type {string} */ path) => (cut < SHORTEST_CUT ? path : `…${path.slice(cut)}`);
}
