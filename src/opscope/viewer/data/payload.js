// Turns the rows that `writers/html` wrote into objects. The graphs of one page share them.

import { filled } from "#viewer/data/gaps.js";

/**
 * @import * as Schema from "#viewer/data/schema.js"
 * @import { Columns, Fact, Scope, Type } from "#viewer/data/schema.js"
 *
 * @typedef {object} Value
 * @property {number} row
 * @property {string} name
 * @property {string} kind
 * @property {Type} type
 * @property {string} data
 * @property {Fact[]} details
 *
 * @typedef {object} Op
 * @property {number} row
 * @property {string} type
 * @property {string} name
 * @property {string} origin What its framework knows it by.
 * @property {Scope} scope
 * @property {string} source
 * @property {string[]} roles
 * @property {Fact[]} attributes
 * @property {Fact[]} facts Its domain, device and the like.
 * @property {Fact[]} details Whatever else the file says about it.
 * @property {(Value | undefined)[]} operands An omitted one keeps its position.
 * @property {(Value | undefined)[]} results
 *
 * @typedef {Omit<Schema.Tables, "ops" | "values"> & { ops: Op[], values: Value[] }} Tables
 * @typedef {Omit<Schema.PayloadData, "tables"> & { tables: Tables }} Payload
 */

/**
 * @param {string} base64 Of gzipped JSON.
 * @returns {Promise<Payload>}
 */
export async function readPayload(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  // A Blob would take the bytes through the browser's main process.
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  /** @type {Schema.PayloadData} */
  const payload = await new Response(stream).json();
  return { ...payload, tables: withObjects(payload.tables) };
}

/**
 * @param {Schema.Tables} tables
 * @returns {Tables}
 */
function withObjects(tables) {
  const { sources, roles, facts, copies } = tables;
  const valueColumns = filled(
    tables.values,
    copies.map((it) => it.values),
  );
  const opColumns = filled(
    tables.ops,
    copies.map((it) => it.ops),
  );
  const [types, scopes] = [rowsOf(tables.types), rowsOf(tables.scopes)];
  const values = valueColumns.name.map((name, row) => ({
    row,
    name,
    kind: valueColumns.kind[row],
    type: types[valueColumns.type[row]],
    data: valueColumns.data[row],
    details: facts[valueColumns.details[row]],
  }));
  const valueAt = (/** @type {number} */ row) => (row < 0 ? undefined : values[row]);
  const ops = opColumns.type.map((type, row) => ({
    row,
    type,
    name: opColumns.name[row],
    origin: opColumns.origin[row],
    scope: scopes[opColumns.scope[row]],
    source: sources[opColumns.source[row]],
    roles: roles[opColumns.roles[row]],
    attributes: facts[opColumns.attributes[row]],
    facts: facts[opColumns.facts[row]],
    details: facts[opColumns.details[row]],
    operands: opColumns.operands[row].map(valueAt),
    results: opColumns.results[row].map(valueAt),
  }));
  return { ...tables, values, ops };
}

/**
 * @template Row
 * @param {Columns<Row>} columns
 * @param {number} index
 */
export function rowOf(columns, index) {
  const row = /** @type {Row} */ ({});
  for (const field in columns) row[field] = columns[field][index];
  return row;
}

/**
 * @template Row
 * @param {Columns<Row>} columns
 */
export function rowsOf(columns) {
  /** @type {unknown[][]} */
  const [first] = Object.values(columns);
  return first.map((_, index) => rowOf(columns, index));
}

/** @param {number[]} differences */
export function summed(differences) {
  let total = 0;
  return differences.map((difference) => {
    total += difference;
    return total;
  });
}
