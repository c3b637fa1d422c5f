// Forks, deletes and imports that are too large for one transaction.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { sandbox, stetBin } from '../support/harness.mjs';

const chat = (count, words = '') =>
  Array.from({ length: count }, (_, i) => ({ role: i % 2 ? 'assistant' : 'user', content: `m${i} ${words}` }));

async function untilStoreSays(box, query, expected) {
  while (
    String(await box.sql(`PRAGMA busy_timeout = 10000; ${query}`))
      .trim()
      .split('\n')
      .at(-1) !== expected
  )
    await sleep(5);
}

test('an editor forks and deletes a long session, and its other requests are answered meanwhile', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  await client.request('_stet/session/append', { sessionId, messages: chat(4100) });
  const answered = [];
  client.child.stdin.cork();
  process.nextTick(() => client.child.stdin.uncork());
  const [fork] = await Promise.all([
    client.request('session/fork', { sessionId, cwd: box.cwd }).finally(() => answered.push('fork')),
    client.request('session/list', {}).then(({ sessions }) => answered.push(`${sessions.length} listed`)),
  ]);
  assert.deepEqual(answered, ['1 listed', 'fork']);
  await client.request('session/delete', { sessionId });
  await client.request('session/delete', { sessionId: fork.sessionId });
  assert.deepEqual((await client.request('session/list', {})).sessions, []);
  await untilStoreSays(box, 'SELECT (SELECT count(*) FROM messages) + (SELECT count(*) FROM sessions)', '0');
});

test('an import that is killed shows all or nothing, and the next editor sweeps the rest', async (t) => {
  const box = await sandbox(t);
  await box.run(['run', 'hello']);
  const before = JSON.parse((await box.run(['check', '--json'])).stdout).messages;
  box.write('large.json', JSON.stringify(chat(8000, 'word '.repeat(100))));
  const importer = spawn(stetBin, ['import', 'large.json'], { cwd: box.cwd, env: box.environment(), stdio: 'ignore' });
  const exited = once(importer, 'exit');
  await untilStoreSays(box, 'SELECT count(*) FROM sessions WHERE message_count > 10', '1');
  importer.kill('SIGKILL');
  await exited;

  const { ok, messages } = JSON.parse((await box.run(['check', '--json'])).stdout);
  const hits = (await box.run(['sessions', 'search', 'word', '--json'])).stdout;
  assert.ok(ok);
  assert.equal(messages - before, hits ? 8000 : 0);
  await box.open();
  await untilStoreSays(box, 'SELECT count(*) FROM sessions WHERE state', '0');
});

test('the search index is merged when an editor is idle, and at the end of an import', async (t) => {
  const box = await sandbox(t);
  const segments = 'SELECT count(DISTINCT segid) FROM search_idx';
  const { client, sessionId } = await box.open();
  for (let i = 0; i < 8; i++) await client.request('_stet/session/append', { sessionId, messages: chat(1) });
  await untilStoreSays(box, `SELECT (${segments}) <= 3`, '1');
  await client.close();

  const files = Array.from({ length: 9 }, (_, i) => `${i}.json`);
  for (const file of files) box.write(file, JSON.stringify(chat(2, file)));
  await box.run(['import', ...files]);
  assert.ok(Number(await box.sql(segments)) <= 4);
});
