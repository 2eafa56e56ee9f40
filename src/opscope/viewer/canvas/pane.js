// One graph on screen.

import {
  Camera,
  MARGIN,
  READING_SCALE,
  SCALE_FOR_CARDS,
  SMALLEST_READABLE,
} from "#viewer/canvas/camera.js";
import { listenForGestures } from "#viewer/canvas/gestures.js";
import { Landmarks } from "#viewer/canvas/landmarks.js";
import { Minimap } from "#viewer/canvas/minimap.js";
import { isLit, Painter } from "#viewer/canvas/painter.js";
import { cheapest, present } from "#viewer/data/collections.js";
import { nameOf } from "#viewer/data/groups.js";
import { groupsAround, isInside } from "#viewer/data/scene.js";
import { button, element, labelled, svgElement } from "#viewer/dom.js";
import { Arrangement } from "#viewer/layout/arrangement.js";
import { centreOf, grown, holds, intersection, overlap, union } from "#viewer/layout/rects.js";

/**
 * @import { Model } from "#viewer/data/model.js"
 * @import { Highlights, Target } from "#viewer/canvas/painter.js"
 * @import { Palette } from "#viewer/canvas/palette.js"
 * @import { Placed } from "#viewer/layout/arrangement.js"
 * @import { Point, Rect } from "#viewer/layout/place.js"
 * @import { Box, Scene } from "#viewer/data/scene.js"
 * @import { Value } from "#viewer/data/payload.js"
 * @import { MeasureData, RangeRow } from "#viewer/data/schema.js"
 *
 * @typedef {object} Graph
 * @property {number} place
 * @property {string} name
 * @property {Model} model
 * @property {Scene} scene
 * @property {MeasureData | null} measure
 * @property {Map<Value, RangeRow>} ranges
 *
 * @typedef {object} Host
 * @property {Palette} palette
 * @property {(pane: Pane, target: Target | undefined, pixel: Point, double: boolean) => boolean} tapped
 * @property {(pane: Pane, box: Box) => void} visit
 * @property {() => void} moved
 * @property {(pane: Pane) => void} rendered
 */

const MOST_BOXES_SEARCHED = 2000;
const MOST_OF_THE_VIEW = 0.95;
const PART_OF_THE_VIEW = 0.45;
const LEAST_OF_THE_VIEW = 1 / 3;
const CATCH_UP_MS = 70;
const SPARE_PIXELS = 300;
const ZOOM_BEFORE_REPAINT = 1.25;
export const ZOOM_STEP = 1.3;

export class Pane {
  camera = new Camera();
  /** @type {Highlights} */
  highlights = { selected: [], markings: [], notes: [] };

  /** @type {Box[]} The groups that the view is in, from the outside in. */
  trail = [];

  #host;
  #surface = svgElement("svg", { class: "surface", "aria-hidden": "true" });
  #crumbs = element("nav", "crumbs");
  #minimap = new Minimap((point) => this.move(() => this.camera.pin(point)));
  /** @type {{ picture: SVGElement, landmarks: Landmarks, area: Rect, scale: number } | undefined} */ #painted;
  #frameRequested = false;
  #isMinimapStale = true;

