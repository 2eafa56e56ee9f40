// The query language of `analysis/query.py`. One table of cases tests both.

import { cached, cheapest, present } from "#viewer/data/collections.js";

/**
 * @import { Model } from "#viewer/data/model.js"
 * @import { Op, Value } from "#viewer/data/payload.js"
 */

/** @type {Record<string, (op: Op, model: Model) => string[]>} */
const FIELDS = {
  op: (op) => [op.type],
  name: (op) => [op.name],
  scope: (op) => [op.scope.path],
  value: (op, model) => answeredFor(op, model).map((value) => value.name),
  dtype: (op) => tensors(op.results).map((type) => type.dtype),
  shape: (op) => {
    const weights = present(op.operands).filter((value) => value.kind === "weight");
    return tensors([...op.results, ...weights]).map((type) => type.dims);
  },
  attr: (op) => op.attributes.map(({ name, text }) => `${name}=${text}`),
  source: (op) => [op.source],
  id: (op, model) => [String(model.idOf(op))],
  idiom: (op) => op.facts.filter(({ name }) => name === "idiom").map(({ text }) => text),
  class: ({ scope }) => present([...scope.outerClasses, scope.className]),
  detail: (op) => op.details.map(({ name, text }) => `${name}=${text}`),
  sharding: (op, model) => answeredFor(op, model).flatMap(({ type }) => type.sharding?.words ?? []),
};
/** @type {typeof FIELDS} These have no name in a query. */
const ALL_FIELDS = {
  ...FIELDS,
  operandShape: (op) => tensors(op.operands).map((type) => type.dims),
  type: (op, model) => tensors(answeredFor(op, model)).map((it) => `${it.dtype} ${it.dims}`),
  fact: (op, model) => [
    ...op.facts.filter(({ name }) => name !== "idiom").map(({ text }) => text),
    ...model.bodiesOf(op).map(([, graph]) => graph.name),
  ],
};
/** @type {Record<string, string[][]>} A term searches the first of its rounds that has a hit. */
const ROUNDS = {
  "": [
    ["op", "name", "scope", "value"],
    ["idiom"],
    ["class", "shape", "dtype", "attr", "source", "fact"],
    ["operandShape"],
    ["detail"],
  ],
  op: [["op"], ["idiom"]],
  shape: [["shape"], ["operandShape"]],
};
const NAMES = ["name", "value", "id"];
const SHAPES = ["shape", "operandShape"];
const NUMBERED = ["name", "value", "scope", "source", "fact", "attr"];
/** @type {Record<string, string>} */
const SIGILS = { name: "%", value: "%", fact: "%@" };
const ID = /^%\d+$/;
/** As in `f32[8,16]{1,0}` and `tensor<8x16xf32>`. */
const PRINTED_TYPES = [
  /^(?<dtype>[a-z]\w*)\[(?<dims>[\d?,]*)\](?:\{.*\})?$/,
  /^(?:tensor<|(?=[\d?]+x))(?<dims>(?:[\d?]+x)*)(?<dtype>[a-z]+\d\w*)>?$/,
];
const SHORT_DTYPE = /^(bf|f|c|ui|u|si|s|i)(\d+)(e\d\w*)?$/;
/** @type {Record<string, string>} */
const DTYPE_KINDS = { bf: "bfloat", f: "float", c: "complex", u: "uint", ui: "uint" };
const BOOLEANS = ["pred", "i1", "b", "b8"];
const BRACKETED = String.raw`[[(][\w?, ]*[\])]`;
const TERM = new RegExp(
  "(?<alternative>or:(?!:))?(?<negated>not:(?!:))?" +
    `(?:(?<field>${Object.keys(FIELDS).join("|")}):(?!:))?` +
    String.raw`(?:/(?<regex>.+?)/(?=\s|$)|"(?<phrase>[^"]+)"(?=\s|$)|(?<word>${BRACKETED}(?=\s|$)|\S+))`,
  "g",
);
const WHOLE_DTYPE = /^(b?float|q?u?int|complex)(2|4|8|16|32|64|128)(_e\d+m\d+\w*)?$/i;
const NUMBER = String.raw`-?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?`;
const COMPARISON = new RegExp(String.raw`^([^\s=<>]+?)([<>]=?|:[lg][te]:)(${NUMBER})$`);
const MOST_COMPARED = 2000;
const ELEMENT = new RegExp(`^(?:${NUMBER}|-?inf)$`);

