// A store of format 1 under the real binary. STET_RELEASE_1 names a build of release 1, as scripts/release-1 makes.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { repository, sandbox, textIn, textOf } from '../support/harness.mjs';

const release1 = process.env.STET_RELEASE_1;
const skip = !release1 && 'STET_RELEASE_1 does not name a build of release 1';
const long = (word) => `${word} `.repeat(200).trim();

async function withFixture(t, sql = '') {
  const box = await sandbox(t);
  const fixture = readFileSync(join(repository, 'tests/fixtures/format-1.sql'), 'utf8');
  execFileSync('sqlite3', [box.db], { input: `BEGIN; ${fixture} ${sql} COMMIT; PRAGMA journal_mode = WAL;` });
  return box;
}

const formatOf = (box) => box.sql('PRAGMA user_version');

test('commands read format 1 as it is, and `stet migrate` changes nothing that they show', async (t) => {
  const box = await withFixture(t, 'DELETE FROM drafts;');
  const commands = [
    ['export', '--all'],
    ['sessions', 'list', '--json'],
    ['sessions', 'search', 'cafe', '--json'],
  ];
  const show = async () => (await Promise.all(commands.map((args) => box.run(args)))).map(({ stdout }) => stdout);
  const before = await show();
  assert.ok(before.every(Boolean));
  assert.equal(formatOf(box), '1');
  const { format, backup } = JSON.parse((await box.run(['migrate', '--json'])).stdout);
  assert.deepEqual([format, backup, formatOf(box)], [2, `${box.db}-format-1`, '2']);
  assert.deepEqual(await show(), before);
  assert.equal((await box.run(['export', '--all', '--db', backup])).stdout, before[0]);
});

test('a backup of format 1 stays as it is under any name, and its draft is shown and exported', async (t) => {
  const box = await withFixture(t);
  const session = box.sql('SELECT id FROM sessions WHERE key IN (SELECT session FROM drafts)');
  const before = readFileSync(box.db);
  const read = async (...args) => (await box.run(args)).stdout;
  assert.match(await read('sessions', 'list'), /main/);
  assert.match(await read('sessions', 'show', session), /There are two/);
  assert.match(await read('export', session, '--format', 'markdown'), /There are two/);
  const exported = box.write('all.jsonl', await read('export', '--all'));
  assert.deepEqual(readFileSync(box.db), before);
  const other = ['--db', join(box.root, 'other.db')];
  assert.equal((await box.run(['import', exported, ...other])).code, 0);
  assert.match(await read('sessions', 'show', session, ...other), /There are two/);
});

test("release 1's export of that store is imported whole", async (t) => {
  const box = await sandbox(t);
  const path = join(repository, 'tests/fixtures/format-1.jsonl');
  assert.equal((await box.run(['import', path])).code, 0);
  assert.equal((await box.run(['export', '--all'])).stdout, readFileSync(path, 'utf8'));
});

test('during the backup of a large store an editor reads, is told why it cannot save, and then can', async (t) => {
  const box = await withFixture(t, 'CREATE TABLE ballast AS SELECT zeroblob(17000000);');
  const holder = spawn('flock', [`${box.db}-migration`, '-c', 'echo; cat']);
  t.after(() => holder.stdin.end());
  await once(holder.stdout, 'data');
  const client = await box.start();
  await assert.rejects(client.newSession(), /upgrading its store.*backup/);
  assert.match(textOf((await client.load('main')).updates, 'user_message_chunk'), /café logo/);

  holder.stdin.end();
  await once(holder, 'exit');
  await assert.rejects(client.newSession(), /upgrading/); // and this one starts it in the background
  await client.until(() => formatOf(box) === '2' && box.sql('SELECT count(*) FROM backlog') === '0');
  await client.prompt((await client.newSession()).sessionId, 'hello');
  execFileSync('flock', [`${box.db}-migration`, 'true']);
  assert.ok(existsSync(`${box.db}-format-1`));
  assert.equal((await box.run(['check'])).code, 0);
});

test('release 1, with the store still open, fails openly and loses nothing', { skip }, async (t) => {
  const box = await sandbox(t);
  const { client: old, sessionId } = await box.open({ command: release1 });
  const ask = (method, params) => old.request(method, { sessionId, ...params });
  box.say(long('answer'));
  await old.prompt(sessionId, long('question'));
  const [first] = await old.messages(sessionId);
  const { client } = await box.open();
  await client.request('_stet/session/append', { sessionId, messages: [{ role: 'user', content: long('later') }] });
  const exported = (await box.run(['export', '--all'])).stdout;

  const messages = [{ role: 'user', content: 'from the old one' }];
  const attempts = [
    () => old.prompt(sessionId, 'again'),
    () => old.prompt(sessionId, '/undo'),
    () => old.load(sessionId),
    () => old.messages(sessionId),
    () => old.request('_stet/search', { query: 'question' }),
    () => ask('_stet/session/append', { messages }),
    () => ask('_stet/session/save', { messages }),
    () => ask('_stet/message/react', { messageId: first.id, emoji: '+' }),
    () => ask('session/fork', { cwd: box.cwd }),
    () => ask('session/delete'),
  ];
  for (const attempt of attempts) await assert.rejects(attempt, /Saving or reading failed/, `${attempt}`);
  await assert.rejects(old.newSession(), /restart stet/);
  await old.close();
  assert.doesNotMatch(JSON.stringify(old.updates), /is damaged/);
  assert.equal(box.model.requests.length, 1);
  assert.equal((await box.run(['export', '--all'])).stdout, exported);
  assert.equal((await box.run(['check'])).code, 0);
  await assert.rejects((await box.start({ command: release1 })).newSession(), /upgrade stet/);
});

test('a reply that release 1 streams during the migration is kept, and its turn fails', { skip }, async (t) => {
  const box = await sandbox(t);
  const { client: old, sessionId } = await box.open({ command: release1, env: { STET_MODE: 'auto' } });
  const command = 'touch started; until [ -e go ]; do sleep 0.05; done; echo output';
  box.say({ text: 'so far', toolCalls: [{ name: 'shell', arguments: { command } }] });
  const turn = old.prompt(sessionId, 'run');
  await old.until(() => existsSync(join(box.cwd, 'started')));
  assert.equal((await box.run(['migrate'])).code, 0);
  box.write('go', '');
  await assert.rejects(turn, /Saving or reading failed/);
  const { client } = await box.reopen(sessionId);
  assert.match((await client.messages(sessionId)).map(textIn).join('|'), /^run\|so far\|.*output/s);
  await client.prompt(sessionId, 'go on');
});
