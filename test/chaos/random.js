import { createHash } from 'node:crypto';

/** A number in [0, 1) that depends only on the seed and the labels, so that timing cannot change it. */
export function chance(seed, ...labels) {
  return (
    createHash('md5')
      .update([seed, ...labels].join(' '))
      .digest()
      .readUInt32BE() /
    2 ** 32
  );
}

export function pick(items, seed, ...labels) {
  return items[Math.floor(chance(seed, ...labels) * items.length)];
}
