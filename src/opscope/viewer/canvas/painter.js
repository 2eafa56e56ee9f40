// Paints the part of a graph that lies in an area, as SVG that also stands alone.

import { SCALE_FOR_CARDS, SMALLEST_READABLE } from "#viewer/canvas/camera.js";
import { count, setAttributes, svgElement } from "#viewer/dom.js";
import { smooth } from "#viewer/layout/place.js";
import { grown, overlap } from "#viewer/layout/rects.js";

/**
 * @import { Arrangement, Placed } from "#viewer/layout/arrangement.js"
 * @import { Palette } from "#viewer/canvas/palette.js"
 * @import { Value } from "#viewer/data/payload.js"
 * @import { Direction } from "#viewer/data/reach.js"
 * @import { Shape } from "#viewer/data/schema.js"
 * @import { Point, Rect } from "#viewer/layout/place.js"
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Box, Link } from "#viewer/data/scene.js"
 *
 * @typedef {object} Marking Ops to point out: search hits, or what a rewrite touched.
 * @property {string} name Also the name of its colour.
 * @property {string} sign
 * @property {Uint32Array} counts By box number.
 * @property {Uint8Array} own Whether the box is such an op, rather than holds one.
 * @property {boolean} [isBeside] Whether the ops are another graph's, and would be by these cards.
 *
 * @typedef {object} Highlights
 * @property {Box[]} selected With what belongs to it, such as the rest of a rewrite.
 * @property {Box} [focus] The one that keys act on.
 * @property {Value} [value]
 * @property {Marking[]} markings
 * @property {{ box: Box, text: string, ink: string, action: () => void }[]} notes Set beside boxes.
 * @property {Trace} [lit] The rest is dimmed.
 *
 * @typedef {object} Trace
 * @property {Direction} direction
 * @property {Box | undefined} start
 * @property {Uint32Array} counts By box number.
 * @property {Set<Value>} values
 *
 * @typedef {object} Target What a click means.
 * @property {Box} [box]
 * @property {Value} [value]
 * @property {boolean} [isButton]
 * @property {boolean} [isLandmark]
 * @property {() => void} [action] In place of selecting the box.
 */

const SMALLEST_SCALE_FOR_BUTTONS = 0.45;
export const MOST_BOXES = 3000;
const DIMMED = { opacity: 0.22, "data-dimmed": "true" };
const LABEL_ROOM = 200;

/** @type {WeakMap<EventTarget, Target>} */
const targets = new WeakMap();

/** @param {Event} event */
export function targetOf(event) {
  return event
    .composedPath()
    .map((node) => targets.get(node))
    .find(Boolean);
}

/** @type {(shape: Element, target: Target) => void} */
export function setTarget(shape, target) {
  targets.set(shape, target);
}

/**
 * Returns whether a box is on the trace, as all are if there is none.
 * @type {(box: Box, highlights: Pick<Highlights, "lit">) => boolean}
 */
export function isLit(box, { lit }) {
  if (!lit || lit.counts[box.number]) return true;
  const pills = box.level?.children ?? [box];
  return pills.some(
    ({ value, kind }) => value && (!box.level || kind !== "tag") && lit.values.has(value),
  );
}

export class Painter {
  /**
   * @param {{ graph: Graph, arrangement: Arrangement, highlights: Highlights }} view
   * @param {Palette} palette
   * @param {Rect} area
   * @param {number} scale Below reading size, the text is left to the landmarks.
   * @param {boolean} interactive A picture for a file has nothing to click.
   */
  constructor({ graph, arrangement, highlights }, palette, area, scale, interactive) {
    this.graph = graph;
    this.arrangement = arrangement;
    this.highlights = highlights;
    this.palette = palette;
    this.area = area;
    this.scale = scale;
    this.interactive = interactive;
    this.detailed = scale >= SMALLEST_READABLE;
    /** Lines and highlights stay visible from far away. */
    this.pixel = Math.max(1, 0.6 / scale);
    this.selected = new Set(highlights.selected.map((box) => arrangement.shownFor(box)));
    this.focus = highlights.focus && arrangement.shownFor(highlights.focus);
  }

