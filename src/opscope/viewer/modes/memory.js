// The timeline of memory above a graph. Choosing a moment lights the ops whose results are alive.

import { byId, element, svgElement } from "#viewer/dom.js";

/**
 * @import { TimelineData } from "#viewer/data/schema.js"
 * @import { Mode, Viewer } from "#viewer/viewer.js"
 */

/**
 * @param {TimelineData} timeline
 * @param {Mode} heat The mode that it adds to.
 * @returns {Mode}
 */
export function memoryMode(timeline, heat) {
  const { captions, layers, stretches, lives, peak } = timeline;
  /** @type {Viewer} */
  let viewer;
  let chosen = -1;
  const cursor = svgElement("rect", { class: "cursor", width: 1, height: 1, x: peak });
  const caption = element("span", "", `Peak: ${captions[peak]}. Choose a moment.`);
  const slider = Object.assign(element("input"), { type: "range", max: captions.length - 1 });
  Object.assign(slider, { value: peak, ariaLabel: "Moment" });

  /** @param {number} moment */
  function choose(moment) {
    chosen = moment;
    cursor.setAttribute("x", String(moment));
    Object.assign(slider, { value: moment, ariaValueText: captions[moment] });
    caption.textContent = captions[moment];
  }

  function show() {
    const phases = stretches.map(({ phase, start, end }) => {
      const name = element("span", "", phase);
      name.style.flex = `${end - start} 0 0`;
      return name;
    });
    const keys = layers.map(({ category, colour }) => {
      const key = element("span", "key", category);
      key.style.borderColor = colour;
      return key;
    });
    const chart = element("div", "chart", chartOf(timeline, cursor), slider);
    const legend = element("p", "muted", caption, ...keys);
    byId("memory").replaceChildren(chart, element("div", "phases muted", ...phases), legend);
    byId("memory").hidden = false;
    slider.addEventListener("input", () => {
      choose(Number(/** @type {HTMLInputElement} */ (slider).value));
      viewer.refresh();
      viewer.address.draft();
    });
  }

  return {
    ...heat,
    attach(attached) {
      viewer = attached;
      heat.attach?.(attached);
      show();
    },
    start() {
      const [pane] = viewer.panes;
      const op = pane.graph.model.ops.find((it) => pane.graph.model.idOf(it) === timeline.peakOp);
      if (op) viewer.goToOp(pane, op);
    },
    restore(view) {
      heat.restore?.(view);
      const moment = Number(view.get("moment") ?? -1);
      if (moment in captions) choose(moment);
    },
    describe(view) {
      heat.describe?.(view);
      if (chosen >= 0) view.set("moment", String(chosen));
    },
    highlights({ graph: { model, scene } }) {
      const alive = lives.filter(({ start, end }) => start <= chosen && chosen < end);
      const ids = new Set(alive.map(({ op }) => op));
      const ops = ids.size ? model.ops.filter((op) => ids.has(model.idOf(op) ?? -1)) : [];
      return { boxes: [], markings: [{ name: "link", sign: "", ...scene.tally(ops) }] };
    },
  };
}

/** @type {(timeline: TimelineData, cursor: Element) => Element} */
function chartOf({ captions, layers, peak }, cursor) {
  const most = layers.reduce((sum, { heights }) => sum + heights[peak], 0) || 1;
  let tops = captions.map(() => 1);
  const areas = layers.map(({ colour, heights }) => {
    tops = tops.map((top, at) => top - heights[at] / most);
    const steps = tops.map((top) => `V${top.toFixed(3)}h1`).join("");
    return svgElement("path", { d: `M0 1${steps}V1Z`, fill: colour });
  });
  const frame = { viewBox: `0 0 ${captions.length} 1`, preserveAspectRatio: "none" };
  return svgElement("svg", frame, ...areas.reverse(), cursor);
}