/** The texts of a field. The op at each of the `places` has the text at the same of the `uses`. */
const indexOf = cached((/** @type {Model} */ model) =>
  cached((/** @type {string} */ field) => {
    /** @type {Map<string, number> | undefined} Names seldom repeat, so none is looked up. */
    const known = NAMES.includes(field) ? undefined : new Map();
    /** @type {string[]} */ const texts = [];
    /** @type {number[]} */ const uses = [];
    /** @type {number[]} */ const places = [];
    model.ops.forEach((op, place) => {
      for (const text of ALL_FIELDS[field](op, model)) {
        const at = known?.get(text) ?? texts.push(text) - 1;
        if (at === texts.length - 1) known?.set(text, at);
        uses.push(at);
        places.push(place);
      }
    });
    let end = 0;
    const ends = texts.map((text) => {
      end += text.length + 1;
      return end;
    });
    return { texts, uses, places, joined: texts.join("\n"), ends };
  }),
);

/**
 * Returns the ops that match a query, in program order. A bad regex throws a SyntaxError.
 * @param {Model} model
 * @param {string} query
 */
export function find(model, query) {
  const isHit = new Uint8Array(model.ops.length).fill(1);
  for (const clause of clausesOf(query)) {
    const met = clause.map((term) => matching(model, term).met);
    for (let place = 0; place < isHit.length; place++) {
      let meetsOne = 0;
      for (const ops of met) meetsOne |= ops[place];
      isHit[place] &= meetsOne;
    }
  }
  return model.ops.filter((_, place) => isHit[place]);
}

/**
 * Returns a pattern for each term of a valid query that finds ops by their details.
 * @type {(model: Model, query: string) => RegExp[]}
 */
export function detailPatterns(model, query) {
  return clausesOf(query)
    .flat()
    .filter((term) => !term.negated && matching(model, term).fields.includes("detail"))
    .map((term) => patternOf(term, "detail"));
}

/**
 * Returns a hint for a query that has no hits in any of these models.
 * @type {(models: Model[], query: string) => string}
 */
export function whyNothingMatches(models, query) {
  const terms = [...query.matchAll(TERM)];
  const idle = terms.find(([text]) => models.every((model) => !find(model, text).length));
  if (!idle) return "Each term has hits, but no op matches them all.";
  const { field, word = "" } = idle.groups ?? {};
  const guess = !field && word.match(/^(\w+):(?!:)/)?.[1];
  if (guess) return `'${guess}' is no field, the fields are ${Object.keys(FIELDS).join(", ")}.`;
  const searched = (ROUNDS[field ?? ""]?.[0] ?? [field]).slice(0, 1);
  const known = models.flatMap((model) => indexOf(model)(searched[0]).texts);
  const near = closest(word, known);
  const advice = near
    ? `Did you mean ${near}?`
    : "Try a part of a name, or press ? for the syntax.";
  return `Nothing matches ${idle[0]}. ${advice}`;
}

/**
 * Returns the text that shares the most pairs of letters with a word, if it shares enough.
 * @type {(word: string, texts: string[]) => string | undefined}
 */
