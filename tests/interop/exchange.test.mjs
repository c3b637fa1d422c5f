// `stet import` and `stet export` as a person runs them.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { ofKind, repository, sandbox, stetBin, textOf } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';

const fixture = (name) => join(repository, 'tests/fixtures/import', name);
const records = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const schema = (name) => JSON.parse(readFileSync(join(repository, 'schema', name), 'utf8'));

async function importOne(box, path) {
  const { code, stdout, stderr } = await box.run(['import', '--json', path]);
  assert.equal(code, 0, stderr);
  return records(stdout)[0].sessionId;
}

test('an imported session loads, can be continued, and is not imported twice', async (t) => {
  const box = await sandbox(t);
  for (const [name, prompt, call] of [
    ['claude.jsonl', /cart total/, 'make test'],
    ['codex.jsonl', /Rename it/, 'ls x'],
    ['openai.json', /Zürich/, 'weather'],
  ]) {
    const sessionId = await importOne(box, fixture(name));
    const { client, updates } = await box.reopen(sessionId);
    assert.match(textOf(updates, 'user_message_chunk'), prompt);
    assert.doesNotMatch(textOf(updates, 'user_message_chunk'), /system-reminder|environment_context/);
    assert.equal(ofKind(updates, 'tool_call')[0].title, call);

    box.say('Going on.');
    assert.equal(textOf((await client.prompt(sessionId, 'Go on')).updates), 'Going on.');
    assert.equal((await box.run(['import', fixture(name)])).stdout, '0 sessions added, 1 unchanged; 0 new messages.\n');
  }
});

test('an export fits its schema, and comes back through a pipe as the same bytes', async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  await importOne(box, fixture('claude.jsonl'));
  const { client, sessionId } = await box.open();
  box.say({ toolCalls: [{ name: 'write', arguments: { path: 'a.txt', content: 'new' } }] }, 'Written.');
  await client.prompt(sessionId, 'Write it');
  box.say({ toolCalls: [{ name: 'shell', arguments: { command: 'echo unrecorded > .env' } }] });
  await client.prompt(sessionId, 'Run it');
  const messageId = (await client.messages(sessionId)).at(-1).id;
  await client.request('_stet/message/react', { sessionId, messageId, emoji: '👍' });
  const { revision } = await client.request('_stet/session/messages', { sessionId });
  await client.request('_stet/session/save', { sessionId, messages: [] });
  await client.request('_stet/session/restore', { sessionId, revision });

  const { stdout } = await box.run(['export', '--all']);
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(
    schema('message.schema.json'),
    'message.schema.json',
  );
  const fits = ajv.compile(schema('export.schema.json'));
  for (const record of records(stdout)) assert.ok(fits(record), JSON.stringify([record, fits.errors]));
  assert.deepEqual(
    [...new Set(records(stdout).map(({ type }) => type))],
    ['stet', 'session', 'revision', 'message', 'blob', 'file', 'reaction'],
  );
  assert.ok(!fits({ type: 'message', position: 0, message: { id: 'a', role: 'nobody' } }));

  const elsewhere = ['--db', join(box.home, 'other.db')];
  assert.equal((await box.run(['import', '-', ...elsewhere], { input: stdout })).code, 0);
  assert.equal((await box.run(['export', '--all', ...elsewhere])).stdout, stdout);
});

test('with no path it names what it finds, and imports it only when told to', async (t) => {
  const box = await sandbox(t);
  assert.match((await box.run(['import'])).stderr, /Found no history/);
  box.write(join(box.home, '.claude/projects/p/s1.jsonl'), readFileSync(fixture('claude.jsonl')));
  box.write('codex/sessions/rollout.jsonl', readFileSync(fixture('codex.jsonl')));
  const env = { CODEX_HOME: join(box.cwd, 'codex') };

  assert.deepEqual(
    records((await box.run(['import', '--json'], { env })).stdout).map(({ agent }) => agent),
    ['claude-code', 'codex'],
  );
  assert.ok(!existsSync(box.db));
  assert.match((await box.run(['import', '--yes'], { env })).stdout, /^2 sessions added/m);
});