  /**
   * @param {Graph} graph
   * @param {Host} host
   */
  constructor(graph, host) {
    this.#host = host;
    this.graph = graph;
    this.arrangement = new Arrangement(graph.scene, graph.scene.openAtFirst);
    const tools = element(
      "div",
      "tools",
      labelled(
        "Zoom in (+)",
        button("tool", () => this.zoom(ZOOM_STEP), "+"),
      ),
      labelled(
        "Zoom out (-)",
        button("tool", () => this.zoom(1 / ZOOM_STEP), "−"),
      ),
      labelled(
        "Fit the graph (f)",
        button("", () => this.fit(), "Fit"),
      ),
    );
    const stage = element("div", "stage", this.#surface, tools);
    this.element = element("section", "pane", this.#crumbs, stage, this.#minimap.element);
    listenForGestures(this.#surface, {
      pan: (dx, dy) => this.pan(dx, dy),
      zoom: (factor, pixel) => this.zoom(factor, pixel),
      tap: (target, pixel, double) => host.tapped(this, target, pixel, double),
    });
    new ResizeObserver(() => this.measure()).observe(stage);
  }

  get isFitted() {
    return this.camera.fits(this.arrangement.bounds);
  }

  /** Whether cards are too small to be told apart. */
  get isFarOut() {
    return this.camera.scale < SCALE_FOR_CARDS;
  }

  /** @param {Box} box */
  isInView(box) {
    return overlap(this.arrangement.rectOf(box), this.camera.view);
  }

  measure() {
    const { width, height } = this.#surface.getBoundingClientRect();
    if (width === this.camera.width && height === this.camera.height) return;
    if (!width || !height) return; // hidden, as a notebook's output is when far out of view
    const { camera } = this;
    const isFitted = camera.width > 1 && this.isFitted; // at first, there is no view to keep;
    const centre = centreOf(camera.view);
    Object.assign(camera, { width, height });
    if (isFitted) camera.fit(this.arrangement.bounds);
    else camera.pin(centre);
    this.repaint();
  }

  /**
   * @param {Graph} graph
   * @param {Box[]} open
   * @param {Scene["direction"]} direction
   */
  display(graph, open, direction = this.graph.scene.direction) {
    graph.scene.turn(direction);
    this.graph = graph;
    this.arrangement = new Arrangement(graph.scene, open);
    this.element.dataset.direction = direction;
    this.#crumbs.replaceChildren();
    this.measure();
  }

  /** Shows the whole graph, or else the first marked op at reading size. */
  start() {
    const { firstMarked } = this.graph.scene;
    this.camera.fit(this.arrangement.bounds);
    if (firstMarked) this.camera.show(this.arrangement.rectOf(firstMarked));
  }

  /**
   * Goes to where the flow starts, or to where it ends.
   * @param {boolean} last
   */
  showEnd(last) {
    const { arrangement, camera } = this;
    const [graph, view] = [arrangement.bounds, camera.view].map((rect) => arrangement.turned(rect));
    const [x] = centreOf(graph.width < view.width ? graph : view);
    const margin = MARGIN / camera.scale;
    const y = last ? graph.height + margin - view.height / 2 : view.height / 2 - margin;
    this.move(() => {
      camera.pin(arrangement.onPage([x, y]));
      const box = this.nearest() ? undefined : this.nearestAnywhere();
      if (box) camera.show(arrangement.rectOf(box));
    });
  }

  /** @type {(dx: number, dy: number) => void} */
  pan(dx, dy) {
    this.move(() => this.camera.pan(dx, dy, this.arrangement.bounds));
  }

  /**
   * @param {number} factor
   * @param {Point} [pixel] The one that stays in place. By default the selection's, if in view.
   */
  zoom(factor, pixel) {
    const { focus } = this.highlights;
    if (!pixel && focus && this.isInView(focus)) {
      const seen = intersection(this.arrangement.rectOf(focus), this.camera.view);
      pixel = this.camera.toPixel(centreOf(seen));
    }
    this.move(() => this.camera.zoom(factor, this.arrangement.bounds, pixel));
  }

  /** Zooms to reading size, on the selection if it is in view, and never on empty space. */
  zoomToRead() {
    const { focus } = this.highlights;
    const isSeen = focus && this.isInView(focus) && !this.arrangement.isOpen(focus);
    this.zoom(READING_SCALE / this.camera.scale);
    const box = isSeen ? focus : this.nearest() ? undefined : this.nearestAnywhere();
    if (box) this.camera.show(this.arrangement.rectOf(box));
  }

  fit(box = this.graph.scene.canvas) {
    this.move(() => this.camera.fit(this.arrangement.rectOf(box)));
  }

  /** @param {() => void} moveCamera */
  move(moveCamera) {
    moveCamera();
    this.#requestFrame();
    this.#host.moved();
  }

  /**
   * Opens or closes groups. The spot of `anchor` that is at `pixel` stays there.
   * @param {Box[]} groups
   * @param {boolean} open
   * @param {Box} anchor
   * @param {Point} [pixel] By default its corner, or else the middle of what is in view.
   */
  setOpen(groups, open, anchor, pixel) {
    const { camera, arrangement } = this;
    const before = arrangement.rectOf(anchor);
    const seen = intersection(before, camera.view);
    const cornerIsSeen = seen.x === before.x && seen.y === before.y;
    const held = pixel ?? camera.toPixel(cornerIsSeen ? [seen.x, seen.y] : centreOf(seen));
    const [x, y] = camera.toGraph(held);
    arrangement.setOpen(groups, open);
    const after = arrangement.rectOf(anchor);
    const inside = (/** @type {number} */ offset, /** @type {number} */ side) =>
      offset < side ? offset : side / 2;
    const [dx, dy] = [inside(x - before.x, after.width), inside(y - before.y, after.height)];
    camera.pin([after.x + dx, after.y + dy], held);
  }

  /**
   * Puts a box's corner at a pixel, unless that would leave the box out of view.
   * @type {(box: Box, pixel: Point) => void}
   */
  hold(box, pixel) {
    const rect = this.arrangement.rectOf(box);
    this.camera.pin([rect.x, rect.y], pixel);
    this.camera.approach(rect);
  }

  /**
   * Moves as little as it takes to see a group, or if it is too large, the ops that it starts with.
   * @param {Box} group
   */
  showGroup(group) {
    const { arrangement, camera } = this;
    const whole = arrangement.turned(arrangement.rectOf(group));
    const room = arrangement.lengthOf(camera.view);
    const height = whole.height < MOST_OF_THE_VIEW * room ? whole.height : PART_OF_THE_VIEW * room;
    camera.approach(arrangement.turned({ ...whole, height }));
    const view = arrangement.turned(camera.view);
    if (whole.width <= view.width) return;
    const band = arrangement.turned({ ...whole, y: view.y, height: view.height });
    const ops = this.#opsOf(group, band).map((rect) => arrangement.turned(rect));
    if (!ops.length) return;
    const middle = ops.toSorted((a, b) => a.x - b.x)[ops.length >> 1];
    const all = ops.reduce(union);
    const { x, width } = all.width <= view.width ? all : grown(middle, view.width / 3);
    camera.approach(arrangement.turned({ x, width, y: centreOf(view)[1], height: 0 }));
  }

  /**
   * Returns whether an open group has some ops in view, and is not cut short by the pane's end.
   * @param {Box} group
   */
  showsEnoughOf(group) {
    const { arrangement } = this;
    const [whole, { view }] = [arrangement.rectOf(group), this.camera];
    const seen = arrangement.lengthOf(intersection(whole, view));
    const isCutShort = !holds(view, whole) && seen < LEAST_OF_THE_VIEW * arrangement.lengthOf(view);
    return !isCutShort && this.#opsOf(group, view).some((rect) => holds(view, rect));
  }

  /** @type {(group: Box, area: Rect) => Rect[]} */
  #opsOf(group, area) {
    return this.arrangement
      .within(area, MOST_BOXES_SEARCHED)
      .boxes.filter(({ box, open }) => !open && box.ops && isInside(box, group))
      .map(({ rect }) => rect);
  }

