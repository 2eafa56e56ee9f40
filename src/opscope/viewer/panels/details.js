// The side panel: everything about the selected op, value or group, with nothing shortened.

import { borderOf, passersOf } from "#viewer/data/borders.js";
import { present } from "#viewer/data/collections.js";
import { nameOf } from "#viewer/data/groups.js";
import { button, byId, copy, count, element, labelled, list, scrollPanelsTo } from "#viewer/dom.js";
import { codeOf } from "#viewer/panels/code.js";
import { rangeOf } from "#viewer/panels/ranges.js";
import { reportOf } from "#viewer/panels/report.js";
import { shardingOf } from "#viewer/panels/sharding.js";

/**
 * @import { Content } from "#viewer/dom.js"
 * @import { Direction } from "#viewer/data/reach.js"
 * @import { Pane } from "#viewer/canvas/pane.js"
 * @import { Graph as Body } from "#viewer/data/model.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 * @import { Fact } from "#viewer/data/schema.js"
 * @import { Box } from "#viewer/data/scene.js"
 * @import { Selection, Viewer } from "#viewer/viewer.js"
 */

const FIRST_USERS = 6;
const FIRST_CALLERS = 2;
const FIRST_OP_TYPES = 12;
const ELIDED = "It repeats the first block, to which a double click leads.";
const UNDRAWN = "This op is not drawn";
const FIRST_DETAILS = 12;
const MOST_STEPS_TO_A_WEIGHT = 4;

/** @param {Viewer} viewer */
export function showDetails(viewer) {
  const section = byId("details");
  const hadFocus = section.contains(document.activeElement);
  const { selection, mode } = viewer;
  const content = mode.details?.() ?? new Details(viewer, selection.pane).of(selection);
  section.scrollTop = 0;
  section.replaceChildren(...present(content));
  if (hadFocus) section.focus();
}

/** Scrolls to the panel's heading and the buttons below, and on to a hit in an op's code. */
export function showHeading() {
  for (const part of [".actions", "h2", "mark"])
    scrollPanelsTo(byId("details").querySelector(part));
}

class Details {
  /**
   * @param {Viewer} viewer
   * @param {Pane} pane
   */
  constructor(viewer, pane) {
    this.viewer = viewer;
    this.pane = pane;
    this.model = pane.graph.model;
    this.scene = pane.graph.scene;
  }

  /** @param {Selection} selection */
  of({ op, value, box }) {
    if (op) return this.ofOp(op);
    if (value) return this.ofValue(value);
    return box?.kind === "group" && box.parent ? this.ofGroup(box) : this.ofModel();
  }

  ofModel() {
    const [main] = this.model.graphs;
    const line = (/** @type {Value} */ value) => this.#valueLines(value);
    return [
      element("h2", "", this.pane.graph.name),
      element("p", "muted", this.scene.caption),
      reportOf(this.viewer.report),
      facts({ ops: count(this.model.ops.length) }, this.model.facts),
      part("Inputs", main.inputs, line, FIRST_USERS),
      part("Outputs", main.outputs, line, FIRST_USERS),
      this.#opTypes(this.model.ops),
      part("Details", main.details, factLine, FIRST_DETAILS),
    ];
  }