  /** Returns the picture. Its origin is the area's corner, as far coordinates lose precision. */
  paint() {
    const { look, colours } = this.palette;
    const most = this.detailed ? Infinity : MOST_BOXES;
    const { boxes, filled } = this.arrangement.within(grown(this.area, LABEL_ROOM), most);
    const thin = { "stroke-width": this.pixel };
    const stroke = {
      fill: "none",
      stroke: colours.edge,
      "stroke-width": Number(look.edgeWidth) * this.pixel,
    };
    const [frames, edges, cards, overlays] = [thin, stroke, thin, {}].map((a) =>
      svgElement("g", a),
    );
    const isFilled = new Set(filled.map(({ box }) => box));
    // Edges share trunks, which would add up to full colour if each were dimmed by itself.
    const dimmedEdges = edges.appendChild(svgElement("g", DIMMED));
    for (const group of filled) this.#addLinks(group, [dimmedEdges, edges], cards);
    for (const placed of boxes) {
      if (this.selected.has(placed.box) && !placed.open) frames.append(this.#halo(placed.rect));
      (placed.open ? frames : cards).append(this.#box(placed));
      overlays.append(...this.#overlays(placed, isFilled.has(placed.box)));
    }
    const arrowheads = look.arrowheads.map((shape) => this.palette.draw(shape));
    const defs = svgElement("defs", {}, ...arrowheads);
    return svgElement("g", look.font, defs, frames, edges, cards, overlays);
  }

  /** @param {Placed} placed */
  #box({ box, rect, open }) {
    const kind = !box.level ? box.kind : open || !box.op ? "group" : "op";
    const made = svgElement("g", { class: kind, transform: this.#at(rect.x, rect.y) });
    made.dataset.box = String(box.number);
    if (box.level) made.dataset.open = String(open);
    if (box.op && !open) {
      setAttributes(made, {
        "data-id": `${this.graph.model.idOf(box.op)}`,
        "data-op": box.op.type,
      });
    }
    if (this.selected.has(box)) made.dataset.selected = "true";
    if (!isLit(box, this.highlights) && !open) setAttributes(made, DIMMED);
    const shapes = (open ? box.level?.shapes : box.card) ?? [];
    for (const shape of this.detailed ? shapes : shapes.filter(showsFromAfar)) {
      const part = made.appendChild(this.palette.draw(shape));
      if (open && shape.tag === "rect")
        setAttributes(part, { width: rect.width, height: rect.height });
      if (this.detailed || open) continue;
      setAttributes(
        part,
        shape === shapes[0] ? this.#fromAfar(box, shapes) : { "stroke-width": 3 * this.pixel },
      );
    }
    if (this.interactive && this.scale >= SCALE_FOR_CARDS && !open) {
      const name = box.op?.name || box.value?.name || box.level?.details;
      if (name) made.append(svgElement("title", {}, name));
    }
    targets.set(made, { box });
    return made;
  }

  /**
   * Returns the colours of a card without text, which are stronger the smaller it is.
   * @type {(box: Box, shapes: Shape[]) => Record<string, string | number>}
   */
  #fromAfar(box, shapes) {
    const isTraced = this.highlights.lit && isLit(box, this.highlights);
    const colour = isTraced ? this.palette.colours.link : this.palette.outlineColour(shapes);
    if (this.graph.measure && !isTraced) {
      const band = shapes.find(({ tag, attributes }) => tag === "path" && !attributes.stroke);
      return { fill: this.palette.pick((band ?? shapes[0]).attributes.fill), stroke: colour };
    }
    const opacity = this.scale < SCALE_FOR_CARDS ? 0.85 : 0.3;
    return { fill: colour, "fill-opacity": opacity, stroke: colour };
  }

  /**
   * @param {Placed} placed
   * @param {boolean} isFilled An open group is not, if there are too many boxes to paint.
   */
  *#overlays({ box, rect, open }, isFilled) {
    const { colours } = this.palette;
    if (box === this.focus) yield this.#ring(rect, open ? 0 : 3, colours.link);
    let badgeEnd = rect.x + rect.width - 2;
    if (open && !isFilled && this.highlights.lit?.counts[box.number]) yield this.#halo(rect);
    for (const { name, sign, counts, own, isBeside } of isFilled ? [] : this.highlights.markings) {
      if (!counts[box.number]) continue;
      if (isBeside && !box.level) {
        yield this.#stub(rect, name);
        continue;
      }
      const ring = this.#ring(rect, 1, colours[name]);
      setAttributes(ring, { class: name, "data-box": box.number });
      const holds = box.level || !own[box.number];
      if (holds) ring.setAttribute("stroke-dasharray", `${5 * this.pixel} ${3 * this.pixel}`);
      yield ring;
      const text = holds ? `${sign}${count(counts[box.number])}` : sign;
      if (!text || !this.detailed) continue;
      const width = 9 + 6 * text.length;
      yield this.#badge(badgeEnd - width / 2, rect.y - 3, width, text, colours[name]);
      badgeEnd -= width + 3;
    }
    const sign = box.level && box.card ? (open ? "−" : "+") : this.#isCall(box) ? "↗" : "";
    const hasButtons = this.interactive && this.scale >= SMALLEST_SCALE_FOR_BUTTONS;
    if (sign && hasButtons) yield this.#button(box, rect, sign);
  }

  /** @param {Box} box */
  #isCall(box) {
    return box.kind !== "tag" && this.graph.scene.otherEnds(box).length > 0;
  }

  /** @type {(rect: Rect, margin: number, stroke: string) => SVGElement} */
  #ring(rect, margin, stroke) {
    const { x, y, width, height } = grown(rect, margin * this.pixel);
    const look = { fill: "none", stroke, "stroke-width": 2.2 * this.pixel, rx: 6 + margin };
    return svgElement("rect", { transform: this.#at(x, y), width, height, ...look });
  }

  /**
   * Returns a mark beside a card that is itself untouched.
   * @type {(rect: Rect, name: string) => SVGElement}
   */
  #stub({ x, y, width, height }, name) {
    const look = { class: name, fill: this.palette.colours[name], rx: this.pixel };
    const transform = this.#at(x + width + this.pixel, y);
    return svgElement("rect", { transform, width: 3 * this.pixel, height, ...look });
  }

  /** @param {Rect} rect */
  #halo(rect) {
    const halo = this.#ring(rect, 7, "none");
    setAttributes(halo, { fill: this.palette.colours.link, opacity: 0.2 });
    return halo;
  }

