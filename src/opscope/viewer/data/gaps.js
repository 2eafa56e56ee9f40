// A page holds a run of equal blocks by its ends. This makes the rows and the texts in between.

import { cached } from "#viewer/data/collections.js";

/**
 * @import { Columns, CopiesData, GapRows, Shape } from "#viewer/data/schema.js"
 *
 * @typedef {object} Copy Turns what the original block has into what one of its copies has.
 * @property {(row: number) => number} op
 * @property {(row: number) => number} value
 * @property {(text: string) => string} text
 * @property {(shapes: Shape[]) => Shape[]} shapes
 */

/** @type {Copy} */
export const ORIGINAL = { op: (it) => it, value: (it) => it, text: (it) => it, shapes: (it) => it };

/**
 * Returns a table with the rows of its gaps. Numbers there go evenly from one end to the other.
 * @template Row
 * @param {Columns<Row>} table
 * @param {GapRows[]} gaps
 * @returns {Columns<Row>}
 */
export function filled(table, gaps) {
  const columns = Object.entries(table).map(([field, column]) => [
    field,
    gaps.reduce(
      (cells, gap) => {
        const missing = gap.own[field] ?? between(cells, gap);
        return cells.slice(0, gap.at).concat(missing, cells.slice(gap.at));
      },
      /** @type {unknown[]} */ (column),
    ),
  ]);
  return Object.fromEntries(columns);
}

/** @type {(cells: unknown[], gap: GapRows) => unknown[]} */
function between(cells, { at, rows, blocks }) {
  /** @type {(first: unknown, last: unknown, block: number) => unknown} */
  const cell = (first, last, block) => {
    if (first === last) return first;
    if (Array.isArray(first) && Array.isArray(last))
      return first.map((item, place) => cell(item, last[place], block));
    return Number(first) + ((Number(last) - Number(first)) / (blocks + 1)) * block;
  };
  const made = [];
  for (let block = 1; block <= blocks; block++) {
    for (let row = at; row < at + rows; row++)
      made.push(cell(cells[row - rows], cells[row], block));
  }
  return made;
}

/**
 * Returns how to get each block of a gap from the one after the gap.
 * @param {CopiesData} copies
 * @returns {(block: number) => Copy}
 */
export function copiesOf({ ops, values, names }) {
  const escaped = names.map(({ original }) => original.replace(/[^\w]/g, "\\$&"));
  const pattern = new RegExp(`(?<![0-9])(?:${escaped.join("|")})(?![0-9])`, "g");
  const own = new Map(names.map(({ original, copies }) => [original, copies]));
  const lastValues = values.at + (values.blocks - 1) * values.rows;
  /** @type {(block: number) => Copy["text"]} */
  const namesOf = (block) => (text) => text.replace(pattern, (it) => own.get(it)?.[block] ?? it);
  const hasName = cached((/** @type {string} */ text) => namesOf(0)(text) !== text);
  const showName = cached(
    (/** @type {Shape[]} */ shapes) => renamed(shapes, namesOf(0)) !== shapes,
  );
  return (block) => ({
    op: (row) => row - (ops.blocks - block) * ops.rows,
    value: (row) => (row < lastValues ? row : row - (values.blocks - block) * values.rows),
    text: (text) => (hasName(text) ? namesOf(block)(text) : text),
    shapes: (shapes) => (showName(shapes) ? renamed(shapes, namesOf(block)) : shapes),
  });
}

/**
 * Returns shapes with other names. Text that is longer than before is squeezed into its room.
 * @type {(shapes: Shape[], rename: Copy["text"]) => Shape[]}
 */
function renamed(shapes, rename) {
  const changed = shapes.map((shape) => {
    const { content: before, attributes } = shape;
    const content = typeof before === "string" ? rename(before) : renamed(before, rename);
    if (content === before) return shape;
    const length = (/** @type {Shape["content"]} */ text) =>
      typeof text === "string" ? text.length : text.map((span) => span.content).join("").length;
    const { textLength: _, ...free } = attributes;
    return { ...shape, content, attributes: length(content) < length(before) ? free : attributes };
  });
  return changed.every((shape, place) => shape === shapes[place]) ? shapes : changed;
}
