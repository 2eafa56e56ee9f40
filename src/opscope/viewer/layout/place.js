// Gives a planned level its coordinates. A test holds it to `layout/place.py` and `routing.py`.

import { clamp, largest, smallest } from "#viewer/data/collections.js";
import { BUS_HEIGHT, findBuses } from "#viewer/layout/buses.js";
import { xCoordinates } from "#viewer/layout/horizontal.js";
import {
  ARROW_LENGTH,
  GROUP_PADDING,
  LABEL_HEIGHT,
  RANK_GAP,
  sizeOf,
  TURN_RADIUS,
} from "#viewer/layout/plan.js";

/**
 * @import { Frame, Leg } from "#viewer/data/schema.js"
 * @import { Line } from "#viewer/layout/buses.js"
 * @import { Plan, Size } from "#viewer/layout/plan.js"
 * @typedef {[x: number, y: number]} Point
 * @typedef {{ x: number, y: number, width: number, height: number }} Rect
 *
 * @typedef {object} Placement
 * @property {Size} size
 * @property {Rect[]} rects
 * @property {Point[][]} paths For each link, the points between which it has at most one bend.
 */

const TITLE_CLEARANCE = 6;
const BEND_HEIGHT = 1.75;
const TALLEST_BEND = 140;
const POINT = sizeOf(0, 0, [0], [0]);

/**
 * @param {Plan} plan
 * @param {Size[]} itemSizes
 * @param {Frame | null} frame
 * @returns {Placement}
 */
export function place(plan, itemSizes, frame) {
  const { ranks, rows } = plan;
  const entries = plan.items + plan.turns.length;
  const exits = entries + plan.entries;
  const sizes = vertexSizes(plan, itemSizes, exits, frame);
  let xs = xCoordinates(plan, sizes);

  const padding = frame ? GROUP_PADDING : 0;
  let shift = padding - smallest(xs);
  if (frame?.titleBeside) {
    shift += frame.width - padding;
  } else if (frame && rows[0].length) {
    // Edges come in to the right of the title.
    shift = Math.max(shift, frame.width + TITLE_CLEARANCE - xs[rows[0][0]]);
  }
  xs = xs.map((x) => x + shift);
  const right = largest(xs.map((x, vertex) => x + sizes[vertex].reach));
  const width = Math.max(right + padding, frame?.width ?? 0);

  /** @type {Line[][]} */
  const lines = rows.map(() => []);
  for (const { upper, outPort, lower, inPort } of plan.segments) {
    const start = xs[upper] + sizes[upper].outputs[outPort];
    const end = xs[lower] + sizes[lower].inputs[inPort];
    lines[ranks[upper]].push({ start, end, stem: end });
  }
  const buses = lines.map((gap) => (plan.effort > 1 ? findBuses(gap) : []));
  const { tops, bottoms } = rowExtents(plan, sizes, lines, buses, frame);
  const ys = sizes.map(({ inputs, outputs, depth, headroom }, vertex) => {
    const sinks = vertex < entries && !inputs.length && outputs.length; // close to its consumer
    return (sinks ? bottoms[ranks[vertex]] - depth : tops[ranks[vertex]]) + headroom;
  });

  /** @type {(leg: Leg) => Point[]} */
  const path = ({ source, outPort, trunk, target, inPort }) => {
    const first = xs[source] + sizes[source].outputs[outPort];
    let x = first;
    const stops = [...trunk.map((vertex) => xs[vertex]), xs[target] + sizes[target].inputs[inPort]];
    /** @type {Point[]} */
    const points = [[x, ys[source] + sizes[source].height]];
    stops.forEach((nextX, step) => {
      const rank = ranks[source] + step;
      const from = step ? stops[step - 1] : first;
      const hanging = buses[rank].find(({ start, end }) => start === from && end === nextX);
      const stem = hanging?.stem ?? nextX;
      const low = tops[rank + 1] - ARROW_LENGTH;
      if (Math.abs(stem - x) > 0.01) {
        points.push([x, bottoms[rank]], [stem, buses[rank].length ? low - BUS_HEIGHT : low]);
        x = stem;
      }
      if (stem !== nextX) {
        points.push([x, low - BUS_HEIGHT], [nextX, low]);
        x = nextX;
      }
    });
    return [...points, [x, ys[target]]];
  };

  const ports = [xs.slice(entries, exits), xs.slice(exits, exits + plan.exits)];
  return {
    size: sizeOf(
      width,
      bottoms[bottoms.length - 1],
      ports[0],
      ports[1],
      frame?.labels,
      0,
      frame?.footroom,
    ),
    rects: itemSizes.map(({ width, height }, item) => ({
      x: xs[item],
      y: ys[item],
      width,
      height,
    })),
    paths: plan.legs.map((legs) =>
      legs.flatMap((leg, index) => (index === 1 ? path(leg).reverse() : path(leg))),
    ),
  };
}

