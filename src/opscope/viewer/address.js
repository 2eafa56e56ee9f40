// Keeps the view in the URL's fragment, so that back works and a place can be shared.

import { clamp, present } from "#viewer/data/collections.js";
import { DIRECTIONS } from "#viewer/data/scene.js";
import { notify } from "#viewer/dom.js";
import { centreOf, overlap } from "#viewer/layout/rects.js";

/**
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Value } from "#viewer/data/payload.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Selection, Viewer } from "#viewer/viewer.js"
 */

const QUIET_MS = 150;

export class Address {
  /** Whether the page has an address, which a notebook's frame and JupyterLab's tab have not. */
  exists = !["about:", "blob:", "data:"].includes(location.protocol);
  #viewer;
  #values;
  #timer = 0;
  /** Whether the present entry of the history is still being made, and so is replaced. */
  #isUnfinished = false;
  #isDraft = false;

  /**
   * @param {Viewer} viewer
   * @param {Value[]} values
   */
  constructor(viewer, values) {
    this.#viewer = viewer;
    this.#values = values;
    // Unlike hashchange, this comes before a pending update can overwrite the entry.
    addEventListener("popstate", () => this.restore());
    // The entry that an action leaves behind must have the view as it was just before.
    for (const type of ["keydown", "pointerdown", "beforeinput"]) {
      addEventListener(type, (event) => ("repeat" in event && event.repeat) || this.#flush(), true);
    }
  }

  get fragment() {
    const { panes, selection, trace, traceStart, search, mode } = this.#viewer;
    const view = new URLSearchParams();
    mode.describe?.(view);
    const put = (/** @type {string} */ key, /** @type {string | undefined} */ text) =>
      text && view.set(key, text);
    put("select", this.#nameOf(selection));
    put(trace ?? "", trace && traceStart && this.#nameOf(traceStart));
    put("q", search.query);
    put("in", search.within && this.#nameOf(search.within));
    put("hit", search.current < 0 ? "" : `${search.current + 1}`);
    const { direction, firstDirection } = panes[0].graph.scene;
    put("direction", direction === firstDirection ? "" : direction);
    panes.forEach(({ arrangement, camera, isFitted }, index) => {
      const centre = centreOf(camera.view).map(Math.round);
      view.set(keyOf("open", index), rangesOf(arrangement.openGroups, arrangement.scene.boxes));
      const at = [...centre, Number(camera.scale.toPrecision(3))].join("_");
      view.set(keyOf("at", index), isFitted ? "fit" : at);
    });
    if (!panes.every((pane) => pane.isFitted)) view.set("size", sizeOf(panes[0]));
    return `#${view}`;
  }

  /** Adds one entry to the browser's history for all that a single action does. */
  push() {
    if (this.fragment === location.hash && !this.#isDraft) return;
    this.#write(this.#isUnfinished || this.#isDraft ? "replaceState" : "pushState");
    this.#isDraft = false;
    this.#finishSoon();
  }

  /** Adds an entry for a query that is being typed, which the next action takes over. */
  draft() {
    if (!this.#isDraft) this.#write("pushState");
    this.#isDraft = true;
  }

  #finishSoon() {
    this.#isUnfinished = true;
    queueMicrotask(() => {
      this.#isUnfinished = false;
    });
  }

  /** @param {"pushState" | "replaceState"} method */
  #write(method) {
    const { fragment } = this;
    if (!this.exists || (method === "replaceState" && fragment === location.hash)) return;
    try {
      history[method](null, "", location.href.split("#")[0] + fragment);
    } catch (error) {
      // Some sandboxes refuse this, as Safari does when it happens too often. All else still works.
      if (!(error instanceof DOMException)) throw error;
    }
  }

  /** Updates the address after a pause, as browsers limit how often it may change. */
  update() {
    clearTimeout(this.#timer);
    if (!this.exists) return;
    this.#timer = setTimeout(() => this.#flush(), QUIET_MS);
  }

  #flush() {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#write("replaceState");
  }

  /** Shows the view in the address. What makes no sense for this page keeps its default. */
  restore() {
    const viewer = this.#viewer;
    const fragment = location.hash || document.documentElement.dataset.view || "";
    const view = new URLSearchParams(fragment.slice(1));
    this.#isDraft = false;
    this.#finishSoon();
    viewer.mode.restore?.(view);
    const placed = viewer.panes.map((pane, index) => this.#restorePane(pane, index, view));
    const { pane, box: group } = this.#selectionNamed(view.get("in"));
    viewer.search.set(
      view.get("q") ?? "",
      group && { pane, box: group },
      Number(view.get("hit")) - 1,
    );
    viewer.selection = this.#selectionNamed(view.get("select"));
    const trace = /** @type {const} */ (["upstream", "downstream"]).find((key) => view.has(key));
    viewer.setTrace(trace, this.#selectionNamed(view.get(trace ?? "")));
    if (placed[0]) viewer.mode.restored?.(view);
    else {
      const { box, op } = viewer.selection;
      if (box || op) viewer.goTo(viewer.selection);
      else viewer.mode.start?.();
    }
    viewer.show();
    if (view.get("size") !== sizeOf(viewer.panes[0])) {
      for (const pane of viewer.panes) adapt(pane, view.get("size") ?? "");
    }
    this.#tellWhatIsMissing(view);
    this.#write("replaceState");
  }

  /** @param {URLSearchParams} view */
  #tellWhatIsMissing(view) {
    const shown = new URLSearchParams();
    this.#viewer.mode.describe?.(shown);
    const names = ["select", "upstream", "downstream", "in"].map((key) => view.get(key));
    const missing = [
      ...present(names).filter((name) => !this.#nameOf(this.#selectionNamed(name))),
      ...["step", "heat"]
        .filter((key) => view.has(key) && view.get(key) !== shown.get(key))
        .map((key) => `${key} ${view.get(key)}`),
    ];
    if (missing.length) notify(`This page has no ${[...new Set(missing)].join(" and no ")}`);
  }

  /** @type {(pane: Pane, index: number, view: URLSearchParams) => boolean} */
  #restorePane(pane, index, view) {
    const { scene } = pane.graph;
    const ranges = view.get(keyOf("open", index));
    const atFirst = this.#viewer.mode.openAtFirst?.(pane) ?? scene.openAtFirst;
    const direction =
      DIRECTIONS.find((way) => way === view.get("direction")) ?? scene.firstDirection;
    pane.display(pane.graph, ranges === null ? atFirst : boxesIn(ranges, scene.boxes), direction);
    if (view.get(keyOf("at", index)) === "fit") {
      pane.camera.fit(pane.arrangement.bounds);
      return true;
    }
    const [x, y, scale] = (view.get(keyOf("at", index)) ?? "").split("_").map(Number);
    if (!(Number.isFinite(x + y) && scale > 0)) {
      pane.start();
      return false;
    }
    pane.camera.scale = clamp(scale, 1e-6, 10);
    pane.camera.pin([x, y]);
    return true;
  }

  /**
   * Returns a selection's name, such as `op637`, with the id that `opscope find` prints.
   * @param {Selection} selection
   */
  #nameOf({ pane, box, op, value }) {
    const parts = present([
      op && `op${pane.graph.model.idOf(op)}`,
      value && `value${value.row}`,
      box && box !== (op && pane.graph.scene.boxOf(op)) && `box${box.number}`,
    ]);
    return parts.length && pane !== this.#viewer.panes[0]
      ? ["new", ...parts].join(".")
      : parts.join(".");
  }

  /** @type {(name: string | null) => Selection} */
  #selectionNamed(name) {
    const { panes } = this.#viewer;
    const pane = panes[name?.startsWith("new") ? panes.length - 1 : 0];
    const number = (/** @type {string} */ kind) => Number(name?.match(`${kind}(\\d+)`)?.[1]);
    const { model, scene } = pane.graph;
    const op = model.withId(number("op"));
    const box = scene.boxes[number("box")] ?? (op && scene.boxOf(op));
    return { pane, op, box, value: this.#values[number("value")] };
  }
}

/** @param {Pane} pane */
function sizeOf({ camera }) {
  return `${Math.round(camera.width)}_${Math.round(camera.height)}`;
}

/**
 * Makes the best of a view that was set in a pane of another size: the selection stays in sight if
 * it was, and so does some card.
 * @type {(pane: Pane, size: string) => void}
 */
function adapt(pane, size) {
  const { camera, arrangement, highlights } = pane;
  if (pane.isFitted) return;
  const [width, height] = size.split("_").map((pixels) => Number(pixels) / camera.scale);
  const [x, y] = centreOf(camera.view);
  const theirs = height
    ? { x: x - width / 2, y: y - height / 2, width, height }
    : arrangement.bounds;
  const [selected] = highlights.selected;
  const wasSeen = selected && overlap(arrangement.rectOf(selected), theirs);
  const box = wasSeen ? selected : pane.nearest() ? undefined : pane.nearestAnywhere();
  if (box && !(arrangement.isOpen(box) && pane.nearest())) camera.approach(arrangement.rectOf(box));
}

/** @type {(name: string, pane: number) => string} */
function keyOf(name, pane) {
  return pane ? `${name}${pane + 1}` : name;
}

/**
 * Returns groups as ranges, such as `3.7-90`, each with all groups between two boxes.
 * @type {(groups: Box[], boxes: Box[]) => string}
 */
function rangesOf(groups, boxes) {
  const isOpen = new Set(groups);
  const ranges = [];
  let range;
  for (const group of groups.toSorted((a, b) => a.number - b.number)) {
    let before = group.number - 1;
    while (!boxes[before].level) before--;
    if (range && isOpen.has(boxes[before])) range[1] = group.number;
    else {
      range = [group.number];
      ranges.push(range);
    }
  }
  return ranges.map((ends) => ends.join("-")).join(".");
}

/** @type {(ranges: string, boxes: Box[]) => Box[]} */
function boxesIn(ranges, boxes) {
  return present(ranges.split(".")).flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return boxes.slice(first, last + 1).filter((box) => box.level && box.card);
  });
}
