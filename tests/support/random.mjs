// Seeded randomness, so that a failure can be run again.
import { createHash } from 'node:crypto';

export const seed = Number(process.env.STET_TEST_SEED ?? 0);

/** A function that gives whole numbers below its argument. Each `name` has a sequence of its own. */
export function seeded(name) {
  let state = createHash('sha256').update(`${seed} ${name}`).digest().readInt32LE() | 1;
  return (below) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * below);
  };
}
