// One graph, painted by one of several measures. Each measure has a scene of its own.

import { cached, present } from "#viewer/data/collections.js";
import { matchingGroups } from "#viewer/data/scene.js";
import { button, byId, element, list, setChildren } from "#viewer/dom.js";
import { centreOf } from "#viewer/layout/rects.js";
import { carrier } from "#viewer/modes/carrying.js";
import { factLine, part } from "#viewer/panels/details.js";

/**
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Op } from "#viewer/data/payload.js"
 * @import { MeasureData } from "#viewer/data/schema.js"
 * @import { Mode, Viewer } from "#viewer/viewer.js"
 */

/** @type {Record<string, string>} */
const NAMES = { flops: "FLOPs", own: "given" };
const FIRST_RANKED = 8;

/**
 * @param {MeasureData[]} measures
 * @param {(graph: number) => Graph} graphAt
 * @param {Op[]} ops The page's table of them.
 * @returns {Mode}
 */
export function heatMode(measures, graphAt, ops) {
  /** @type {Viewer} */
  let viewer;
  const shown = () => viewer.panes[0].graph.place;

  /**
   * Changes the measure. The selection, or else the op nearest the middle, holds still.
   * @param {number} place
   */
  function go(place) {
    const [pane] = viewer.panes;
    const { isFitted, camera, graph: before } = pane;
    const { op } = viewer.selection;
    const graph = graphAt(place);
    const from = (op && viewer.selection.box) || pane.nearest((box) => !!box.op);
    const pixel = from && camera.toPixel(centreOf(pane.arrangement.rectOf(from)));
    const to = from?.op && graph.scene.boxOf(from.op);
    pane.display(graph, matchingGroups(pane.arrangement, graph.scene));
    if (to && !isFitted) camera.pin(centreOf(pane.arrangement.rectOf(to)), pixel);
    else camera.fit(pane.arrangement.bounds);
    viewer.carryOver(carrier(pane, before, (same) => same));
  }

  const textsOf = cached(
    (/** @type {MeasureData} */ { ops: rows, opTexts }) =>
      new Map(rows.map((row, at) => [ops[row], opTexts[at]])),
  );

  const rankingOf = cached((/** @type {MeasureData} */ measure) => {
    const row = (/** @type {number} */ its, /** @type {number} */ at) => {
      const op = ops[its];
      return button(
        "row",
        () => viewer.goToOp(viewer.panes[0], op),
        element("span", "", element("b", "count", measure.opTexts[at]), op.type),
        element("small", "places", op.scope.path || op.name),
      );
    };
    return list(measure.ops, row, FIRST_RANKED);
  });
  const ranking = element(
    "details",
    "ranking",
    element("summary", "", "Costliest ops"),
    element("ul"),
  );

  function toggleSorting() {
    viewer.outline.isSorted = !viewer.outline.isSorted;
    viewer.settle();
  }

  /** @type {(text: string, isPressed: boolean, action: () => void) => HTMLElement} */
  function choice(text, isPressed, action) {
    const made = button("control", action, text);
    made.ariaPressed = String(isPressed);
    return made;
  }

  function showLegend() {
    const { title, scale } = measures[shown()];
    const section = byId("heat");
    const focused = [...section.querySelectorAll("button")].findIndex((it) => it.matches(":focus"));
    const swatches = scale.map(({ label, colour }) => {
      const swatch = element("span", "", label);
      swatch.style.background = viewer.palette.pick(colour);
      return swatch;
    });
    const choices = measures.map(({ name }, place) =>
      choice(NAMES[name] ?? name, place === shown(), () => go(place)),
    );
    const sort = choice("Sort", viewer.outline.isSorted, toggleSorting);
    sort.title = "Sort the outline by this measure";
    const ranked = rankingOf(measures[shown()]);
    if (ranking.lastChild !== ranked) ranking.lastChild?.replaceWith(ranked);
    section.hidden = false;
    setChildren(section, [
      element("div", "controls", ...present([...(choices.length > 1 ? choices : []), sort])),
      element("div", "swatches", ...swatches),
      element("p", "muted", title),
      ranking,
    ]);
    section.querySelectorAll("button")[focused]?.focus();
  }

  return {
    graphs: [graphAt(0)],
    commands: [
      { keys: ["m"], text: "Next measure", run: () => go((shown() + 1) % measures.length) },
    ],
    attach(attached) {
      viewer = attached;
      viewer.outline.isSorted = true;
    },
    restore(view) {
      const place = measures.findIndex(({ name }) => name === view.get("heat"));
      viewer.panes[0].display(graphAt(Math.max(place, 0)), []);
    },
    describe(view) {
      view.set("heat", measures[shown()].name);
    },
    repainted: showLegend,
    about(_, op) {
      const facts = measures.map((measure) => ({
        name: NAMES[measure.name] ?? measure.name,
        text: textsOf(measure).get(op) ?? "none",
      }));
      return part("Cost", facts, factLine);
    },
  };
}