  /**
   * Opens the way to these boxes and brings them into view, or failing that the first.
   * @param {Box[]} boxes
   */
  reveal(boxes, centred = false) {
    if (!boxes.length) return;
    this.setOpen(boxes.flatMap(groupsAround), true, this.nearest() ?? boxes[0]);
    const rects = boxes.map((box) => this.arrangement.rectOf(box));
    const all = rects.reduce(union);
    if (centred) this.camera.pin(centreOf(all));
    this.camera.show(all);
    if (!holds(this.camera.view, rects[0])) this.camera.show(rects[0]);
  }

  /** Returns the card in an area that is closest to the middle of the pane. */
  nearest(accept = (/** @type {Box} */ _) => true, area = this.camera.view) {
    const [x, y] = centreOf(this.camera.view);
    const cards = this.arrangement
      .within(area, MOST_BOXES_SEARCHED)
      .boxes.filter((p) => !p.open && accept(p.box));
    return cheapest(cards, ({ rect }) => Math.hypot(centreOf(rect)[0] - x, centreOf(rect)[1] - y))
      ?.box;
  }

  /** Returns the card closest to the middle of the pane, even if it is out of view. */
  nearestAnywhere() {
    for (let area = this.camera.view; ; area = grown(area, area.width + area.height)) {
      const box = this.nearest(undefined, area);
      if (box || holds(area, this.arrangement.bounds)) return box;
    }
  }

