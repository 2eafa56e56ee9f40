// What the terminal says besides the graphs: warnings, compiled frames, costs and verdicts.

import { element, list } from "#viewer/dom.js";

/** @import { ReportLine } from "#viewer/data/schema.js" */

const INDENT_PIXELS = 12;

/** @param {ReportLine[]} lines */
export function reportOf(lines) {
  if (!lines.length) return undefined;
  const levels = [...new Set(lines.map(({ indent }) => indent))].sort((a, b) => a - b);
  const line = (/** @type {ReportLine} */ { text, style, indent }) => {
    const made = element(style === "table" ? "pre" : "p", style, text);
    made.style.paddingLeft = `${levels.indexOf(indent) * INDENT_PIXELS}px`;
    return made;
  };
  return element("div", "report", list(lines, line));
}
