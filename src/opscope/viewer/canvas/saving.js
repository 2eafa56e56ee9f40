// The view as a file or a link.

import { Landmarks } from "#viewer/canvas/landmarks.js";
import { Painter } from "#viewer/canvas/painter.js";
import { largest, present } from "#viewer/data/collections.js";
import { button, byId, copy, element, notify, setAttributes, svgElement } from "#viewer/dom.js";
import { grown } from "#viewer/layout/rects.js";

/**
 * @import { Palette } from "#viewer/canvas/palette.js"
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Payload } from "#viewer/data/payload.js"
 * @import { PngLimits } from "#viewer/data/schema.js"
 * @import { Viewer } from "#viewer/viewer.js"
 * @typedef {{ width: number, height: number, content: SVGElement[] }} Part One pane's picture.
 */

const MARGIN = 16;
const TITLE_SIZE = 16;
const TITLE_HEIGHT = 36;
const [NOTE_SIZE, NOTE_HEIGHT, SWATCH_PADDING] = [11, 22, 7];

/**
 * @param {Viewer} viewer
 * @param {Payload} payload
 * @param {HTMLElement} blank The page as it was before any script changed it.
 */
export function offerSaving(viewer, { title, stem, look: { png } }, blank) {
  const picture = (/** @type {(pane: Pane, palette: Palette) => Part} */ partOf) =>
    sideBySide(
      viewer.panes.map((pane) => captioned(partOf(pane, viewer.palette), pane, viewer.palette)),
      title,
      viewer.palette,
    );
  const asOnScreen = () => ({ ...png, scale: Math.max(devicePixelRatio, 1), smallestScale: 0 });
  /** @type {[string, string, () => unknown][]} */
  const choices = [
    ["SVG", "what is in view", () => download(svgFile(picture(inView)), `${stem}.svg`)],
    ["PNG", "what is in view", () => savePng(picture(inView), `${stem}.png`, asOnScreen())],
    ["SVG", "the whole graph", () => download(svgFile(picture(whole)), `${stem}.svg`)],
    ["PNG", "the whole graph", () => savePng(picture(whole), `${stem}.png`, png)],
    [
      "HTML",
      "this page, opening at this place",
      () => download(pageFile(blank, viewer), `${stem}.html`),
    ],
  ];
  const rows = choices.map(([format, what, save]) =>
    button("row", save, element("span", "", element("b", "count", format), what)),
  );
  byId("save-choices").replaceChildren(...rows);
}

/**
 * Copies a link to this view. It leaves out a file's folder, which may name its owner.
 * @param {Viewer} viewer
 */
export function copyLink({ address }) {
  // JupyterLab shows a copy of the file, and names the file itself as the base.
  const base = document.querySelector("base")?.href.split("?")[0];
  const page = address.exists ? location.href.split("#")[0] : base;
  if (!page) return notify("A notebook's output has no address; save the page instead");
  if (location.protocol.startsWith("http")) return copy(page + address.fragment, "Link copied");
  const advice = "Link copied. Send it with the file, or save the page, which then opens here.";
  return copy(page.split("/").pop() + address.fragment, advice);
}

/** @type {(blank: HTMLElement, viewer: Viewer) => Blob} */
function pageFile(blank, { address, palette }) {
  Object.assign(blank.dataset, { view: address.fragment, theme: palette.dark ? "dark" : "light" });
  blank.querySelector("base")?.remove();
  // Under a policy from the host, a browser empties these attributes but keeps the properties.
  for (const part of /** @type {NodeListOf<HTMLElement>} */ (blank.querySelectorAll("[nonce]"))) {
    part.setAttribute("nonce", part.nonce ?? "");
  }
  return new Blob(["<!doctype html>\n", blank.outerHTML], { type: "text/html" });
}

/** @type {(pane: Pane, palette: Palette) => Part} */
function inView(pane, palette) {
  const { view, scale, width, height } = pane.camera;
  const graph = new Painter(pane, palette, view, scale, false).paint();
  graph.setAttribute("transform", `scale(${scale})`);
  return { width, height, content: [graph, new Landmarks(pane, palette, view).paint()] };
}

