// Every key, in one table that also makes the help.

import { ZOOM_STEP } from "#viewer/canvas/pane.js";
import { copyLink } from "#viewer/canvas/saving.js";
import { passersOf } from "#viewer/data/borders.js";
import { byId, element } from "#viewer/dom.js";
import { centreOf } from "#viewer/layout/rects.js";
import { selectionOf } from "#viewer/viewer.js";

/**
 * @import { Point } from "#viewer/layout/place.js"
 * @import { Viewer } from "#viewer/viewer.js"
 * @typedef {{ keys: string[], label?: string, text: string, run: (key: string) => unknown }} Command
 */

/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SCROLLING = ["PageUp", "PageDown", "Home", "End", "ArrowUp", "ArrowDown"];
const PAN_PIXELS = 80;
const PAGE_SHARE = 0.85;

/** @param {Viewer} viewer */
export function listenForKeys(viewer) {
  const commands = [...(viewer.mode.commands ?? []), ...commandsOf(viewer)];
  byId("keys").append(
    ...commands.flatMap(({ keys, label, text }) => [
      element("dt", "", ...(label ? [label] : keys).map((key) => element("kbd", "", key))),
      element("dd", "", text),
    ]),
  );
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const panel = target instanceof HTMLElement && target.closest("aside > [id], #timeline");
    if (panel && SCROLLING.includes(key)) return;
    if (panel && key === "Escape") target.blur();
    const modified =
      (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    // The browser's own search would see only what is painted.
    const name = modified
      ? key === "f" && "/"
      : event.shiftKey && key in ARROWS
        ? `Shift+${key}`
        : key;
    if (!modified && target instanceof HTMLInputElement) return;
    if (
      target instanceof Element &&
      target.matches("button, summary") &&
      (key === "Enter" || key === " ")
    )
      return;
    const command = name && commands.find(({ keys }) => keys.includes(name));
    if (!command) return;
    event.preventDefault();
    command.run(key);
  });
  // A button that is clicked must not keep the focus, or Enter would press it again.
  addEventListener("mousedown", (event) => {
    const control = event.target instanceof Element && event.target.closest("button, summary");
    if (!control || control.closest("dialog, #details .link")) return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
    focus(); // of the page itself, which in a notebook may not have it yet
  });
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("button")) dialog.close();
    });
  }
  for (const [id, key] of Object.entries({ "copy-link": "l", save: "s", help: "?" })) {
    byId(id).addEventListener("click", () =>
      commands.find(({ keys }) => keys.includes(key))?.run(key),
    );
  }
}

/**
 * @param {Viewer} viewer
 * @returns {Command[]}
 */
function commandsOf(viewer) {
  const pane = () => viewer.selection.pane;
  const pan = (/** @type {string} */ key) =>
    pane().pan(ARROWS[key][0] * PAN_PIXELS, ARROWS[key][1] * PAN_PIXELS);
  const selectNearest = () => {
    const box = pane().nearest();
    if (box) viewer.select(selectionOf(pane(), box));
  };
  const move = (/** @type {string} */ key) => {
    const { box } = viewer.selection;
    if (!box) return pan(key);
    const next = pane().neighbour(box, ARROWS[key]);
    if (next) viewer.goToBox(pane(), next);
  };
  const toOperand = (/** @type {string} */ key) => {
    const { op, value: selected } = viewer.selection;
    const index = Number(key) - 1;
    // From an input of a body or function, the way leads on through one of its callers.
    const passer = selected && !op ? passersOf(pane().graph.model, selected)[index] : undefined;
    const value = passer ? passer.caller.operands[passer.position ?? -1] : op?.operands[index];
    const producer = value && pane().graph.model.producerOf(value);
    if (producer) viewer.goToOp(pane(), producer);
    else if (value) viewer.goToValue(pane(), value);
    else if (passer) viewer.goToOp(pane(), passer.caller);
  };
  const closeAround = () => {
    const { box = pane().nearest() } = viewer.selection;
    const group = box && pane().arrangement.shownFor(box).parent;
    if (!box || !group?.card) return;
    const pixel = pane().camera.toPixel(centreOf(pane().arrangement.rectOf(box)));
    pane().setOpen([group], false, group, pixel);
    viewer.select(selectionOf(pane(), group));
  };
  const back = () => {
    const { box, op, value } = viewer.selection;
    if (viewer.trace) viewer.toggleTrace(viewer.trace);
    else if (box || op || value || viewer.mode.details?.()) viewer.select({ pane: pane() });
    else viewer.searchFor("");
  };
  const page = (/** @type {string} */ key) => {
    const { camera, arrangement } = pane();
    const pixels = PAGE_SHARE * arrangement.lengthOf(camera.view) * camera.scale;
    if (key === "Home" || key === "End") pane().showEnd(key === "End");
    else pane().pan(...arrangement.onPage([0, key === "PageUp" ? -pixels : pixels]));
  };
  const dialog = (/** @type {string} */ id) => () =>
    /** @type {HTMLDialogElement} */ (byId(id)).showModal();
  const arrows = Object.keys(ARROWS);
  return [
    { keys: ["/"], text: "Search", run: () => viewer.search.field.select() },
    {
      keys: ["n", "N"],
      text: "Next or previous hit",
      run: (key) => viewer.search.step(key === "n" ? 1 : -1),
    },
    { keys: arrows, label: "Arrows", text: "Move the selection; without one, pan", run: move },
    { keys: arrows.map((key) => `Shift+${key}`), label: "Shift + arrows", text: "Pan", run: pan },
    { keys: ["PageUp", "PageDown", "Home", "End"], text: "Scroll", run: page },
    {
      keys: ["+", "=", "-"],
      label: "+ −",
      text: "Zoom",
      run: (key) => pane().zoom(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP),
    },
    {
      keys: ["0"],
      text: "Reading size",
      run: () => pane().zoomToRead(),
    },
    {
      keys: ["f", "F"],
      text: "Fit the graph, or the selection",
      run: (key) => pane().fit(key === "F" ? viewer.selection.box : undefined),
    },
    {
      keys: ["Enter"],
      text: "Select the middle card; open or close a group; follow a tag or a call",
      run: () => (viewer.selection.box ? viewer.activate() : selectNearest()),
    },
    { keys: ["Backspace"], text: "Close the group around the selection", run: closeAround },
    {
      keys: ["o", "c"],
      text: "Open or close all, in the selected group or the graph",
      run: (key) => viewer.setAllOpen(key === "o"),
    },
    {
      keys: [..."123456789"],
      label: "1 … 9",
      text: "Go to what makes that operand",
      run: toOperand,
    },
    {
      keys: ["u", "d"],
      text: "Trace upstream or downstream",
      run: (key) => viewer.toggleTrace(key === "u" ? "upstream" : "downstream"),
    },
    {
      keys: ["i"],
      text: "Go to the side panel; Tab reaches its links",
      run: () => byId("details").focus(),
    },
    { keys: ["Escape"], text: "End the trace, then the selection, then the search", run: back },
    { keys: ["l"], text: "Copy a link to this place", run: () => copyLink(viewer) },
    { keys: ["s"], text: "Save as SVG, PNG or HTML", run: dialog("save-dialog") },
    { keys: ["t"], text: "Light or dark", run: () => viewer.theme.toggle() },
    { keys: ["r"], text: "Let the flow run down or right", run: () => viewer.turn() },
    { keys: ["?"], text: "This help", run: dialog("help-dialog") },
  ];
}
