// Small helpers for maps and lists.

/**
 * @template Key, Result
 * @param {(key: Key) => Result} compute
 * @returns {(key: Key) => Result}
 */
export function cached(compute) {
  const known = new Map();
  return (key) => {
    let result = known.get(key);
    if (result === undefined) {
      result = compute(key);
      known.set(key, result);
    }
    return result;
  };
}

/**
 * @template Key, Item
 * @param {{ get(key: Key): Item[] | undefined, set(key: Key, list: Item[]): unknown }} lists
 * @param {Key} key
 * @param {Item} item
 */
export function append(lists, key, item) {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/**
 * A map whose keys are rows of one table. A `Map` is slow to fill with a million.
 * @template {{ row: number }} Key
 * @template Item
 */
export class RowMap {
  /** @type {(Item | undefined)[]} */ #items;

  /** @param {number} rows How many the table has. */
  constructor(rows) {
    this.#items = new Array(rows);
  }

  /** @param {Key} key */
  get(key) {
    return this.#items[key.row];
  }

  /** @type {(key: Key, item: Item) => void} */
  set(key, item) {
    this.#items[key.row] = item;
  }
}

/**
 * @template Item
 * @param {Iterable<Item | null | undefined | false | "">} items
 * @returns {Item[]}
 */
export function present(items) {
  return /** @type {Item[]} */ ((Array.isArray(items) ? items : [...items]).filter(Boolean));
}

/**
 * Returns the first item with the lowest finite cost.
 * @template Item
 * @param {Iterable<Item>} items
 * @param {(item: Item) => number} costOf
 */
export function cheapest(items, costOf) {
  let best;
  let lowest = Infinity;
  for (const item of items) {
    const cost = costOf(item);
    if (cost < lowest) [best, lowest] = [item, cost];
  }
  return best;
}

/**
 * Returns the largest number, of more than `Math.max(...numbers)` could take.
 * @param {number[]} numbers
 */
export function largest(numbers, ifEmpty = 0) {
  return numbers.length ? numbers.reduce((a, b) => Math.max(a, b)) : ifEmpty;
}

/** @param {number[]} numbers */
export function smallest(numbers) {
  return numbers.length ? numbers.reduce((a, b) => Math.min(a, b)) : 0;
}

/**
 * @param {number} number
 * @param {number} low
 * @param {number} high
 */
export function clamp(number, low, high) {
  return Math.max(low, Math.min(number, high));
}
