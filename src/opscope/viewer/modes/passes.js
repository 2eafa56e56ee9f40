// One graph through a compiler's passes. The selection follows, and holds still on screen.

import { cached, present } from "#viewer/data/collections.js";
import { groupsAround, matchingGroups } from "#viewer/data/scene.js";
import { notify } from "#viewer/dom.js";
import { centreOf } from "#viewer/layout/rects.js";
import { Absences } from "#viewer/modes/absences.js";
import { carrier } from "#viewer/modes/carrying.js";
import {
  boxesOfChange,
  changeCommands,
  goToChange,
  leading,
  markingsOf,
} from "#viewer/modes/changes.js";
import { showChanges } from "#viewer/panels/change_list.js";
import { historyOf } from "#viewer/panels/history.js";
import { removalOf } from "#viewer/panels/removal.js";
import { isListed, Timeline } from "#viewer/panels/timeline.js";

/**
 * @import { Change, Comparison } from "#viewer/data/comparison.js"
 * @import { Lineage } from "#viewer/data/lineage.js"
 * @import { Graph } from "#viewer/canvas/pane.js"
 * @import { Op } from "#viewer/data/payload.js"
 * @import { SeriesData } from "#viewer/data/schema.js"
 * @import { Point } from "#viewer/layout/place.js"
 * @import { Mode, Selection, Viewer } from "#viewer/viewer.js"
 */

/**
 * @param {SeriesData} series
 * @param {Lineage} lineage
 * @param {(graph: number) => Graph} graphAt
 * @param {(row: number) => Comparison} comparisonAt
 * @returns {Mode}
 */