test('a skipped line is named safely, and a path that fails does not stop the others', async (t) => {
  const box = await sandbox(t);
  const damaged = box.write('damaged.jsonl', `${readFileSync(fixture('codex.jsonl'))}{"type":"\\u001b[2J"}\n{"ty`);
  const { code, stdout, stderr } = await box.run(['import', 'missing.jsonl', damaged]);

  assert.equal(code, 1);
  assert.match(stderr, /missing\.jsonl: No such file/);
  assert.match(
    stderr,
    /line 19 skipped: unknown record type "\uFFFD\[2J"\n.*line 20 skipped: the last line is cut short/,
  );
  assert.match(stdout, /1 session added; 8 new messages; 2 records skipped; 1 failure\./);
});

test('export takes a prefix, names mistakes, and ends quietly on a closed pipe', async (t) => {
  const box = await sandbox(t);
  const id = await importOne(
    box,
    box.write('long.json', JSON.stringify([{ role: 'user', content: 'word '.repeat(100_000) }])),
  );
  assert.match((await box.run(['export', id.slice(0, 4), '--format', 'html'])).stdout, /^<!doctype html>/);
  assert.match((await box.run(['export', id, '--format', 'htm'])).stderr, /Did you mean 'html'/);
  assert.equal((await box.run(['export', 'nothing'])).code, 1);
  for (const args of [[], [id, '--all'], ['--all', '--format', 'html']])
    assert.equal((await box.run(['export', ...args])).code, 2);

  const child = spawn(stetBin, ['export', id], { env: box.environment() });
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  child.stdout.destroy();
  const [code, signal] = await once(child, 'close');
  assert.ok(code === 0 || signal === 'SIGPIPE');
  assert.equal(stderr, '');
});

test('an import goes on to its end when nobody reads what it prints', async (t) => {
  const box = await sandbox(t);
  const child = spawn(stetBin, ['import', fixture('claude.jsonl'), fixture('codex.jsonl')], { env: box.environment() });
  child.stdout.destroy();
  await once(child, 'close');
  assert.equal(box.sql('SELECT count(*) FROM sessions'), '2');
});

test("with autoImport an editor finds other agents' sessions, and never waits long", async (t) => {
  const box = await sandbox(t);
  const until = async (isDone) => {
    for (const deadline = Date.now() + 20_000; !(await isDone()); ) assert.ok(Date.now() < deadline);
  };
  box.write(join(box.home, '.pi/agent/sessions/a.jsonl'), readFileSync(fixture('pi.jsonl')));
  const titles = async (client) => (await client.request('session/list', {})).sessions.map(({ title }) => title);
  assert.deepEqual(await titles((await box.open()).client), []);

  box.write(join(box.home, '.config/stet/config.json'), '{"autoImport": true}');
  const { client } = await box.open();
  const release = await holders['another stet'](t, box);
  assert.deepEqual(await titles(client), []);
  await release();
  await until(async () => (await titles(client)).includes('Renaming'));

  box.write(join(box.home, '.qwen/projects/b.jsonl'), readFileSync(fixture('qwen.jsonl')));
  await until(async () => (await client.request('_stet/search', { query: 'counting' })).hits.length === 1);
});

test('with autoImport, a turn or /search in `stet run` finds what is new', async (t) => {
  const box = await sandbox(t);
  box.write(join(box.home, '.qwen/projects/b.jsonl'), readFileSync(fixture('qwen.jsonl')));
  box.write(join(box.home, '.config/stet/config.json'), '{"autoImport": true}');
  await box.run(['run', 'hello']);
  assert.equal(box.sql("SELECT count(*) FROM sessions WHERE agent = 'qwen'"), '1');
  assert.match((await box.run(['run', '/search counting'])).stdout, /qwen/);
});