  /** @param {Op} op */
  ofOp(op) {
    const { model, scene } = this;
    const box = scene.boxOf(op);
    const host = box?.op !== op && box?.op;
    const operands = op.operands.map((value, at) => ({ value, role: op.roles[at] ?? `#${at}` }));
    return [
      element("h2", "", op.type, element("small", "", ` %${model.idOf(op)}`)),
      this.#actions(),
      host && element("p", "muted", "Folded into the card of ", this.#opLink(host)),
      !box && element("p", "muted", present([UNDRAWN, scene.caption]).join(" · ")),
      factsOf(op),
      this.viewer.mode.about?.(this.pane, op),
      part("Attributes", op.attributes, factLine, op.attributes.length),
      part("Operands", operands, ({ value, role }) =>
        row(role, value ? this.#valueLines(value, this.#origin(value)) : muted("omitted")),
      ),
      part("Results", present(op.results), (value) => this.#valueLines(value, this.#users(value))),
      part("Bodies and functions", model.bodiesOf(op), ([role, graph]) =>
        row(role, element("div", "", this.#bodyLink(graph, role), facts({}, graph.details))),
      ),
      part("Details", op.details, (fact) => this.#detail(fact), FIRST_DETAILS),
      part(
        "Folded into this card",
        box?.op === op ? box.hidden : [],
        (o) => this.#opLink(o),
        FIRST_USERS,
      ),
    ];
  }

  /** @param {Value} value */
  ofValue(value) {
    const producer = this.model.producerOf(value);
    const { name, kind, type, data } = value;
    const returners = this.model.returnedBy(value);
    return [
      element("h2", "", name),
      this.#actions(),
      facts({ name, kind, type: type.text, value: data }),
      shardingOf(value),
      this.#range(value),
      part("Made by", present([producer]), (op) => this.#opLink(op)),
      part("Passed in by", passersOf(this.model, value), (passer) => this.#passer(passer)),
      part("Used by", this.model.usersOf(value), (op) => this.#opLink(op)),
      part("Output of", returners, (graph) => graph.name),
      part(
        "Returned to",
        returners.flatMap((graph) => graph.callers),
        (op) => this.#opLink(op),
      ),
      part("Details", value.details, factLine, FIRST_DETAILS),
    ];
  }

  /** @param {Box} group */
  ofGroup(group) {
    const {
      title = nameOf(group),
      summary = ELIDED,
      details = "",
      children = [],
    } = group.level ?? {};
    const { inputs, outputs, callers } = borderOf(this.pane.graph, group);
    const ops = this.scene.opsIn(group);
    const [scope, ...more] = details.split("\n");
    const pills = ops.length ? [] : present(children.map((child) => child.value));
    return [
      element("h2", "", title),
      this.#actions(),
      element("p", "muted", [summary, ...more].join(" · ")),
      facts({ scope }),
      part("Called by", callers, (op) => this.#opLink(op), FIRST_USERS),
      part("Values", pills, (value) => this.#valueLines(value)),
      part("Inputs", inputs, (v) => this.#valueLines(v, this.#origin(v)), FIRST_USERS),
      part("Outputs", outputs, (v) => this.#valueLines(v, this.#users(v)), FIRST_USERS),
      this.#opTypes(ops, group),
    ];
  }

  /**
   * Returns a link to a body or, if it has no frame, to the ops that make its results.
   * @type {(graph: Body, role: string) => Content}
   */
  #bodyLink(graph, role) {
    const [frame, name] = [this.scene.frameOf(graph), graph.name || role];
    if (frame.parent) return button("link", () => this.viewer.openGroup(this.pane, frame), name);
    const ops = [...new Set(present(graph.outputs.map((value) => this.model.producerOf(value))))];
    const why = ops.some((op) => this.scene.boxOf(op)) ? ", as the card says what it does" : "";
    const links = list(ops, (op) => this.#opLink(op), FIRST_USERS);
    return element("div", "", name, muted(`not drawn${why}`), links);
  }

  /** @param {Fact} fact */
  #detail(fact) {
    return fact.text.includes("\n") ? codeOf(fact, this.viewer.search.inDetails) : factLine(fact);
  }

  #actions() {
    const { viewer } = this;
    const trace = (/** @type {Direction} */ direction, /** @type {string} */ text) => {
      const made = button("", () => viewer.toggleTrace(direction), text);
      made.ariaPressed = String(viewer.trace === direction);
      made.title = `Light up everything ${direction} (${direction[0]})`;
      return made;
    };
    const { box } = viewer.selection;
    const shown = box && this.pane.arrangement.shownFor(box);
    const verb =
      shown?.level && shown.card && (this.pane.arrangement.isOpen(shown) ? "Close" : "Open");
    return element(
      "div",
      "actions",
      trace("upstream", "↑ Upstream"),
      trace("downstream", "↓ Downstream"),
      verb && button("", () => viewer.activate(), verb),
    );
  }

  /** @type {(ops: Op[], group?: Box) => Content} */
  #opTypes(ops, group) {
    const within = group && { pane: this.pane, box: group };
    const counts = new Map();
    for (const { type } of ops) counts.set(type, (counts.get(type) ?? 0) + 1);
    const line = (/** @type {[string, number]} */ [type, total]) => {
      const query = `op:/^${type.replace(/[^\w:]/g, "\\$&")}$/`;
      return row(
        count(total),
        button("link", () => this.viewer.searchFor(query, within), type),
      );
    };
    return part(
      "Op types",
      [...counts].sort((a, b) => b[1] - a[1]),
      line,
      FIRST_OP_TYPES,
    );
  }

  /** @type {(value: Value, more?: Content) => HTMLElement} */
  #valueLines(value, more) {
    const name = button("link", () => this.viewer.goToValue(this.pane, value), value.name);
    return element(
      "div",
      "value",
      copyable(value.name, name),
      value.type.text && copyable(value.type.text),
      shardingOf(value),
      value.data && copyable(value.data, `= ${value.data}`),
      this.#range(value),
      more,
    );
  }

  /** @param {Value} value */
  #range(value) {
    const range = this.pane.graph.ranges.get(value);
    return range && rangeOf(range);
  }

  /**
   * Returns a link to a value's producer, and to a weight behind a transpose or a cast.
   * @param {Value} value
   */
  #origin(value) {
    const producer = this.model.producerOf(value);
    const passers = passersOf(this.model, value);
    if (passers.length) return list(passers, (passer) => this.#passer(passer), FIRST_CALLERS);
    if (!producer) return muted(value.kind);
    const made = element("div", "", "← ", this.#opLink(producer));
    /** @type {Op | undefined} */
    let op = producer;
    for (let step = 0; op && this.scene.isFolded(op) && step < MOST_STEPS_TO_A_WEIGHT; step++) {
      /** @type {Value | undefined} */
      const first = op.operands[0];
      if (first?.kind === "weight") made.append(muted("of the weight"), this.#valueLines(first));
      op = first && this.model.producerOf(first);
    }
    return made;
  }

  /**
   * Returns links to the caller of a body or function, and on to the operand that it passes.
   * @param {{ caller: Op, position?: number }} passer
   */
  #passer({ caller, position = -1 }) {
    const operand = caller.operands[position];
    const call = this.#opLink(caller);
    if (!operand) return element("div", "", "← ", call);
    const producer = this.model.producerOf(operand);
    const source = producer
      ? this.#opLink(producer)
      : button("link", () => this.viewer.goToValue(this.pane, operand), operand.name);
    const role = element("small", "", `as ${caller.roles[position] ?? `#${position}`} of `);
    return element("div", "", "← ", source, " ", role, call);
  }

  /** @param {Value} value */
  #users(value) {
    const users = this.model.usersOf(value);
    const returners = this.model.returnedBy(value);
    const callers = returners.flatMap((graph) => graph.callers);
    const line = (/** @type {Op} */ op, /** @type {number} */ at) =>
      element(
        "div",
        "",
        "→ ",
        at >= users.length && element("small", "", "returned to "),
        this.#opLink(op),
      );
    const end = returners.length ? !callers.length && "output" : !users.length && "unused";
    return element("div", "", list([...users, ...callers], line, FIRST_USERS), end && muted(end));
  }

  /** @param {Op} op */
  #opLink(op) {
    const place = op.scope.path.split("/").slice(-2).join("/") || op.name;
    const go = () => this.viewer.goToOp(this.pane, op);
    return button("link", go, element("b", "", op.type), " ", element("small", "", place));
  }
}

/**
 * @template Item
 * @param {string} heading
 * @param {Item[]} items
 * @param {(item: Item) => Content} render
 * @param {number} [first]
 */
export function part(heading, items, render, first) {
  if (!items.length) return undefined;
  return element("section", "", element("h3", "", heading), list(items, render, first));
}

/** @param {Op} op */
export function factsOf({ name, scope, source, origin, facts: more }) {
  return facts({ name, scope: scope.path, class: scope.className, source, origin }, more);
}

/**
 * Lists the facts that are known.
 * @param {Record<string, string>} byName
 * @param {Fact[]} more
 */
function facts(byName, more = []) {
  const all = [...Object.entries(byName).map(([name, text]) => ({ name, text })), ...more];
  const known = all.filter(({ text }) => text);
  return list(known, factLine, known.length);
}

/** @param {Fact} fact */
export function factLine({ name, text }) {
  return row(name, copyable(text));
}

/** @type {(name: string, content: Content) => HTMLElement} */
function row(name, content) {
  return element("div", "fact", element("span", "muted", name), element("div", "", content));
}

/** @type {(text: string, content?: Content) => HTMLElement} */
function copyable(text, content = text) {
  const action = labelled(
    "Copy",
    button("copy", () => copy(text)),
  );
  return element("div", "copyable", element("span", "", content), action);
}

/** @param {string} text */
function muted(text) {
  return element("div", "muted", text);
}
