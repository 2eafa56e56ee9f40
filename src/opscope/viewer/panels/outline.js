// The tree of groups in the side panel. A row is unfolded exactly when its group is open.

import { present } from "#viewer/data/collections.js";
import { groupsByDepth, nameOf, subgroupsOf } from "#viewer/data/groups.js";
import { button, byId, count, element, labelled, setChildren } from "#viewer/dom.js";
import { figuresOf } from "#viewer/panels/figures.js";

/**
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Figure } from "#viewer/panels/figures.js"
 * @import { Viewer } from "#viewer/viewer.js"
 * @typedef {{ group: Box, depth: number }} Row
 * @typedef {{ state: string, made: HTMLElement }} Built
 */

const ROW_PIXELS = 22;
const INDENT_PIXELS = 11;
const DEEPEST_INDENT = 10;
const SPARE_ROWS = 6;

export class Outline {
  /** Whether groups go by their last figure, and not in reading order. */
  isSorted = false;
  #viewer;
  #section = /** @type {HTMLDetailsElement} */ (byId("outline"));
  #scroller = byId("outline-rows");
  #list = this.#scroller.appendChild(element("ul"));
  /** @type {Row[]} */ #rows = [];
  /** @type {Box | undefined} */ #current;
  /** @type {Map<Box, Built>} */ #built = new Map();
  #firstBuilt = 0;
  #isStale = true;