/** @type {(pane: Pane, palette: Palette) => Part} */
function whole(pane, palette) {
  const area = grown(pane.arrangement.bounds, MARGIN);
  return { ...area, content: [new Painter(pane, palette, area, 1, false).paint()] };
}

/**
 * Adds below a pane's picture what it takes to read it: its side, its caption and its legend.
 * @type {(part: Part, pane: Pane, palette: Palette) => Part}
 */
function captioned(part, { graph, element: { dataset } }, palette) {
  const { colours, look } = palette;
  const { scale = [], title } = graph.measure ?? {};
  const notes = present([
    title,
    dataset.side && `${dataset.side}: ${graph.name}`,
    graph.scene.caption,
  ]);
  if (!notes.length) return part;
  const { width, height, content } = part;
  const made = [svgElement("svg", { width, height }, ...content)];
  const font = { ...look.font, "font-size": NOTE_SIZE, fill: colours.text };
  const write = (/** @type {string} */ text, /** @type {number} */ x, /** @type {number} */ row) =>
    made.push(svgElement("text", { x, y: height + (row + 0.7) * NOTE_HEIGHT, ...font }, text));
  let x = MARGIN;
  for (const { label, colour } of scale) {
    const size = {
      width: palette.widthOf(label, NOTE_SIZE, false) + 2 * SWATCH_PADDING,
      height: NOTE_HEIGHT,
    };
    made.push(svgElement("rect", { x, y: height, ...size, fill: palette.pick(colour) }));
    write(label, x + SWATCH_PADDING, 0);
    x += size.width;
  }
  const first = Number(scale.length > 0);
  for (const [row, note] of notes.entries()) write(note, MARGIN, first + row);
  const widths = notes.map((note) => MARGIN + palette.widthOf(note, NOTE_SIZE, false));
  return {
    width: Math.max(width, largest([x, ...widths]) + MARGIN),
    height: height + (first + notes.length) * NOTE_HEIGHT,
    content: made,
  };
}

/** @type {(parts: Part[], title: string, palette: Palette) => SVGElement} */
function sideBySide(parts, title, palette) {
  const { colours, look } = palette;
  const made = svgElement("svg");
  const background = made.appendChild(svgElement("rect", { fill: colours.background }));
  const y = title ? TITLE_HEIGHT : 0;
  const font = { ...look.font, "font-size": TITLE_SIZE, "font-weight": "bold", fill: colours.text };
  if (title) made.append(svgElement("text", { x: MARGIN, y: y - MARGIN / 2, ...font }, title));
  let x = 0;
  for (const { width, height, content } of parts) {
    made.append(svgElement("svg", { x, y, width, height }, ...content));
    x += width;
  }
  const size = {
    width: Math.ceil(Math.max(x, palette.widthOf(title, TITLE_SIZE, true) + 2 * MARGIN)),
    height: Math.ceil(y + largest(parts.map((part) => part.height))),
  };
  setAttributes(background, size);
  setAttributes(made, { ...size, viewBox: `0 0 ${size.width} ${size.height}` });
  return made;
}

/** @param {SVGElement} svg */
function svgFile(svg) {
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

/** @type {(svg: SVGElement, name: string, png: PngLimits) => Promise<void>} */
async function savePng(svg, name, png) {
  const [width, height] = ["width", "height"].map((side) => Number(svg.getAttribute(side)));
  const limits = [
    png.longestSide / Math.max(width, height),
    Math.sqrt(png.mostPixels / width / height),
  ];
  const scale = Math.min(png.scale, ...limits);
  if (scale < png.smallestScale)
    return notify("Too large for a readable PNG; close groups or save SVG");
  const image = new Image();
  image.src = URL.createObjectURL(svgFile(svg));
  await image.decode();
  const canvas = Object.assign(element("canvas"), { width: width * scale, height: height * scale });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  canvas.toBlob((file) =>
    file ? download(file, name) : notify("The browser could not make the PNG"),
  );
}

/** @type {(content: Blob, name: string) => void} */
function download(content, name) {
  const href = URL.createObjectURL(content);
  // A frame that its host trusts in full, as JupyterLab's tab, has its downloads made by the host.
  const host = frameElement?.ownerDocument ?? document;
  Object.assign(host.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