  /** @type {(x: number, y: number, width: number, text: string, fill: string) => SVGElement} */
  #badge(x, y, width, text, fill) {
    const ink = { fill: this.palette.colours.background, "font-weight": "bold" };
    return svgElement(
      "g",
      { class: "badge", transform: this.#at(x, y) },
      svgElement("rect", { x: -width / 2, y: -7, width, height: 14, rx: 7, fill }),
      svgElement("text", { y: 3.7, "text-anchor": "middle", ...ink }, text),
    );
  }

  /**
   * Returns a box's button, at the corner that stays in place when a group opens or closes.
   * @type {(box: Box, rect: Rect, sign: string) => SVGElement}
   */
  #button(box, rect, sign) {
    const { card, edge, text } = this.palette.colours;
    const made = svgElement(
      "g",
      { class: "button", "data-box": box.number, transform: this.#at(rect.x, rect.y + 1) },
      svgElement("circle", { r: 12, fill: "transparent" }),
      svgElement("circle", { r: 6.5, fill: card, stroke: edge }),
      svgElement("text", { y: 3.7, "text-anchor": "middle", fill: text }, sign),
    );
    targets.set(made, { box, isButton: true });
    return made;
  }

  /** @type {(group: Placed, edges: [dimmed: Element, lit: Element], labels: Element) => void} */
  #addLinks({ box, rect }, edges, labels) {
    const labelled = new Set();
    this.arrangement.placementOf(box).paths.forEach((upright, index) => {
      const path = upright.map((point) => this.arrangement.onPage(point));
      if (!box.level || !overlap(around(path, rect), this.area)) return;
      const link = box.level.linkAt(index, this.graph.scene.direction);
      const [x, y] = [rect.x - this.area.x, rect.y - this.area.y];
      const points = path.map((point) => /** @type {Point} */ ([x + point[0], y + point[1]]));
      const lit = this.#isLitLink(link);
      edges[Number(lit)].append(...this.#edge(link, points, lit));
      /** @type {(shape: Shape | null, at: Point) => void} */
      const write = (shape, at) => {
        if (!shape || !this.detailed) return;
        const text = labels.appendChild(this.palette.draw(shape));
        setAttributes(text, { transform: `translate(${at.map(short)})`, ...(lit ? {} : DIMMED) });
      };
      const port = `${link.source?.number} ${link.port}`;
      if (link.source && this.arrangement.sizeOf(link.source).labels[link.port]) {
        if (!labelled.has(port)) write(link.label, points[0]);
        if (link.label) labelled.add(port);
      }
      write(link.headLabel, points[points.length - 1]);
    });
  }

