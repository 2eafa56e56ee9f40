// Names that keep their size on screen, as on a map, for what is too small or too far up to read.

import { SMALLEST_READABLE } from "#viewer/canvas/camera.js";
import { Lettering } from "#viewer/canvas/lettering.js";
import { Margins } from "#viewer/canvas/margins.js";
import { isLit, MOST_BOXES } from "#viewer/canvas/painter.js";
import { clamp, present } from "#viewer/data/collections.js";
import { nameOf } from "#viewer/data/groups.js";
import { count } from "#viewer/dom.js";
import { centreOf, grown, intersection, overlap } from "#viewer/layout/rects.js";

/**
 * @import { Label } from "#viewer/canvas/lettering.js"
 * @import { Marking } from "#viewer/canvas/painter.js"
 * @import { Palette } from "#viewer/canvas/palette.js"
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Placed } from "#viewer/layout/arrangement.js"
 * @import { Rect } from "#viewer/layout/place.js"
 * @import { Box } from "#viewer/data/scene.js"
 */

const SCALE_FOR_TITLES = 0.82;
const CARD_TEXT = 10;
const MOST_CARDS = 500;
const MOST_GROUPS = 120;
const SMALLEST_GROUP_PIXELS = 70;
const MAIN_SHARE = 0.1;
const WIDEST_STRIP_PIXELS = 260;
const SPACING_PIXELS = 14;
const INSET = 4;
const TRIES = 6;
const PLATE = /** @type {const} */ ({ size: 11.5, bold: true, backing: "plate" });

export class Landmarks {
  #pane;
  #palette;
  #margins;
  #groups;
  #cards;

  /**
   * Chooses what may be named in an area, for all the views of it at about this scale.
   * @param {Pane} pane
   * @param {Palette} palette
   * @param {Rect} area
   */
  constructor(pane, palette, area) {
    const { arrangement, camera, highlights } = pane;
    const { boxes } = arrangement.within(area, MOST_BOXES);
    const isFar = camera.scale < SMALLEST_READABLE;
    const importance = (/** @type {Placed} */ { box, rect }) =>
      (box.kind === "value" && !box.parent?.parent ? 1e8 : 0) +
      (highlights.markings.some(({ counts }) => counts[box.number]) ? 1e9 : 0) +
      (box.ops >= MAIN_SHARE * arrangement.scene.canvas.ops ? 1e10 : 0) +
      (box.level ? box.ops * 1e3 : 0) +
      rect.width * rect.height;
    this.#pane = pane;
    this.#palette = palette;
    this.#margins = isFar ? new Margins(arrangement, area, camera.scale) : undefined;
    this.#groups = boxes.filter(({ open }) => open).sort((a, b) => b.box.ops - a.box.ops);
    this.#cards = boxes
      .filter(({ open, box }) => !open && box.kind !== "tag")
      .map((placed) => ({ ...placed, importance: isFar ? importance(placed) : 0 }))
      .sort((a, b) => b.importance - a.importance);
  }