function closest(word, texts) {
  const pairsOf = (/** @type {string} */ text) =>
    new Set([...text.toLowerCase()].map((letter, at, all) => (all[at - 1] ?? " ") + letter));
  const wanted = pairsOf(word);
  return cheapest(texts.slice(0, MOST_COMPARED), (text) => {
    const pairs = [...pairsOf(text)];
    const shared = pairs.filter((pair) => wanted.has(pair)).length;
    const likeness = (2 * shared) / (pairs.length + wanted.size);
    return likeness >= 0.5 ? -likeness : Infinity;
  });
}

/** @param {string} query */
function clausesOf(query) {
  /** @type {Record<string, string>[][]} */
  const clauses = [];
  for (const { groups: term = {} } of query.matchAll(TERM)) {
    if (term.alternative && clauses.length) clauses[clauses.length - 1].push(term);
    else clauses.push([term]);
  }
  return clauses;
}

/**
 * Returns 1 for each op that matches the term, and 0 for the others, with the fields that hit.
 * @param {Model} model
 * @param {Record<string, string>} term
 */
function matching(model, term) {
  const met = new Uint8Array(model.ops.length).fill(term.negated ? 1 : 0);
  let hits = 0;
  for (const fields of roundsOf(term)) {
    for (const field of fields) {
      const index = indexOf(model)(field);
      const pattern = patternOf(term, field);
      const isPlain = !term.regex && !pattern.source.startsWith("^");
      const found = isPlain ? scan(index, pattern) : test(index.texts, pattern);
      const compared = field === "attr" ? compare(index.texts, term.phrase ?? term.word ?? "") : [];
      const isFound = new Uint8Array(index.texts.length);
      for (const at of found.concat(compared)) isFound[at] = 1;
      hits += found.length + compared.length;
      for (let use = 0; use < index.uses.length; use++) {
        if (isFound[index.uses[use]]) met[index.places[use]] = term.negated ? 0 : 1;
      }
    }
    if (hits) return { met, fields };
  }
  return { met, fields: [] };
}

/** @param {Record<string, string>} term */
function roundsOf({ field, word = "" }) {
  if (!field && ID.test(word)) return [["id", "name", "value"]];
  if (!field && typePattern(word)) return [["type"], ...ROUNDS[""]];
  return ROUNDS[field ?? ""] ?? [[field]];
}

/**
 * If the text is a comparison, returns the attributes with a number that satisfies it.
 * @type {(attributes: string[], text: string) => number[]}
 */
function compare(attributes, text) {
  const [, name, relation, bound] = text.match(COMPARISON) ?? [];
  if (!name) return [];
  const holds = (/** @type {string} */ element) => {
    const number = Number(element.replace("inf", "Infinity"));
    if (number === Number(bound)) return /[=e]/.test(relation);
    return number < Number(bound) === /[<l]/.test(relation);
  };
  const start = `${name.toLowerCase()}=`;
  return [...attributes.keys()].filter((at) => {
    if (!attributes[at].toLowerCase().startsWith(start)) return false;
    const elements = attributes[at].slice(start.length).match(/[^[\], ]+/g) ?? [];
    return elements.every((element) => ELEMENT.test(element)) && elements.some(holds);
  });
}

/** @type {(texts: string[], pattern: RegExp) => number[]} */
function test(texts, pattern) {
  return [...texts.keys()].filter((at) => pattern.test(texts[at]));
}

/**
 * Returns the texts that match, in one pass. The pattern has no anchors and spans no two.
 * @type {(index: { joined: string, ends: number[] }, pattern: RegExp) => number[]}
 */
function scan({ joined, ends }, pattern) {
  const everywhere = new RegExp(pattern, "gi");
  const found = [];
  for (let at = 0, match = everywhere.exec(joined); match; match = everywhere.exec(joined)) {
    while (ends[at] <= match.index) at++;
    found.push(at);
    everywhere.lastIndex = ends[at];
  }
  return found;
}

/**
 * Returns an op's results, and its operands that no op makes, such as inputs and weights.
 * @type {(op: Op, model: Model) => Value[]}
 */