  /**
   * @param {Link} link
   * @param {Point[]} points
   * @param {boolean} lit
   */
  *#edge({ value, target, arrives, dashed, isLink }, points, lit) {
    const { look, colours } = this.palette;
    const swap = this.graph.scene.direction === "down" ? 0 : 1;
    const steps = smooth(points.map((point) => this.arrangement.onPage(point))).map((step, at) => {
      const numbers = step.map((_, index) => short(step[index ^ swap]));
      return `${at ? (step.length > 2 ? "C" : "L") : "M"}${numbers}`;
    });
    const d = steps.join("");
    const made = svgElement("path", { class: "edge", d });
    const isFarTrace = lit && !!this.highlights.lit && !this.detailed;
    const chosen = isFarTrace || (!!value && value === this.highlights.value);
    if (chosen || isLink) made.setAttribute("stroke", colours.link);
    if (chosen) made.setAttribute("stroke-width", String(2 * this.pixel));
    if (dashed) made.setAttribute("stroke-dasharray", look.dashes);
    if (this.detailed && target && (arrives || !this.arrangement.isOpen(target))) {
      made.setAttribute("marker-end", `url(#${chosen || isLink ? "link" : "edge"})`);
    }
    yield made;
    if (!value || !this.interactive || !this.detailed) return;
    const grip = svgElement("path", { class: "grip", d }, svgElement("title", {}, value.name));
    targets.set(grip, { value });
    yield grip;
  }

  /** @param {Link} link */
  #isLitLink({ source, target, value }) {
    const { lit } = this.highlights;
    if (!lit) return true;
    return (
      (!value || lit.values.has(value)) &&
      [source, target].every((b) => !b || isLit(b, this.highlights))
    );
  }

  /** @type {(x: number, y: number) => string} */
  #at(x, y) {
    return `translate(${short(x - this.area.x)},${short(y - this.area.y)})`;
  }
}

/**
 * Returns whether a shape is a card's outline, or the thick one of a mark.
 * @type {(shape: Shape, index: number) => boolean}
 */
function showsFromAfar({ attributes }, index) {
  return !index || "stroke-width" in attributes;
}

/** @param {number} number */
function short(number) {
  return Math.round(number * 10) / 10;
}

/** @type {(path: Point[], group: Rect) => Rect} */
function around(path, group) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of path) {
    [left, right] = [Math.min(left, x), Math.max(right, x)];
    [top, bottom] = [Math.min(top, y), Math.max(bottom, y)];
  }
  const [width, height] = [right - left + LABEL_ROOM, bottom - top];
  return { x: group.x + left, y: group.y + top, width, height };
}
