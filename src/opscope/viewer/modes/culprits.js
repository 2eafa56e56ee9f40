// One graph with a list of pieces to step through, such as the ops that make NaN.

import { boxesOfChange, changeCommands, goToChange } from "#viewer/modes/changes.js";
import { showChanges } from "#viewer/panels/change_list.js";

/**
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Change, Comparison } from "#viewer/data/comparison.js"
 * @import { Mode, Viewer } from "#viewer/viewer.js"
 */

/** @type {(graph: Graph, culprits: Comparison) => Mode} */
export function culpritsMode(graph, culprits) {
  /** @type {Viewer} */
  let viewer;
  const chosen = () => culprits.changeOf(viewer.selection.op, "new");
  /** @param {Change} change */
  function choose(change) {
    culprits.prefer(change);
    goToChange(viewer, viewer.panes[0], change, "new");
  }

  return {
    graphs: [graph],
    commands: changeCommands(() => culprits, chosen, choose),
    attach(attached) {
      viewer = attached;
    },
    start() {
      if (culprits.changes.length) choose(culprits.changes[0]);
    },
    refresh: () => showChanges(culprits.heading, culprits, chosen(), choose),
    highlights() {
      const change = chosen();
      return { boxes: change ? boxesOfChange(change, "new", graph) : [], markings: [] };
    },
  };
}
