// Two graphs side by side, and the list of what differs.

import { cached } from "#viewer/data/collections.js";
import { opposite } from "#viewer/data/comparison.js";
import { button, element } from "#viewer/dom.js";
import { centreOf, union } from "#viewer/layout/rects.js";
import { Absences } from "#viewer/modes/absences.js";
import {
  boxesOf,
  boxesOfChange,
  changeCommands,
  goToChange,
  leading,
  markingsOf,
} from "#viewer/modes/changes.js";
import { showChanges } from "#viewer/panels/change_list.js";
import { part } from "#viewer/panels/details.js";

/**
 * @import { Change, Comparison, Side } from "#viewer/data/comparison.js"
 * @import { Graph, Pane } from "#viewer/canvas/pane.js"
 * @import { Op } from "#viewer/data/payload.js"
 * @import { Mode, Viewer } from "#viewer/viewer.js"
 */

/**
 * @param {Graph[]} graphs
 * @param {Comparison} comparison
 * @returns {Mode}
 */
export function diffMode(graphs, comparison) {
  /** @type {Viewer} */
  let viewer;
  /** @type {Side[]} */
  const sides = ["old", "new"];
  const sideOf = (/** @type {Pane} */ pane) => sides[viewer.panes.indexOf(pane)];
  const otherPane = () => viewer.panes[viewer.selection.pane === viewer.panes[0] ? 1 : 0];
  const markings = cached((/** @type {Pane} */ pane) =>
    markingsOf(comparison, sideOf(pane), pane.graph),
  );
  const absences = cached((/** @type {Pane} */ pane) => {
    const side = opposite(sideOf(pane));
    const counterpartOf = (/** @type {Op} */ op) =>
      comparison.counterparts(op, side, pane.graph.model)[0];
    return new Absences(comparison, side, graphs[sides.indexOf(side)], pane.graph, counterpartOf);
  });
  const chosen = ({ pane, op, value } = viewer.selection) =>
    comparison.changeOf(op ?? value, sideOf(pane));

  /** @param {Change} change */
  function choose(change) {
    comparison.prefer(change);
    const pane = viewer.panes[change.old.length || change.values.old ? 0 : 1];
    goToChange(viewer, pane, change, sideOf(pane));
  }

  /** Returns the boxes in the other pane that stand for the selection, or for its place. */
  function opposites() {
    const { pane, op } = viewer.selection;
    const [other, change] = [otherPane(), chosen()];
    if (!op) return change && boxesOfChange(change, sideOf(other), other.graph);
    const place = change && absences(other).places.get(change);
    if (place) return boxesOf([place], other.graph);
    return pane.graph.model.around(op, (near) => {
      const ops = comparison.counterparts(near, sideOf(pane), other.graph.model);
      return ops.length ? boxesOf(ops, other.graph) : undefined;
    });
  }

  /** Puts the counterpart at the same place in its pane as the selection has in its own. */
  function mirror() {
    const { pane, box } = viewer.selection;
    const [other, boxes] = [otherPane(), opposites()];
    if (!box || !boxes?.length) return;
    other.reveal(boxes);
    other.camera.scale = pane.camera.scale;
    const pixel = pane.camera.toPixel(centreOf(pane.arrangement.rectOf(box)));
    other.camera.pin(centreOf(other.arrangement.rectOf(boxes[0])), pixel);
    // Only the place across the flow may give way, to show the rest of a rewrite.
    const { arrangement, camera } = other;
    const rects = boxes.map((its) => arrangement.turned(arrangement.rectOf(its)));
    const [, y] = centreOf(arrangement.turned(camera.view));
    for (const { x, width } of [rects.reduce(union), rects[0]]) {
      camera.approach(arrangement.turned({ x, width, y, height: 0 }));
    }
  }

  function switchSides() {
    const { pane, op } = viewer.selection;
    const other = otherPane();
    const ops = op ? comparison.counterparts(op, sideOf(pane), other.graph.model) : [];
    if (ops.length) viewer.goToOp(other, leading(ops, other.graph));
    else viewer.select({ pane: other });
  }

  return {
    graphs,
    commands: [
      ...changeCommands(() => comparison, chosen, choose),
      { keys: ["x"], text: "Switch to the other graph", run: switchSides },
    ],
    attach(attached) {
      viewer = attached;
      for (const pane of viewer.panes) pane.element.dataset.side = sideOf(pane);
    },
    openAtFirst: ({ graph }) => (comparison.changes.length ? [] : graph.scene.openAtFirst),
    start() {
      // Constants that come and go are the commonest change, and the least to look at.
      const shows = (/** @type {Change} */ change) =>
        sides.every((side, at) => change[side].some((op) => !graphs[at].scene.isFolded(op)));
      const first =
        comparison.changes.find((it) => it.pattern.isCulprit || shows(it)) ?? comparison.changes[0];
      if (first) choose(first);
    },
    selected: mirror,
    refresh: () => showChanges(comparison.heading, comparison, chosen(), choose),
    highlights(pane) {
      const { pane: own, op } = viewer.selection;
      const paired =
        op && pane !== own ? comparison.counterparts(op, sideOf(own), pane.graph.model) : [];
      const [change, { graph }] = [chosen(), pane];
      return {
        boxes: change ? boxesOfChange(change, sideOf(pane), graph) : boxesOf(paired, graph),
        markings: [...markings(pane), absences(pane).marking],
        notes: absences(pane).notes(pane, change, choose),
      };
    },
    about(pane, op) {
      const other = otherPane();
      const ops = comparison.counterparts(op, sideOf(pane), other.graph.model);
      const link = (/** @type {Op} */ to) =>
        button("link", () => viewer.goToOp(other, to), element("b", "", to.type), " ", to.name);
      return part(sideOf(pane) === "old" ? "Becomes" : "Comes from", ops, link, 6);
    },
  };
}
