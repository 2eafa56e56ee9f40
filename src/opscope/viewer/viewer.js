// The page's state, and every action that changes it.

import { Address } from "#viewer/address.js";
import { SMALLEST_READABLE } from "#viewer/canvas/camera.js";
import { isLit } from "#viewer/canvas/painter.js";
import { Pane } from "#viewer/canvas/pane.js";
import { present } from "#viewer/data/collections.js";
import { groupsByDepth } from "#viewer/data/groups.js";
import { reach } from "#viewer/data/reach.js";
import { byId, notify, scrollPanelsTo } from "#viewer/dom.js";
import { boxesOf } from "#viewer/modes/changes.js";
import { showDetails, showHeading } from "#viewer/panels/details.js";
import { Outline } from "#viewer/panels/outline.js";
import { Search } from "#viewer/panels/search.js";
import { showTrace } from "#viewer/panels/trace.js";
import { Theme } from "#viewer/theme.js";

/**
 * @import { Content } from "#viewer/dom.js"
 * @import { Command } from "#viewer/keys.js"
 * @import { Direction } from "#viewer/data/reach.js"
 * @import { Highlights, Marking, Target } from "#viewer/canvas/painter.js"
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Op, Payload, Value } from "#viewer/data/payload.js"
 * @import { Point } from "#viewer/layout/place.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Carry } from "#viewer/modes/carrying.js"
 * @import { Place } from "#viewer/panels/search.js"
 * @typedef {{ pane: Pane, box?: Box, op?: Op, value?: Value }} Selection
 *
 * @typedef {object} Mode What a diff or a series of passes adds to the viewer.
 * @property {Graph[]} graphs One for each pane, at first.
 * @property {Command[]} [commands]
 * @property {(viewer: Viewer) => void} [attach]
 * @property {(view: URLSearchParams) => void} [restore] Before the panes are restored.
 * @property {(view: URLSearchParams) => void} [restored]
 * @property {() => void} [start] Where the address names no place.
 * @property {(view: URLSearchParams) => void} [describe]
 * @property {(pane: Pane) => Box[]} [openAtFirst]
 * @property {() => void} [selected]
 * @property {() => void} [refresh]
 * @property {() => void} [repainted] Also after a change of theme.
 * @property {(pane: Pane) => { boxes: Box[], markings: Marking[], notes?: Highlights["notes"] }} [highlights]
 * @property {(pane: Pane, op: Op) => Content} [about]
 * @property {() => Content[] | undefined} [details] Of a choice that is not in the pane's graph.
 */

const ROOM_FOR_THE_OUTLINE = "(min-width: 641px) and (min-height: 501px)";

export class Viewer {
  /** @type {Direction | undefined} */
  trace;
  /** @type {Highlights["lit"]} */ #lit;
  /** @type {Set<Op>} */ #traced = new Set();

  /**
   * @param {Payload} payload
   * @param {Mode} mode
   */
  constructor({ look, tables, report }, mode) {
    this.mode = mode;
    this.report = report;
    this.theme = new Theme(look, () => this.refresh());

    /** @type {Pane[]} */
    this.panes = mode.graphs.map((graph) => new Pane(graph, this));
    /** @type {Selection} */
    this.selection = { pane: this.panes[0] };
    /** @type {Selection} */
    this.traceStart = this.selection;
    /** @type {Search} */
    this.search = new Search(this);
    /** @type {Outline} */
    this.outline = new Outline(this, !mode.refresh && matchMedia(ROOM_FOR_THE_OUTLINE).matches);
    byId("panes").replaceChildren(...this.panes.map((pane) => pane.element));
    mode.attach?.(this);
    for (const pane of this.panes) pane.measure();
    /** @type {Address} */
    this.address = new Address(this, tables.values);
  }

  get palette() {
    return this.theme.palette;
  }

  /** @type {(pane: Pane, target: Target | undefined, pixel: Point, double: boolean) => boolean} */
  tapped(pane, { box, value, isButton, isLandmark, action } = {}, pixel, double) {
    const { arrangement, graph, camera } = pane;
    if (action) {
      action();
      return true;
    }
    if (box && isLandmark && (arrangement.isOpen(box) || !pane.isInView(box) || pane.isFarOut)) {
      this.visit(pane, box);
      return true;
    }
    this.select(box ? selectionOf(pane, box) : { pane, value });
    if (box || value) scrollPanelsTo(byId("details"));
    if (!box) return false;
    const ends = graph.scene.otherEnds(box).length;
    if (!(isButton || double || (box.kind === "tag" && ends === 1))) return false;
    if (box.level || ends) this.activate(pixel);
    else if (camera.scale < SMALLEST_READABLE) this.goToBox(pane, box);
    return true;
  }

