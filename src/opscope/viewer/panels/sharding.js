// How a value is sharded: its notation, its shape on a device, and which shard each device has.

import { element } from "#viewer/dom.js";

/** @import { Value } from "#viewer/data/payload.js" */

const HUES = 360;

/** @param {Value} value */
export function shardingOf({ type: { sharding } }) {
  if (!sharding) return undefined;
  const { text, onADevice, mesh, shards, words } = sharding;
  if (words.includes("replicated")) return element("div", "sharding", "replicated");
  const rows = shards.map((row) => row.split(" ").map(Number));
  const count = Math.max(...rows.flat()) + 1;
  const cell = (/** @type {number} */ shard) => {
    const device = element("td", "", String(shard));
    device.style.background = `hsl(${(HUES * shard) / count} 70% 55% / 35%)`;
    return device;
  };
  const picture = element("table", "", ...rows.map((row) => element("tr", "", ...row.map(cell))));
  picture.title = `The shard that each device holds, on the mesh ${mesh}`;
  return element("div", "sharding", text, element("div", "", `${onADevice} on a device`), picture);
}