  /**
   * Returns the next card in a direction. From a card on a trace, it is the next on that.
   * @param {Box} box
   * @param {Point} direction
   */
  neighbour(box, [dx, dy]) {
    const { arrangement } = this;
    const from = arrangement.rectOf(box);
    if (arrangement.isOpen(box)) from.height = 0; // an open group is its title
    const [x, y] = centreOf(from);
    const mayLeave = !isLit(box, this.highlights);
    const near = arrangement
      .within(grown(from, 3000))
      .boxes.filter((it) => !it.open && (mayLeave || isLit(it.box, this.highlights)));
    return cheapest(near, ({ rect }) => {
      const [across, down] = [centreOf(rect)[0] - x, centreOf(rect)[1] - y];
      const ahead = across * dx + down * dy;
      const clear = ahead > (dx ? from.width + rect.width : from.height + rect.height) / 2;
      return clear ? ahead + (dx ? 4 * Math.abs(down) : 2 * Math.abs(across)) : Infinity;
    })?.box;
  }

  repaint() {
    this.#painted = undefined;
    this.#isMinimapStale = true;
    this.#requestFrame();
  }

  #requestFrame() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      this.#render();
    });
  }

  /** Paints a little more than the view, so that most frames only move the picture. */
  #render() {
    const { view, scale } = this.camera;
    const { palette } = this.#host;
    const drift = Math.abs(Math.log(scale / (this.#painted?.scale ?? scale)));
    if (
      !this.#painted ||
      !holds(this.#painted.area, view) ||
      drift > Math.log(ZOOM_BEFORE_REPAINT) ||
      scale < SMALLEST_READABLE !== this.#painted.scale < SMALLEST_READABLE
    ) {
      const area = grown(view, SPARE_PIXELS / scale);
      const picture = new Painter(this, palette, area, scale, true).paint();
      this.#painted = { picture, landmarks: new Landmarks(this, palette, area), area, scale };
      this.#surface.replaceChildren(picture, svgElement("g"));
    }
    const { picture, landmarks, area } = this.#painted;
    const names = landmarks.paint();
    if (!names.isEqualNode(this.#surface.lastChild)) this.#surface.lastChild?.replaceWith(names);
    const corner = this.camera.toPixel([area.x, area.y]);
    picture.setAttribute("transform", `translate(${corner}) scale(${scale})`);
    this.#minimap.follow(view);
    this.#showCrumbs();
    if (this.element.ariaBusy) return;
    this.element.ariaBusy = "true";
    // The wait starts once this frame is painted, however long that takes.
    setTimeout(() => setTimeout(() => this.#catchUp(), CATCH_UP_MS));
  }

  /** Brings the minimap and the outline up to date. They wait, so that the graph never does. */
  #catchUp() {
    this.element.ariaBusy = null;
    if (this.#isMinimapStale) this.#minimap.draw(this, this.#host.palette);
    this.#isMinimapStale = false;
    this.#minimap.follow(this.camera.view);
    this.#host.rendered(this);
  }

  /** Lists the groups around the selection while it is in view, or else around the middle. */
  #showCrumbs() {
    const { arrangement, camera } = this;
    const [selected] = this.highlights.selected;
    const inView =
      selected && holds(camera.view, { ...arrangement.rectOf(selected), width: 0, height: 0 });
    const view = arrangement.turned(camera.view);
    const middle = arrangement.turned({ ...view, y: centreOf(view)[1], height: 0 });
    const around = arrangement.within(middle, 200).filled;
    const length = arrangement.lengthOf(camera.view);
    const isLarge = (/** @type {Placed} */ { rect }) =>
      camera.scale >= SMALLEST_READABLE || arrangement.lengthOf(rect) > length / 2;
    const across = this.isFitted ? undefined : around.findLast(isLarge)?.box;
    const box = inView ? arrangement.shownFor(selected) : across;
    const trail = box?.parent ? [...groupsAround(box), ...present([box.level && box])] : [];
    const isSame = trail.length === this.trail.length && trail.at(-1) === this.trail.at(-1);
    if (isSame && this.#crumbs.firstChild) return;
    this.trail = trail;
    this.#crumbs.replaceChildren(
      button("", () => this.fit(), this.graph.name),
      ...trail.map((group) => button("", () => this.#host.visit(this, group), nameOf(group))),
    );
  }
}
