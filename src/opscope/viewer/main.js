// Starts the page.

import { offerSaving } from "#viewer/canvas/saving.js";
import { cached, present } from "#viewer/data/collections.js";
import { Comparison } from "#viewer/data/comparison.js";
import { Lineage } from "#viewer/data/lineage.js";
import { Model } from "#viewer/data/model.js";
import { readPayload } from "#viewer/data/payload.js";
import { Scene } from "#viewer/data/scene.js";
import { byId } from "#viewer/dom.js";
import { listenForKeys } from "#viewer/keys.js";
import { culpritsMode } from "#viewer/modes/culprits.js";
import { diffMode } from "#viewer/modes/diff.js";
import { heatMode } from "#viewer/modes/heat.js";
import { memoryMode } from "#viewer/modes/memory.js";
import { passesMode } from "#viewer/modes/passes.js";
import { Viewer } from "#viewer/viewer.js";

/** @import { Payload } from "#viewer/data/payload.js" */

const blank = /** @type {HTMLElement} */ (document.documentElement.cloneNode(true));
const payload = await readPayload(byId("payload").textContent ?? "");

Object.assign(byId("title"), { textContent: payload.title, hidden: !payload.title });
await hasASize(document.body);

export const viewer = new Viewer(payload, modeOf(payload));
viewer.address.restore();
listenForKeys(viewer);
offerSaving(viewer, payload, blank);

/**
 * Waits until an element is laid out, which a notebook puts off for outputs that are out of view.
 * @param {HTMLElement} target
 */
async function hasASize(target) {
  while (!target.clientWidth || !target.clientHeight) await new Promise(requestAnimationFrame);
}

/** @param {Payload} payload */
function modeOf(payload) {
  const { graphs, comparisons, series, tables, timeline } = payload;
  const graphAt = cached((/** @type {number} */ place) => {
    const { name, model, scene, measure, ranges } = graphs[place];
    return {
      place,
      name,
      model: new Model(model, tables),
      scene: new Scene(scene, tables),
      measure,
      ranges: new Map(ranges.map((range) => [tables.values[range.value], range])),
    };
  });
  const comparisonAt = cached(
    (/** @type {number} */ at) => new Comparison(comparisons[at], tables),
  );
  if (series) return passesMode(series, new Lineage(series, payload), graphAt, comparisonAt);
  if (comparisons.length && !graphs[1]) return culpritsMode(graphAt(0), comparisonAt(0));
  if (comparisons.length) return diffMode([graphAt(0), graphAt(1)], comparisonAt(0));
  const measures = present(graphs.map((graph) => graph.measure));
  if (!measures.length) return { graphs: [graphAt(0)] };
  const heat = heatMode(measures, graphAt, tables.ops);
  return timeline ? memoryMode(timeline, heat) : heat;
}
