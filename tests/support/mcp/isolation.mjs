// Outside test servers listen on every interface, so they run where loopback is the only one.
import { spawnSync } from 'node:child_process';

const UNSHARE = ['unshare', '-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

export const run = ([command, ...args], options) =>
  spawnSync(command, args, { encoding: 'utf8', timeout: 60_000, ...options });

export const isolated = (command) => [...UNSHARE, ...command];

// The reason, or false.
export const cannotIsolate =
  run(isolated(['true'])).status !== 0 && 'unshare and ip cannot make a network namespace here';