function answeredFor(op, model) {
  const values = present(op.results);
  for (const value of op.operands) if (value && !model.producerOf(value)) values.push(value);
  return values;
}

/** @param {(Value | undefined)[]} values */
function tensors(values) {
  return present(values)
    .map((value) => value.type)
    .filter((type) => type.isTensor);
}

/**
 * @param {Record<string, string>} term
 * @param {string} field
 */
function patternOf({ regex, phrase, word }, field) {
  if (regex) return fromPython(regex);
  const text = phrase ?? word;
  let pattern = escaped(text);
  if (field === "scope") pattern = text.split(/[./]/).map(escaped).join("[./]");
  if (SHAPES.includes(field)) return shapePattern(text);
  if (field === "id") pattern = `^${escaped(text.replace(/^%/, ""))}$`;
  if (field === "sharding") pattern = `^${pattern}$`;
  if (field === "dtype") pattern = dtypePattern(text);
  if (field === "type") pattern = typePattern(text);
  // Readers drop the % of %while.25.
  if (SIGILS[field]?.includes(text[0]) && text[1] && !ID.test(text)) {
    pattern = `^(?:.*${text[0]})?${escaped(text.slice(1))}`;
  }
  // layers.3 is not layers.31
  if (NUMBERED.includes(field) && (field === "attr" ? /=-?\d+$/ : /\d$/).test(text)) {
    pattern += "(?!\\d)";
  }
  return new RegExp(pattern, "i");
}

/**
 * Returns a pattern for a dtype, which may have a short name such as `f32`.
 * @param {string} text
 */
function dtypePattern(text) {
  const name = fullDtype(text);
  // int8 is not uint8, but float8 is float8_e5m2
  return WHOLE_DTYPE.test(name) ? `^${name}(?![a-z\\d])` : escaped(name);
}

/**
 * Returns a pattern for a tensor's type as HLO or MLIR prints it, and nothing for other text.
 * @param {string} text
 */
function typePattern(text) {
  const [parts] = present(PRINTED_TYPES.map((form) => text.match(form)?.groups));
  if (!parts || fullDtype(parts.dtype) === parts.dtype) return "";
  const dims = parts.dims.match(/[\d?]+/g)?.join("×") ?? "scalar";
  return `^${escaped(`${fullDtype(parts.dtype)} ${dims}`)}$`;
}

/** @param {string} short */
function fullDtype(short) {
  if (BOOLEANS.includes(short)) return "bool";
  const [, kind, bits, format] = short.toLowerCase().match(SHORT_DTYPE) ?? [];
  return kind ? `${DTYPE_KINDS[kind] ?? "int"}${bits}${format ? `_${format}` : ""}` : short;
}

/**
 * Returns a pattern for some sides of a shape, or in brackets for all of them.
 * @param {string} text
 */
function shapePattern(text) {
  const isWhole = new RegExp(`^${BRACKETED}$`).test(text);
  const sides = isWhole
    ? text.slice(1, -1).replaceAll(" ", "").replace(/,$/, "") || "scalar"
    : text;
  const pattern = escaped(sides).replaceAll(",", "×").replaceAll("x", "[x×]");
  if (isWhole) return new RegExp(`^${pattern}$`, "i");
  return new RegExp(`(?<!\\d)${pattern}${/\d$/.test(text) ? "(?!\\d)" : ""}`, "i");
}

/** @param {string} regex In Python's spelling, where that differs. */
function fromPython(regex) {
  const [start, flags] = regex.match(/^\(\?([ims]+)\)/) ?? ["", ""];
  /** @type {Record<string, string>} */
  const spellings = { "\\A": "^", "\\Z": "$", "(?P<": "(?<" };
  const pattern = regex.slice(start.length).replace(/\\.|\(\?P</g, (t) => spellings[t] ?? t);
  return new RegExp(pattern, flags);
}

/** @param {string} text */
function escaped(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