  /**
   * Opens or closes the selected group, or follows the selected tag or call.
   * @param {Point} [pixel]
   */
  activate(pixel) {
    const { pane, box } = this.selection;
    if (!box) return;
    const shown = pane.arrangement.shownFor(box);
    const [end] = pane.graph.scene.otherEnds(shown);
    if (shown.level) {
      pane.setOpen([shown], !pane.arrangement.isOpen(shown), shown, pixel);
      const staysUnderThePointer = pixel && pane.showsEnoughOf(shown);
      if (pane.arrangement.isOpen(shown) && !staysUnderThePointer) pane.showGroup(shown);
      this.select(this.selection);
    } else if (end) this.openGroup(pane, end);
  }

  /**
   * Opens or closes every group inside the selected one, or else in the whole graph.
   * @param {boolean} open
   */
  setAllOpen(open) {
    const { pane, box } = this.selection;
    const { boxes, canvas } = pane.graph.scene;
    const group = box?.level ? box : canvas;
    pane.setOpen(boxes.slice(group.number, group.end), open, box ?? pane.nearest() ?? canvas);
    this.select(this.selection);
  }

  /**
   * Opens the groups down to a depth and closes the others. Only an infinite depth opens idioms.
   * @param {number} depth
   */
  setDepth(depth) {
    this.#rearrange((pane) => {
      const { scene } = pane.graph;
      const all = scene.boxes.filter((box) => box.level && box.card);
      const levels = groupsByDepth(scene).slice(0, depth);
      pane.display(pane.graph, depth === Infinity ? all : levels.flat().filter((box) => box.card));
    });
  }

  /** Lets the flow run the other way. */
  turn() {
    const direction = this.panes[0].graph.scene.direction === "down" ? "right" : "down";
    this.#rearrange((pane) => pane.display(pane.graph, pane.arrangement.openGroups, direction));
  }

  /**
   * Changes each pane. A selection that is being read holds still, or else the graph is fitted.
   * @param {(pane: Pane) => void} change
   */
  #rearrange(change) {
    for (const pane of this.panes) {
      const [box] = pane.highlights.selected;
      const holds = box && !pane.isFitted && pane.isInView(box);
      const { x, y } = pane.arrangement.rectOf(box ?? pane.graph.scene.canvas);
      const pixel = pane.camera.toPixel([x, y]);
      change(pane);
      if (holds) pane.hold(box, pixel);
      else pane.camera.fit(pane.arrangement.bounds);
    }
    this.settle();
  }

  /**
   * Opens or closes a group that may be anywhere, and brings it into view.
   * @type {(pane: Pane, group: Box) => void}
   */
  toggleGroup(pane, group) {
    const { isFitted } = pane;
    pane.setOpen([group], !pane.arrangement.isOpen(group), group);
    if (isFitted) pane.camera.fit(pane.arrangement.bounds);
    else pane.showGroup(group);
    this.select(selectionOf(pane, group));
  }

  /**
   * Selects a box and goes there: to the whole of an open group, or else to reading size.
   * @type {(pane: Pane, box: Box) => void}
   */
  visit(pane, box) {
    if (!pane.arrangement.isOpen(box)) return this.goToBox(pane, box);
    pane.fit(box);
    this.select(selectionOf(pane, box));
  }

  /** @type {(pane: Pane, box: Box) => void} */
  openGroup(pane, box) {
    pane.arrangement.setOpen([box], true);
    pane.reveal([box]);
    if (box.level) pane.showGroup(box);
    this.select(selectionOf(pane, box));
  }

  /** @type {(pane: Pane, box: Box) => void} */
  goToBox(pane, box) {
    this.goTo(selectionOf(pane, box));
  }

  /** @type {(pane: Pane, op: Op) => void} */
  goToOp(pane, op) {
    this.goTo({ pane, op, box: pane.graph.scene.boxOf(op) });
  }

  /**
   * Selects one op of several, and puts them all in the middle.
   * @type {(pane: Pane, op: Op, ops: Op[]) => void}
   */
  goToOps(pane, op, ops) {
    const box = pane.graph.scene.boxOf(op);
    pane.reveal(present([box, ...boxesOf(ops, pane.graph)]), true);
    this.select({ pane, op, box });
  }

  /**
   * Selects a value. A weight or a constant has no box, so then the view stays where it is.
   * @type {(pane: Pane, value: Value) => void}
   */
  goToValue(pane, value) {
    this.goTo({ pane, value, box: boxOfValue(value, pane.graph) });
  }

  /** @param {Selection} selection */
  goTo(selection) {
    selection.pane.reveal(present([selection.box]));
    this.select(selection);
  }

  /**
   * Changes the selection. A trace stays as it is while the selection moves along it.
   * @param {Selection} selection
   */
  select(selection) {
    const { box, op, value } = selection;
    const isAlong = this.#isOnTrace(selection);
    this.selection = selection;
    if (!isAlong) this.setTrace(box || op || value ? this.trace : undefined);
    if (op && !box) notify(`This ${op.type} is not drawn`);
    this.mode.selected?.();
    this.settle();
    if (box || op || value) showHeading();
  }

  /** @param {Selection} selection */
  #isOnTrace({ pane, box, op, value }) {
    const lit = pane === this.traceStart.pane ? this.#lit : undefined;
    if (!lit) return false;
    if ((op && this.#traced.has(op)) || (value && lit.values.has(value))) return true;
    return !!box && isLit(box, { lit });
  }

  /**
   * Keeps the selection, the trace and the search when a pane has changed its graph.
   * @param {Carry} carry
   */
  carryOver(carry, selection = carry(this.selection)) {
    const { trace } = this;
    this.selection = selection;
    this.search.carryOver(carry);
    this.setTrace(trace, trace ? carry(this.traceStart) : selection);
    if (trace && !this.trace) notify("The trace ends, as its start is not in this graph");
    this.mode.selected?.();
    this.settle();
  }

  /** @param {Direction} direction */
  toggleTrace(direction) {
    this.setTrace(this.trace === direction ? undefined : direction);
    this.settle();
  }

  /** @param {Direction | undefined} direction */
  setTrace(direction, start = this.selection) {
    const { pane, box, op, value } = start;
    const { model, scene } = pane.graph;
    [this.trace, this.#lit] = [undefined, undefined];
    this.traceStart = start;
    if (!direction || !(box || op || value)) return;
    const ops = op ? [op] : box?.kind === "group" && !value ? scene.opsIn(box) : [];
    const pills = ops.length ? [] : (box?.level?.children ?? []).map((child) => child.value);
    const found = reach(model, direction, ops, present([value, ...pills]));
    // A constant that many ops share is folded into the first of them, which it must not light.
    const shown = [...found.ops].filter((reached) => reached === op || !scene.isFolded(reached));
    [this.trace, this.#traced] = [direction, found.ops];
    this.#lit = { direction, start: box, counts: scene.tally(shown).counts, values: found.values };
  }

  /** @type {(query: string, within?: Place) => void} */
  searchFor(query, within) {
    this.search.set(query, within);
    this.search.bringIntoView();
    this.refresh();
    this.address.push();
  }

  /** Ends a step that the browser's back button should undo. */
  settle() {
    this.show();
    this.address.push();
  }

  show() {
    this.mode.refresh?.();
    showDetails(this);
    showTrace(this);
    this.refresh();
  }

  /** Repaints after a change to what is highlighted. */
  refresh() {
    for (const pane of this.panes) {
      const { box, value } =
        pane === this.selection.pane ? this.selection : /** @type {Selection} */ ({});
      const { boxes = [], markings = [], notes = [] } = this.mode.highlights?.(pane) ?? {};
      pane.highlights = {
        selected: present([box, ...boxes]),
        focus: box,
        value,
        markings: [...markings, ...this.search.markings(pane)],
        notes,
        lit: pane === this.selection.pane ? this.#lit : undefined,
      };
      pane.repaint();
    }
    this.mode.repainted?.();
    this.outline.invalidate();
    this.moved();
  }

  /** @param {Pane} pane */
  rendered(pane) {
    this.outline.follow(pane);
  }

  moved() {
    this.address.update();
  }
}

/**
 * Returns the card of a value's producer, or else its pill.
 * @type {(value: Value, graph: Graph) => Box | undefined}
 */
export function boxOfValue(value, { model, scene }) {
  const producer = model.producerOf(value);
  return producer && !scene.isFolded(producer) ? scene.boxOf(producer) : scene.pillOf(value);
}

/** @type {(pane: Pane, box: Box) => Selection} */
export function selectionOf(pane, box) {
  return { pane, box, op: box.op, value: box.value };
}