export function passesMode({ steps, blamed, wrongStep, gaps }, lineage, graphAt, comparisonAt) {
  /** @type {Viewer} */
  let viewer;
  let step = 0;
  /** @type {number | undefined} The life that the user chose, even where it does not exist. */
  let followed;
  /** @type {WeakMap<Selection, number>} The same for the start of a trace. */
  const traced = new WeakMap();
  /** @type {Change | undefined} Ops that are gone cannot be selected, so the choice is kept. */
  let removal;
  const timeline = new Timeline(steps, go);
  const comparison = () =>
    steps[step].comparison < 0 ? undefined : comparisonAt(steps[step].comparison);
  const chosen = ({ op, value } = viewer.selection) =>
    removal ?? comparison()?.changeOf(op ?? value, "new");
  const removedOp = (/** @type {Change} */ { old }) => leading(old, graphAt(steps[step - 1].graph));
  const markings = cached((/** @type {Comparison} */ found) =>
    markingsOf(found, "new", viewer.panes[0].graph),
  );
  const removals = cached((/** @type {Comparison} */ found) => {
    const { graph } = viewer.panes[0];
    const survivorOf = (/** @type {Op} */ op) => lineage.opOf(lineage.lifeOf(op, step - 1), step);
    return new Absences(found, "old", graphAt(steps[step - 1].graph), graph, survivorOf);
  });

  /**
   * @param {number} target
   * @param {Op} [wanted] By default, what the followed op is there.
   */
  function go(target, wanted) {
    const [pane] = viewer.panes;
    const { isFitted, graph: before } = pane;
    const [start, { traceStart }] = [step, viewer];
    const graph = graphAt(steps[target].graph);
    const life = wanted ? lineage.lifeOf(wanted, target) : followed;
    const there = (/** @type {number} */ its) => lineage.standInAt(its, target);
    const op = life === undefined ? undefined : there(life);
    const lifeOf = (/** @type {Op} */ old) =>
      (old === traceStart.op ? traced.get(traceStart) : undefined) ?? lineage.lifeOf(old, start);
    const survivor = (/** @type {Op | undefined} */ old) => old && there(lifeOf(old));

    // The selection holds still, or without one the surviving op nearest the middle.
    const from =
      (op && viewer.selection.op && viewer.selection.box) ||
      pane.nearest((box) => !!survivor(box.op));
    const held = op ?? survivor(from?.op);
    const to = held && graph.scene.boxOf(held);
    /** @type {Point | undefined} */
    const pixel = from && pane.camera.toPixel(centreOf(pane.arrangement.rectOf(from)));
    if (graph !== pane.graph) pane.display(graph, matchingGroups(pane.arrangement, graph.scene));
    if (to && (op || !isFitted)) pane.arrangement.setOpen(groupsAround(to), true);
    if (to) pane.camera.pin(centreOf(pane.arrangement.rectOf(to)), pixel);

    if (viewer.selection.op && !op)
      notify(
        `${viewer.selection.op.type} ${target > step ? "is gone by" : "is not yet made at"} this step`,
      );
    step = target;
    if (!op && isFitted) pane.camera.fit(pane.arrangement.bounds);
    else if (!op) showTheStep(life === undefined);
    const selection = life === undefined ? undefined : { pane, op, box: op && to };
    viewer.carryOver(carrier(pane, before, survivor), selection);
    followed = life;
    if (traceStart.op) traced.set(viewer.traceStart, lifeOf(traceStart.op));
  }

  /**
   * Keeps the graph in view, and goes to what the pass did if none of that is.
   * @param {boolean} mayLeave
   */
  function showTheStep(mayLeave) {
    const [pane] = viewer.panes;
    const found = mayLeave ? comparison() : undefined;
    const boxes = present(
      (found?.changes ?? []).map((change) => {
        const near = found && removals(found).places.get(change);
        return near ? pane.graph.scene.boxOf(near) : boxesOfChange(change, "new", pane.graph)[0];
      }),
    );
    pane.camera.keepOn(pane.arrangement.bounds);
    const box = boxes.some((its) => pane.isInView(its)) ? undefined : boxes[0];
    if (box) pane.camera.approach(pane.arrangement.rectOf(box));
    if (!pane.nearest()) pane.camera.fit(pane.arrangement.bounds);
  }

  function follow() {
    const { op } = viewer.selection;
    [followed, removal] = [op && lineage.lifeOf(op, step), undefined];
  }

  /** @param {Change} change */
  function choose(change) {
    const [pane] = viewer.panes;
    const found = comparison();
    found?.prefer(change);
    if (!isRemoval(change)) return goToChange(viewer, pane, change, "new");
    const near = found && removals(found).places.get(change);
    pane.reveal(present([near && pane.graph.scene.boxOf(near)]), true);
    viewer.select({ pane });
    followRemoval(change);
    viewer.settle();
  }

  /** @param {Change} change */
  function followRemoval(change) {
    [followed, removal] = [lineage.lifeOf(removedOp(change), step - 1), change];
  }

  /** @param {string} key */
  function stepBy(key) {
    const stops = [...steps.keys()].filter((index) => "<>".includes(key) || isListed(steps, index));
    const target = ".>".includes(key)
      ? stops.find((at) => at > step)
      : stops.findLast((at) => at < step);
    if (target !== undefined) go(target);
  }

  return {
    graphs: [graphAt(0)],
    commands: [
      { keys: [",", "."], text: "Previous or next pass that changed the graph", run: stepBy },
      { keys: ["<", ">"], text: "Previous or next pass", run: stepBy },
      ...changeCommands(comparison, chosen, choose),
    ],
    attach(attached) {
      viewer = attached;
    },
    restore(view) {
      const latest = blamed === null ? undefined : lineage.eventsOf(blamed).at(-1);
      const atFirst = latest ? latest.step - Number(latest.kind === "removed") : (wrongStep ?? 0);
      step = view.has("step")
        ? Math.max(
            steps.findIndex((s) => `${s.number}` === view.get("step")),
            0,
          )
        : atFirst;
      viewer.panes[0].display(graphAt(steps[step].graph), []);
    },
    start() {
      const op = blamed === null ? undefined : lineage.opOf(blamed, step);
      const [first] = comparison()?.changes ?? [];
      if (op) viewer.goToOp(viewer.panes[0], op);
      else if (first?.pattern.isCulprit) choose(first);
    },
    describe(view) {
      view.set("step", `${steps[step].number}`);
      if (removal) view.set("removal", `${comparison()?.changes.indexOf(removal)}`);
    },
    selected: follow,
    restored(view) {
      const change = comparison()?.changes[Number(view.get("removal") ?? -1)];
      if (change && isRemoval(change)) followRemoval(change);
      else follow();
    },
    refresh() {
      timeline.mark(step);
      const { number, name, headline } = steps[step];
      const { patterns = [], notes = step ? gaps : [] } = comparison() ?? {};
      const said = present([step === wrongStep && comparison()?.heading, headline]).join(" · ");
      showChanges(`${number} ${name}`, { headline: said, patterns, notes }, chosen(), choose);
    },
    highlights(pane) {
      const [found, change] = [comparison(), chosen()];
      if (!found) return { boxes: [], markings: [] };
      return {
        boxes: change ? boxesOfChange(change, "new", pane.graph) : [],
        markings: [...markings(found), removals(found).marking],
        notes: removals(found).notes(pane, change, choose),
      };
    },
    details() {
      if (!removal) return undefined;
      const op = removedOp(removal);
      const history = historyOf(lineage, lineage.lifeOf(op, step - 1), steps, go);
      return [...removalOf(op, removal.old, (its) => go(step - 1, its)), history];
    },
    about: (_, op) => historyOf(lineage, lineage.lifeOf(op, step), steps, go),
  };
}

/** @param {Change} change */
function isRemoval(change) {
  return change.old.length > 0 && !change.new.length;
}
