// Sets labels on the screen so that none covers another.

import { setTarget } from "#viewer/canvas/painter.js";
import { setAttributes, svgElement } from "#viewer/dom.js";
import { holds, overlap } from "#viewer/layout/rects.js";

/**
 * @import { Palette } from "#viewer/canvas/palette.js"
 * @import { Rect } from "#viewer/layout/place.js"
 * @import { Box } from "#viewer/data/scene.js"
 *
 * @typedef {object} Label
 * @property {string} text
 * @property {number} size
 * @property {Box} box What a click on it selects.
 * @property {() => void} [action] What a click does instead.
 * @property {string} [ink] The name of its colour.
 * @property {boolean} [bold]
 * @property {"plate" | "halo"} [backing] What keeps it legible over the graph.
 * @property {boolean} [dimmed]
 */

const PADDING = 3;
const LONGEST = 36;

export class Lettering {
  /** @type {Rect[]} */ #taken = [];
  #palette;

  /**
   * @param {Palette} palette
   * @param {Rect} screen
   */
  constructor(palette, screen) {
    this.#palette = palette;
    this.screen = screen;
    this.picture = svgElement("g", { class: "landmarks", ...palette.look.font });
  }

  /** @param {Label} label */
  measure({ text, size, bold, backing }) {
    const width = this.#palette.widthOf(shortened(text), size, bold);
    return { width: width + 2 * PADDING, height: size + (backing === "halo" ? 0 : 4) };
  }

  /**
   * Returns what is already in a place, if anything.
   * @param {Rect} rect
   */
  obstacleAt(rect) {
    return this.#taken.find((taken) => overlap(taken, rect));
  }

  /** @param {Rect} rect */
  isFree(rect) {
    return holds(this.screen, rect) && !this.obstacleAt(rect);
  }

  /** @param {Rect} rect */
  reserve(rect) {
    this.#taken.push(rect);
  }

  /** @type {(label: Label, rect: Rect) => void} */
  write({ text, size, box, action, ink = "text", bold, backing, dimmed }, rect) {
    const { colours } = this.#palette;
    const { x, y, width, height } = rect;
    const at = { x: x + PADDING, y: y + height / 2 + 0.35 * size };
    const font = { "font-size": size, "font-weight": bold ? "bold" : "normal", fill: colours[ink] };
    const words = svgElement("text", { ...at, ...font }, shortened(text));
    const made = svgElement("g", { class: "landmark", opacity: dimmed ? 0.4 : 1 }, words);
    if (backing === "plate") {
      const look = { rx: 4, fill: colours.background, "fill-opacity": 0.9, stroke: colours.border };
      made.prepend(svgElement("rect", { x, y, width, height, ...look }));
    } else if (backing) {
      const halo = { stroke: colours.background, "stroke-width": 2.5, "stroke-opacity": 0.75 };
      setAttributes(words, { ...halo, "stroke-linejoin": "round", "paint-order": "stroke" });
    }
    setTarget(made, { box, action, isLandmark: true });
    this.reserve(rect);
    this.picture.append(made);
  }

  /** @type {(points: number[][], ink: string, width?: number) => void} */
  line(points, ink, width = 1) {
    const look = { fill: "none", stroke: this.#palette.colours[ink], "stroke-width": width };
    this.picture.prepend(svgElement("polyline", { points: points.join(" "), ...look }));
  }
}

/** @param {string} text */
function shortened(text) {
  if (text.length <= LONGEST) return text;
  const letters = [...text];
  return [...letters.slice(0, LONGEST / 2 - 1), "…", ...letters.slice(-LONGEST / 2)].join("");
}