  /** Returns the labels for the pane's present view, in pixels. */
  paint() {
    const { camera } = this.#pane;
    const { view, width, height } = camera;
    const lettering = new Lettering(this.#palette, { x: 0, y: 0, width, height });
    const inView = (/** @type {Placed} */ { rect }) => overlap(rect, view);
    const cards = this.#cards.filter(inView);
    const groups = this.#groups.filter(inView).slice(0, MOST_GROUPS);
    if (this.#margins)
      this.#nameFromAfar(lettering, this.#margins, groups, cards.slice(0, MOST_CARDS));
    else {
      this.#writeNotes(lettering);
      for (const group of this.#untitled(groups)) this.#nameGroup(lettering, group, false);
    }
    if (!cards.length) this.#pointToNearest(lettering);
    return lettering.picture;
  }

  /**
   * Names all that there is room for, starting with what matters most.
   * @type {(lettering: Lettering, margins: Margins, groups: Placed[], cards: Placed[]) => void}
   */
  #nameFromAfar(lettering, margins, groups, cards) {
    const { camera, graph, isFarOut } = this.#pane;
    this.#nameStarts(lettering);
    const named = margins.draw(lettering, camera);
    this.#writeNotes(lettering);
    const isUnnamed = (/** @type {Placed} */ { box }) => !named.has(box);
    const isMain = (/** @type {Placed} */ { box }) =>
      isModule(box) && (!box.parent?.parent || box.ops >= MAIN_SHARE * graph.scene.canvas.ops);
    const untitled = this.#untitled(groups).filter(isUnnamed);
    const tiny = isFarOut ? cards.filter(isUnnamed) : [];
    for (const group of untitled.filter(isMain)) this.#nameGroup(lettering, group, true);
    for (const card of tiny.filter(isMain)) {
      this.#nameBeside(lettering, card, { ...this.#labelOf(card.box), ...PLATE });
    }
    for (const card of isFarOut ? [] : cards) this.#nameOnCard(lettering, card);
    for (const group of untitled) if (!isMain(group)) this.#nameGroup(lettering, group, false);
    for (const card of tiny) {
      if (!isMain(card)) this.#nameBeside(lettering, card, this.#labelOf(card.box));
    }
  }

  /**
   * Returns the groups whose own titles cannot be read. Of those that start out of view, only the
   * innermost are among them, as the crumbs list the rest.
   * @param {Placed[]} groups
   */
  #untitled(groups) {
    const { view, scale } = this.#pane.camera;
    const isCutOff = (/** @type {Placed} */ { rect }) => rect.y < view.y || rect.x < view.x;
    const outer = new Set(groups.filter(isCutOff).map(({ box }) => box.parent));
    return groups.filter((group) =>
      isCutOff(group) ? !outer.has(group.box) : scale < SCALE_FOR_TITLES && !group.box.op,
    );
  }

  /** @param {Lettering} lettering */
  #writeNotes(lettering) {
    const { arrangement, highlights } = this.#pane;
    for (const note of highlights.notes.filter(({ box }) => this.#pane.isInView(box))) {
      this.#nameBeside(lettering, { rect: arrangement.rectOf(note.box) }, { ...note, ...PLATE });
    }
  }

  /**
   * Names where a trace starts, and the selection.
   * @param {Lettering} lettering
   */
  #nameStarts(lettering) {
    const { arrangement, highlights } = this.#pane;
    const { lit, focus } = highlights;
    for (const box of new Set([lit?.start, focus])) {
      if (!box || (box !== lit?.start && (arrangement.isOpen(box) || !this.#pane.isFarOut)))
        continue;
      const text = box === lit?.start ? `${lit.direction} of ${nameOf(box)}` : nameOf(box);
      const label = { text, box, ink: "link", ...PLATE };
      this.#nameBeside(lettering, { rect: arrangement.rectOf(box) }, label);
    }
  }

  /**
   * Names an open group at its corner, or as near to it as is in view and free.
   * @type {(lettering: Lettering, group: Placed, isMain: boolean) => void}
   */
  #nameGroup(lettering, { box, rect }, isMain) {
    const { camera } = this.#pane;
    const { scale } = camera;
    const seen = intersection(camera.toPixels(rect), grown(lettering.screen, -INSET));
    if (!isMain && Math.min(seen.width, 2 * seen.height) < SMALLEST_GROUP_PIXELS) return;
    const extent = Math.sqrt(seen.width * seen.height);
    const size = scale < SMALLEST_READABLE / 2 ? clamp(Math.round(extent / 25), 11, 18) : 11.5;
    /** @type {Label} */
    const label = { text: nameOf(box), size, box, bold: true, backing: "plate" };
    const place = { ...lettering.measure(label), x: seen.x + 2 * INSET * scale, y: seen.y + scale };
    for (let tries = isMain ? TRIES : 2; tries && place.y <= seen.y + seen.height; tries--) {
      place.x = Math.min(place.x, lettering.screen.width - place.width);
      if (lettering.isFree(place)) return lettering.write(label, place);
      const obstacle = lettering.obstacleAt(place);
      if (!obstacle) return;
      place.x = obstacle.x + obstacle.width + 2;
      if (place.x + place.width > seen.x + seen.width) {
        Object.assign(place, { x: seen.x, y: obstacle.y + obstacle.height + 2 });
      }
    }
  }

  /** @type {(lettering: Lettering, card: Placed) => void} */
  #nameOnCard(lettering, { box, rect }) {
    const { camera } = this.#pane;
    const whole = this.#labelOf(box);
    const [x, y] = camera.toPixel(centreOf(rect));
    const share = (rect.width * camera.scale) / lettering.measure(whole).width;
    const start = [...whole.text].slice(0, Math.max(Math.floor(share * whole.text.length) - 2, 3));
    for (const label of share < 1 ? [whole, { ...whole, text: `${start.join("")}…` }] : [whole]) {
      const { width, height } = lettering.measure(label);
      const place = { x: x - width / 2, y: y - height / 2, width, height };
      if (!lettering.obstacleAt(grown(place, -2))) return lettering.write(label, place);
    }
  }

  /**
   * Names a card that is too small to write on. Beside a narrow graph, the name covers nothing.
   * @type {(lettering: Lettering, card: { rect: Rect }, label: Label) => void}
   */
  #nameBeside(lettering, { rect }, label) {
    const { arrangement, camera } = this.#pane;
    const [card, graph] = [rect, arrangement.bounds].map((r) =>
      arrangement.turned(camera.toPixels(r)),
    );
    const { width, height } = arrangement.turned({ x: 0, y: 0, ...lettering.measure(label) });
    const [edge, middle] = [card.x + card.width, card.y + card.height / 2];
    const isStrip = graph.width <= WIDEST_STRIP_PIXELS;
    const start = (isStrip ? graph.x + graph.width + SPACING_PIXELS : edge) + INSET;
    const isUrgent = label.backing === "plate";
    const lastResort = arrangement.turned(lettering.screen).width - width - INSET;
    for (const x of isUrgent
      ? [start, edge + INSET, card.x - INSET - width, lastResort]
      : [start]) {
      const place = arrangement.turned({ x, y: middle - height / 2, width, height });
      const apart = grown(place, isUrgent ? 0 : isStrip ? INSET : SPACING_PIXELS);
      if (!lettering.isFree(place) || lettering.obstacleAt(apart)) continue;
      lettering.write(label, place);
      const ends = [edge, x].map((across) => arrangement.onPage([across, middle]));
      if (isStrip && x === start) lettering.line(ends, label.ink ?? "border");
      return;
    }
  }

