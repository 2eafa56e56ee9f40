// Draws a value that fans out as a bus, where that saves crossings: `layout/buses.py`.

import { append } from "#viewer/data/collections.js";

/**
 * @typedef {object} Line An edge between two rows.
 * @property {number} start
 * @property {number} end
 * @property {number} stem Where its curve ends. If that is not `end`, it hangs from a bar.
 */

export const BUS_HEIGHT = 18;
const MOST_LINES = 64;

/**
 * Returns the lines between two rows that hang from a bar, and gives each its stem.
 * @param {Line[]} gap
 */
export function findBuses(gap) {
  if (gap.length <= 2 || gap.length > MOST_LINES) return [];
  const lines = [...gap].sort((a, b) => a.start - b.start || a.end - b.end);
  /** @type {Map<number, Line[]>} */
  const fans = new Map();
  for (const line of lines) append(fans, line.start, line);
  /** @type {[left: number, right: number][]} */
  const bars = [];

  /** @type {(left: number, right: number) => number} */
  const toll = (left, right) =>
    bars.some(([a, b]) => a < right && left < b)
      ? lines.length ** 2
      : lines.filter(({ end }) => left < end && end < right).length;

  for (const fan of [...fans.values()].sort((a, b) => b.length - a.length)) {
    if (fan.length < 2) break;
    const curves = lines.filter(({ stem, end }) => stem === end);
    const crossed = fan.map(
      ({ start, end }) => curves.filter((to) => (start - to.start) * (end - to.end) < 0).length,
    );
    const tolls = fan.slice(1).map(({ end }, at) => toll(fan[at].end, end));
    const leftwards = tolls.map((lost, at) => crossed[at] - lost);
    const rightwards = tolls.map((lost, at) => crossed[at + 1] - lost);
    const [{ saved, at, first, last }] = fan
      .map(({ start, end }, at) => {
        const [before, left] = reach(leftwards.slice(0, at).reverse());
        const [after, right] = reach(rightwards.slice(at));
        const [first, last, slant] = [at - left, at + right, Math.floor(Math.abs(end - start))];
        return { saved: before + after, ends: left + right, slant, at, first, last };
      })
      .sort((a, b) => b.saved - a.saved || b.ends - a.ends || a.slant - b.slant || b.at - a.at);
    if (!saved) continue;
    bars.push([fan[first].end, fan[last].end]);
    for (const line of fan.slice(first, last + 1)) line.stem = fan[at].end;
  }
  return lines.filter(({ stem, end }) => stem !== end);
}

/**
 * Returns the most that a bar saves on one side of its stem, and how many ends it then takes.
 * @param {number[]} savings
 */
function reach(savings) {
  let [best, total] = [[0, 0], 0];
  savings.forEach((saving, index) => {
    total += saving;
    if (total >= best[0]) best = [total, index + 1];
  });
  return best;
}
