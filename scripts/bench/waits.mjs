// How long one editor's turns take while another process imports, forks or deletes a large session.
// Usage: node scripts/bench/waits.mjs [MESSAGES] [MEGABYTES]    STET_BIN names the program.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { sessionText } from './claude-session.mjs';
import { median, table, withAgent } from './harness.mjs';

const [messages = 100_000, megabytes = 50] = process.argv.slice(2).map(Number);
const ms = (time) => `${time.toFixed(0)} ms`;

await withAgent('stet', async (box) => {
  const { command, env, cwd } = box.launch();
  const stet = async (...args) => (await promisify(execFile)(command, args, { env, cwd })).stdout;
  const sourceOf = (name, text) => {
    writeFileSync(join(box.home, `${name}.jsonl`), text);
    return join(box.home, `${name}.jsonl`);
  };
  const imported = async (path) => JSON.parse((await stet('import', '--json', path)).split('\n')[0]).sessionId;
  const [editor, other] = [await box.start(), await box.start()];
  const rows = [['Beside', 'It took', 'Turns', 'Median', 'Slowest']];

  async function beside(label, work) {
    const { sessionId } = await editor.request('session/new', { cwd, mcpServers: [] });
    const turn = () => editor.request('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'Go on.' }] });
    await turn();
    const [start, turns] = [performance.now(), []];
    let took;
    const done = work().finally(() => (took = performance.now() - start));
    done.catch(() => {}); // it is awaited below
    while (!took) {
      const sent = performance.now();
      await turn();
      turns.push(performance.now() - sent);
      await sleep(100);
    }
    rows.push([label, `${(took / 1000).toFixed(1)} s`, turns.length, ms(median(turns)), ms(Math.max(...turns))]);
    return done;
  }

  const large = sourceOf('large', sessionText('large', megabytes * 1e6));
  const long = sourceOf('long', sessionText('long', Infinity, { messages, length: 0.1 }));
  await beside('nothing', () => sleep(3000));
  const first = await beside(`an import of ${megabytes} MB in one session`, () => imported(large));
  await beside('a delete of that', () => stet('sessions', 'delete', first));
  await imported(large);
  const sessionId = await beside(`an import of ${messages} messages`, () => imported(long));
  const fork = await beside('a fork of those', () => other.request('session/fork', { sessionId, cwd }, 600_000));
  await stet('sessions', 'delete', fork.sessionId);
  await beside('a delete of those', () => stet('sessions', 'delete', sessionId));
  await beside('a prune of the first', () => stet('sessions', 'prune', '--agent', 'claude-code', '--yes'));
  console.log(table(rows));
});
