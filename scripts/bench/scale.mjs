#!/usr/bin/env node
// Measures stet in a store of 10,000 sessions and 1,000,000 messages, against small stores in the same run.
// Usage: scripts/bench/scale.mjs [--store FILE] [--chart FILE.svg] [--build FOLDER]
// Filling takes minutes and over 1 GB, so a store that is named is kept, and reused when it exists. Linux only.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Client } from '../../tests/support/client.mjs';
import { seeded } from '../../tests/support/random.mjs';
import { median } from './harness.mjs';
import { saveTimeChart } from './scale.chart.mjs';

const { values: options } = parseArgs({
  options: {
    store: { type: 'string' },
    chart: { type: 'string' },
    build: { type: 'string', default: fileURLToPath(new URL('../../build', import.meta.url)) },
  },
});
// Beside the large store, so that all of them are on one disk.
const folder = mkdtempSync(join(options.store ? dirname(resolve(options.store)) : tmpdir(), 'stet-scale-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const large = resolve(options.store ?? join(folder, 'large.db'));

const run = (command, ...args) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
const rounded = (value) => Number(value.toPrecision(3));

function report(what, value, unit, limit, detail = '') {
  if (value > limit) process.exitCode = 1;
  const target = limit ? `at most ${limit} ${unit}${value > limit ? ': **missed**' : ''}` : '';
  console.log(`| ${what} | ${rounded(value)} ${unit}${detail} | ${target} |`);
}

const reportRatio = (what, [small, big]) =>
  report(what, big / small, 'times', 1.5, ` (${rounded(small)} to ${rounded(big)} ms)`);

async function withAgent(db, use) {
  const env = {
    HOME: folder,
    STET_DB: db,
    STET_PROVIDER: 'script',
    STET_SCRIPT: fileURLToPath(new URL('../demo-script.json', import.meta.url)),
  };
  const client = new Client({ command: resolve(options.build, 'stet'), env, cwd: folder });
  try {
    await client.initialize();
    return await use(client);
  } finally {
    await client.close();
  }
}

async function timed(call) {
  const start = performance.now();
  await call();
  return performance.now() - start;
}

/** The medians for a small store and the large one, taken by turns so that a busy machine slows both alike. */
async function compare(small, measure) {
  const times = [[], []];
  for (let i = 0; i < 62; i++) times[i % 2].push(await withAgent(i % 2 ? large : join(folder, small), measure));
  return times.map(median);
}

async function startUp(client) {
  const { sessionId } = await client.newSession();
  const ms = performance.now() - client.spawnedAt;
  await client.request('session/delete', { sessionId });
  return ms;
}

async function replayPeakMegabytes(client) {
  let count = 0;
  client.updates.push = () => ++count;
  await client.load('long');
  if (count < 100_000) throw new Error(`only ${count} updates were replayed`);
  return (/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${client.child.pid}/status`, 'utf8'))[1] * 1024) / 1e6;
}

/** In CPU time. */
async function medianSearch(client, params) {
  const times = [];
  for (let i = 0; i < 9; i++) {
    const before = client.ownCpuMs();
    await client.request('_stet/search', params);
    times.push(client.ownCpuMs() - before);
  }
  return median(times);
}

/** Words as scale.c writes them, each about as often as it does. */
function someWords(count, random) {
  return Array.from({ length: count }, () => {
    let word = '';
    for (let rank = Math.floor(100_001 ** (random(1e6) / 1e6)) - 1; rank; rank = Math.floor(rank / 60))
      word += 'bcdfghklmnpr'[rank % 12] + 'aeiou'[Math.floor(rank / 12) % 5];
    return word || 'the';
  }).join(' ');
}

async function reportSearches(client) {
  // The second is of rank 90,001 among the words of scale.c.
  const words = [
    ['the commonest word', 'the', 100],
    ['a rare word', 'babaci', 10],
  ];
  const scopes = [
    ['', {}],
    [' in the busiest folder', { cwd: '/work/1' }],
    [' in a quiet folder', { cwd: '/work/150' }],
    [' in the oldest folder', { cwd: '/work/0' }],
    [' in the long session', { sessionId: 'long' }],
    [' in a short session', { sessionId: 'session-5000' }],
  ];
  for (const [name, query, limit] of words) {
    if (!(await client.request('_stet/search', { query })).hits.length) throw new Error(`${name} was not found`);
    for (const [where, scope] of scopes)
      for (const match of ['all', 'best'])
        report(
          `search (${match}) for ${name}${where}`,
          await medianSearch(client, { query, match, ...scope }),
          'ms',
          limit,
        );
  }
  const random = seeded('questions');
  const questions = Array.from({ length: 7 }, () => someWords(10, random));
  for (const [where, scope] of scopes) {
    const times = [];
    for (const query of questions) times.push(await medianSearch(client, { query, match: 'best', ...scope }));
    report(
      `a ten-word question${where}`,
      median(times),
      'ms',
      150,
      ` (the slowest of seven: ${rounded(Math.max(...times))} ms)`,
    );
  }
  const prose = someWords(1000, random).slice(0, 4000);
  for (const match of ['all', 'best']) {
    report(
      `search (${match}) for 4,000 bytes of prose`,
      await medianSearch(client, { query: prose, match }),
      'ms',
      200,
    );
    report(
      `search (${match}) for one word 300 times`,
      await medianSearch(client, { query: 'the '.repeat(300), match }),
      'ms',
      200,
    );
  }
}

run('cmake', '--build', options.build, '--target', 'stet', 'scale');
const scale = resolve(options.build, 'scale');
if (!existsSync(large)) run(scale, 'fill', large);
const direct = JSON.parse(run(scale, 'measure', large, folder));

console.log('| Measure | Result | Target |\n| --- | --- | --- |');
reportRatio('spawn to `session/new`, against an empty store', await compare('empty.db', startUp));
reportRatio(
  'first list page, against a store of 200 sessions',
  await compare('small.db', (client) => timed(() => client.request('session/list', {}))),
);
reportRatio("a turn's four saves, against an empty store", direct.turn);
reportRatio('resuming a compacted session of 100,000 messages, against its context alone', direct.resume);
report('peak memory while replaying it', await withAgent(large, replayPeakMegabytes), 'MB', 32);
await withAgent(large, reportSearches);
report('disk for each byte of text', statSync(large).size / direct.textBytes, 'bytes');
for (const [length, ms, plainMs] of direct.saves)
  report(
    `one save after ${length.toLocaleString('en')} messages`,
    ms,
    'ms',
    undefined,
    ` (delete and insert: ${rounded(plainMs)} ms)`,
  );
if (options.chart) writeFileSync(options.chart, saveTimeChart(direct.saves));