  /**
   * @param {Viewer} viewer
   * @param {boolean} unfolded
   */
  constructor(viewer, unfolded) {
    this.#viewer = viewer;
    this.#section.open = unfolded;
    this.#section.addEventListener("toggle", () => this.follow(viewer.selection.pane));
    // There may be many thousands of rows, so only those in view are built.
    this.#scroller.addEventListener("scroll", () => {
      if (Math.abs(this.#firstWanted() - this.#firstBuilt) > SPARE_ROWS / 2) this.#build();
    });
    const actions = {
      "close-all": () => viewer.setDepth(0),
      shallower: () => viewer.setDepth(Math.max(Math.ceil(this.#depth()) - 1, 0)),
      deeper: () => viewer.setDepth(Math.floor(this.#depth()) + 1),
      "open-all": () => viewer.setDepth(Infinity),
      direction: () => viewer.turn(),
      theme: () => viewer.theme.toggle(),
    };
    for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  }

  /** Has the rows made anew when the pane has next been painted. */
  invalidate() {
    this.#isStale = true;
  }

  /**
   * Marks the group that a pane is in, and scrolls to it.
   * @param {Pane} pane
   */
  follow(pane) {
    if (pane !== this.#viewer.selection.pane) return;
    const wasStale = this.#isStale;
    if (wasStale) this.#showControls(pane);
    if (!this.#section.open) return;
    const current = pane.trail.findLast((box) => box.ops && !box.level?.isIdiom);
    if (!wasStale && current === this.#current) return;
    if (wasStale) this.#rows = rowsOf(pane, this.isSorted);
    this.#list.style.height = `${this.#rows.length * ROW_PIXELS}px`;
    if (current !== this.#current) this.#scrollTo(current);
    [this.#isStale, this.#current] = [false, current];
    this.#build();
  }

  /** @param {Pane} pane */
  #showControls({ graph }) {
    const depth = this.#depth();
    byId("depth").textContent = Number.isInteger(depth) ? `${depth}` : `${Math.floor(depth)}+`;
    byId("direction").textContent = graph.scene.direction === "down" ? "→" : "↓";
    byId("outline-headings").replaceChildren(
      ...figuresOf(graph).map(({ heading }) => element("span", "figure", heading)),
    );
  }

  /** Returns how many levels are wholly open, and a half more if some of the next one is. */
  #depth() {
    const { graph, arrangement } = this.#viewer.selection.pane;
    const isOpen = (/** @type {Box} */ group) => arrangement.isOpen(group);
    const levels = groupsByDepth(graph.scene);
    const depth = levels.findIndex((groups) => !groups.every(isOpen));
    if (depth < 0) return levels.length;
    const isShown = (/** @type {Box} */ group) => arrangement.shownFor(group) === group;
    return levels[depth].some((group) => isOpen(group) && isShown(group)) ? depth + 0.5 : depth;
  }

  /** @param {Box | undefined} group */
  #scrollTo(group) {
    const top =
      Math.max(
        this.#rows.findIndex((row) => row.group === group),
        0,
      ) * ROW_PIXELS;
    const { scrollTop, clientHeight } = this.#scroller;
    if (top < scrollTop || top + ROW_PIXELS > scrollTop + clientHeight) {
      this.#scroller.scrollTop = top - clientHeight / 2;
    }
  }

  #firstWanted() {
    return Math.max(Math.floor(this.#scroller.scrollTop / ROW_PIXELS) - SPARE_ROWS, 0);
  }

  #build() {
    const { pane } = this.#viewer.selection;
    const focused = /** @type {HTMLElement | null} */ (this.#list.querySelector(":focus"));
    const figures = figuresOf(pane.graph);
    const first = this.#firstWanted();
    const inView = Math.ceil(this.#scroller.clientHeight / ROW_PIXELS);
    const rows = this.#rows.slice(first, first + inView + 2 * SPARE_ROWS);
    this.#firstBuilt = first;
    this.#list.style.paddingTop = `${first * ROW_PIXELS}px`;
    this.#built = new Map(rows.map((row) => [row.group, this.#keptOrNew(pane, row, figures)]));
    setChildren(
      this.#list,
      [...this.#built.values()].map(({ made }) => made),
    );
    if (!focused) return;
    const same = `[data-group="${focused.parentElement?.dataset.group}"] .${focused.className}`;
    /** @type {HTMLElement | null} */ (this.#list.querySelector(same))?.focus();
  }

  /**
   * Returns a row's element, which is made anew only if it would look different.
   * @type {(pane: Pane, row: Row, figures: Figure[]) => Built}
   */
  #keptOrNew(pane, row, figures) {
    const { graph, arrangement, highlights } = pane;
    const { group } = row;
    const state = JSON.stringify([
      arrangement.isOpen(group),
      highlights.markings
        .map(({ sign, counts }) => counts[group.number] && sign + counts[group.number])
        .filter(Boolean),
      figures.map((figure) => [figure.heading, figure.of(graph, group)]),
    ]);
    const kept = this.#built.get(group);
    const made = kept?.state === state ? kept.made : this.#row(pane, row, figures);
    made.ariaCurrent = group === (this.#current ?? graph.scene.canvas) ? "location" : null;
    return { state, made };
  }

  /** @type {(pane: Pane, row: Row, figures: Figure[]) => HTMLElement} */
  #row(pane, { group, depth }, figures) {
    const { graph, arrangement, highlights } = pane;
    const isRoot = !group.parent;
    const name = isRoot ? graph.name : nameOf(group);
    const isOpen = arrangement.isOpen(group);
    const toggle = button("twisty", () => this.#viewer.toggleGroup(pane, group));
    toggle.ariaExpanded = String(isOpen);
    const go = () => (isRoot ? pane.fit() : this.#viewer.visit(pane, group));
    const kind = group.op?.name ?? group.level?.title.match(/ · (\S+)/)?.[1];
    const amounts = figures.map((figure) => figure.of(graph, group));
    const made = element(
      "li",
      "",
      group.card && labelled(`${isOpen ? "Close" : "Open"} ${name}`, toggle),
      labelled(
        present([name, kind]).join(" · "),
        button("name", go, name, " ", element("small", "", kind)),
      ),
      ...highlights.markings.map(({ name: colour, sign, counts }) => {
        const total = counts[group.number];
        return total > 0 && element("span", `tally ${colour}`, `${sign}${count(total)}`);
      }),
      ...figures.map(({ text }, at) => element("span", "figure", text(amounts[at], group))),
    );
    const share = (amounts.at(-1) ?? 0) / (figures.at(-1)?.of(graph, graph.scene.canvas) || 1);
    made.style.setProperty("--share", String(Math.min(share, 1)));
    made.style.paddingLeft = `${Math.min(depth, DEEPEST_INDENT) * INDENT_PIXELS}px`;
    made.dataset.group = String(group.number);
    return made;
  }
}

/**
 * Returns the whole graph and each group that no closed one hides.
 * @param {Pane} pane
 * @param {boolean} sorted
 */
function rowsOf({ graph, arrangement }, sorted) {
  const figure = figuresOf(graph).at(-1);
  const amountOf = (/** @type {Box} */ group) => (sorted && figure?.of(graph, group)) || 0;
  /** @type {Row[]} */
  const rows = [];
  const pending = [{ group: graph.scene.canvas, depth: 0 }];
  for (let row = pending.pop(); row; row = pending.pop()) {
    rows.push(row);
    if (!arrangement.isOpen(row.group)) continue;
    const depth = row.group.parent ? row.depth + 1 : 0;
    const groups = subgroupsOf(row.group).toSorted((a, b) => amountOf(b) - amountOf(a));
    for (const group of groups.reverse()) pending.push({ group, depth });
  }
  return rows;
}