  /**
   * Where only edges are in view, points to the nearest card.
   * @param {Lettering} lettering
   */
  #pointToNearest(lettering) {
    const { arrangement, camera } = this.#pane;
    const box = this.#pane.nearestAnywhere();
    if (!box) return;
    const [x, y] = camera.toPixel(centreOf(arrangement.rectOf(box)));
    const { screen } = lettering;
    const arrow = y < 0 ? "↑" : y > screen.height ? "↓" : x < 0 ? "←" : "→";
    /** @type {Label} */
    const label = { text: `${arrow} ${nameOf(box)}`, size: 12, box, ink: "link", backing: "plate" };
    const { width, height } = lettering.measure(label);
    const inset = 4 * SPACING_PIXELS;
    lettering.write(label, {
      x: clamp(x - width / 2, inset, screen.width - width - inset),
      y: clamp(y, inset, screen.height - height - inset),
      width,
      height,
    });
  }

  /** @type {(box: Box) => Label} */
  #labelOf(box) {
    const { camera, highlights } = this.#pane;
    const size = camera.scale > 0.5 ? CARD_TEXT + 1 : CARD_TEXT;
    const bold = isModule(box);
    const text = signed(box, highlights.markings);
    return { text, size, box, bold, backing: "halo", dimmed: !isLit(box, highlights) };
  }
}

/**
 * Returns a box's name after its own sign, or before the count of the marked ops that it holds.
 * @type {(box: Box, markings: Marking[]) => string}
 */
function signed(box, markings) {
  /** @type {string[][]} */
  const [before, after] = [[], []];
  for (const { sign, counts, own, isBeside } of markings) {
    const total = counts[box.number];
    if (!sign || !total || (isBeside && !box.level)) continue;
    if (own[box.number] || (!isBeside && total === box.ops)) before.push(sign);
    else after.push(`${sign}${count(total)}`);
  }
  const held = after.join(" ");
  return present([before.join(""), nameOf(box), held && `(${held})`]).join(" ");
}

/**
 * Returns whether a box is a group that does not read as one op or value.
 * @param {Box} box
 */
function isModule({ level, op, ops }) {
  return !!level && !level.isIdiom && !op && ops > 0;
}
