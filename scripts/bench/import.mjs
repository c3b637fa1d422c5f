// Times a first `stet import` and a second one, for one or more builds by turns. CPU time and memory need /proc.
// Usage: node scripts/bench/import.mjs [MEGABYTES] [SESSIONS] [STET...] [--rounds 1] [--source PATH]
// It generates Claude Code sessions, unless --source names real ones. Ratios are to the first program.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { sessionText } from './claude-session.mjs';
import { median, table } from './harness.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '1' }, source: { type: 'string' } },
});
const [megabytes = 100, sessions = 100] = positionals.filter(Number).map(Number);
const programs = positionals.filter((word) => !Number(word));
const usual = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
if (!programs.length) programs.push(usual);

/** Of the children that have ended. */
function cpuSeconds() {
  if (!existsSync('/proc/self/stat')) return NaN;
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ').at(-1).split(' ');
  return (Number(fields[13]) + Number(fields[14])) / 100;
}

function peakMegabytes(pid) {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1000;
  } catch {
    return 0; // it has ended, or this system has no /proc
  }
}

async function timeImport(program, source, db) {
  const [start, cpuBefore] = [performance.now(), cpuSeconds()];
  const child = spawn(program, ['import', source, '--db', db], { stdio: ['ignore', 'ignore', 'pipe'] });
  let notes = '';
  let peak = 0;
  child.stderr.on('data', (chunk) => {
    notes += chunk;
  });
  const watch = setInterval(() => {
    peak = Math.max(peak, peakMegabytes(child.pid));
  }, 20);
  const [code] = await once(child, 'close').finally(() => clearInterval(watch));
  if (code !== 0) throw new Error(`${program} import exited with ${code}: ${notes}`);
  return { wall: (performance.now() - start) / 1000, cpu: cpuSeconds() - cpuBefore, peak };
}

async function measure(program, source, folder) {
  const db = join(folder, 'stet.db');
  const first = await timeImport(program, source, db);
  const disk = statSync(db).size / 1e6;
  const again = (await timeImport(program, source, db)).wall;
  rmSync(folder, { recursive: true });
  return { ...first, disk, again };
}

function generate(folder) {
  mkdirSync(folder);
  for (let i = 0; i < sessions; i++) {
    writeFileSync(join(folder, `${i}.jsonl`), sessionText(`s${i}`, (megabytes * 1e6) / sessions));
  }
  return folder;
}

const root = mkdtempSync(join(tmpdir(), 'stet-bench-'));
try {
  const source = options.source ?? generate(join(root, 'source'));
  const runs = programs.map(() => []);
  for (let round = 0; round < Number(options.rounds); round++) {
    for (const [i, program] of programs.entries()) runs[i].push(await measure(program, source, join(root, 'store')));
  }
  const labels = { wall: 'time, s', cpu: 'CPU time, s', peak: 'peak memory, MB', disk: 'store, MB', again: 'again, s' };
  const rows = Object.entries(labels).map(([key, label]) => {
    const values = runs.map((results) => median(results.map((result) => result[key])));
    const ratioOf = (value) => ` (${(value / values[0]).toFixed(2)})`;
    return [label, ...values.map((value, i) => value.toPrecision(3) + (i ? ratioOf(value) : ''))];
  });
  console.log(table([[options.source ?? `${megabytes} MB in ${sessions} sessions`, ...programs], ...rows]));
} finally {
  rmSync(root, { recursive: true, force: true });
}