/** @type {(plan: Plan, itemSizes: Size[], exits: number, frame: Frame | null) => Size[]} */
function vertexSizes(plan, itemSizes, exits, frame) {
  const sizes = plan.ranks.map((_, vertex) => itemSizes[vertex] ?? POINT);
  plan.turns.forEach((orders, turn) => {
    const [inputs, outputs] = [orders.inputs, orders.outputs].map((order) =>
      order.map((_, port) => 2 * TURN_RADIUS * order.indexOf(port)),
    );
    sizes[plan.items + turn] = sizeOf(2 * TURN_RADIUS, 0, inputs, outputs);
  });
  frame?.labels.forEach((label, port) => {
    sizes[exits + port] = sizeOf(label, 0, [0], [0]);
  });
  return sizes;
}

/**
 * @param {Plan} plan
 * @param {Size[]} sizes
 * @param {Line[][]} lines
 * @param {Line[][]} buses
 * @param {Frame | null} frame
 */
function rowExtents({ rows, turns }, sizes, lines, buses, frame) {
  const heights = rows.map((row) => largest(row.map((vertex) => sizes[vertex].depth)));
  heights[0] = frame?.titleBeside ? GROUP_PADDING : (frame?.height ?? 0);
  const bends = lines.map((gap) => gap.reduce((sum, to) => sum + Math.abs(to.end - to.start), 0));

  const gaps = rows.map(() => RANK_GAP);
  const last = rows.length - 2;
  gaps[last] = frame ? GROUP_PADDING : 0;
  gaps[0] = 0;
  if (turns.length) {
    gaps[0] += 2 * TURN_RADIUS;
    gaps[last] += 2 * TURN_RADIUS;
  } else if (rows[last].some((vertex) => sizes[vertex].labels.length)) {
    gaps[last] = Math.max(gaps[last] - LABEL_HEIGHT / 2, 0);
  }
  let y = 0;
  const tops = heights.map((height, rank) => {
    const top = y;
    // Many or wide bends get a taller gap, so that they do not run together.
    const bend = ARROW_LENGTH + Math.min(BEND_HEIGHT * Math.sqrt(bends[rank] + 30), TALLEST_BEND);
    y += height + (bends[rank] > 0.01 ? Math.max(gaps[rank], bend) : gaps[rank]);
    if (buses[rank].length) y += BUS_HEIGHT;
    return top;
  });
  if (frame?.titleBeside) tops[last + 1] = Math.max(tops[last + 1], frame.height);
  return { tops, bottoms: tops.map((top, rank) => top + heights[rank]) };
}

/**
 * Returns a start point, then lines and cubic curves that leave and arrive vertically.
 * @param {Point[]} points
 */
export function smooth(points) {
  /** @type {number[][]} */
  const route = [points[0]];
  let [x, y] = points[0];
  let downwards = true;
  for (const [nextX, nextY] of points.slice(1)) {
    const [level, plumb] = [Math.abs(nextY - y) <= 0.02, Math.abs(nextX - x) <= 0.02];
    if (level && plumb) continue;
    if (plumb) {
      if (route.length > 1 && route[route.length - 1].length === 2) route.pop();
      route.push([x, nextY]);
    } else if (level) {
      const turn = y + (downwards ? 4 / 3 : -4 / 3) * TURN_RADIUS;
      route.push([x, turn, nextX, turn, nextX, y]);
      downwards = !downwards;
    } else if (Math.abs(nextY - y - BUS_HEIGHT) <= 1e-6) {
      const across = clamp(nextX - x, -BUS_HEIGHT, BUS_HEIGHT) / 2;
      const [bar, near] = [(y + nextY) / 2, BUS_HEIGHT / 4];
      route.push([x, bar - near, x + across / 2, bar, x + across, bar], [nextX - across, bar]);
      route.push([nextX - across / 2, bar, nextX, bar + near, nextX, nextY]);
    } else {
      const pull = (nextY - y) * 0.62;
      route.push([x, y + pull, nextX, nextY - pull, nextX, nextY]);
    }
    [x, y] = [plumb ? x : nextX, nextY];
  }
  return route;
}
