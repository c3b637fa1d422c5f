#!/usr/bin/env node
// Measures `_stet/session/save` and `append` as a plugin meets them, for one or more builds by turns.
// Usage: scripts/bench/save.mjs [--messages 10000] [STET...]
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { Client } from '../../tests/support/client.mjs';
import { median } from './harness.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { messages: { type: 'string', default: '10000' } },
});
const programs = positionals.length ? positionals : ['build/stet'];
const folder = mkdtempSync(join(tmpdir(), 'stet-save-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

const prose = ['design', 'store', 'protocol', 'recovery']
  .map((name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8'))
  .join('');
const messageAt = (i, bytes) => {
  const start = (i * 7919) % (prose.length - bytes);
  return { role: i % 2 ? 'assistant' : 'user', content: `${i} ${prose.slice(start, start + bytes)}` };
};
const chat = (count, bytes) => Array.from({ length: count }, (_, i) => messageAt(i, bytes));

async function start(program, name) {
  const db = join(folder, `${name}.db`);
  const env = { HOME: folder, STET_DB: db, STET_PROVIDER: 'script' };
  env.STET_SCRIPT = new URL('../demo-script.json', import.meta.url).pathname;
  const client = new Client({ command: resolve(program), env, cwd: folder });
  await client.initialize();
  const { sessionId } = await client.newSession();
  const cpuMs = () => Number(readFileSync(`/proc/${client.child.pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6;
  const send = async (method, messages) => {
    const [wall, cpu] = [performance.now(), cpuMs()];
    await client.request(`_stet/session/${method}`, { sessionId, messages });
    return { wall: performance.now() - wall, cpu: cpuMs() - cpu };
  };
  const close = async () => (await client.close(), statSync(db).size);
  return { send, close };
}

let runs = 0;
async function measure(what, first, rounds, step) {
  const agents = await Promise.all(programs.map((program) => start(program, runs++)));
  for (const agent of agents) await agent.send('save', first);
  const times = agents.map(() => []);
  for (let round = 0; round < rounds; round++) {
    const request = step(round);
    for (const [i, agent] of agents.entries()) times[i].push(await agent.send(...request));
  }
  const sizes = await Promise.all(agents.map((agent) => agent.close()));
  const ms = (i, key) => median(times[i].map((time) => time[key])).toPrecision(3);
  const cells = agents.map((_, i) => `${ms(i, 'wall')} ms (CPU ${ms(i, 'cpu')}), ${(sizes[i] / 1e6).toFixed(1)} MB`);
  console.log(`| ${what} | ${cells.join(' | ')} |`);
}

const count = Number(options.messages);
console.log(`| | ${programs.join(' | ')} |\n|${' --- |'.repeat(programs.length + 1)}`);
for (const bytes of [100, 1000])
  await measure(`save ${count} messages of ${bytes} bytes, one new`, chat(count, bytes), 11, (round) => [
    'save',
    chat(count + round + 1, bytes),
  ]);
await measure(`append one to ${count}`, chat(count, 1000), 301, (round) => ['append', [messageAt(round, 1000)]]);
await measure('save each of 200 turns, with the date in the first message', [], 200, (round) => [
  'save',
  [{ role: 'system', content: `It is minute ${round}.` }, ...chat(2 * round + 2, 900)],
]);
