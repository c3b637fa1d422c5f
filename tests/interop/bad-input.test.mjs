// Bad lines, bad parameters and bad stores get a clear error, and the connection goes on.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sandbox, stetBin } from '../support/harness.mjs';
import { BAD, GONE, INTERNAL, INVALID, NO_METHOD, opened, refused, shownTexts, text, user } from '../support/wire.mjs';

const MIB = 1024 * 1024;

async function answerTo(client, line) {
  client.write(line);
  client.write('\n');
  await client.sync();
  const [{ id, error }, ...more] = client.strays.splice(0).map((stray) => JSON.parse(stray));
  assert.deepEqual(more, []);
  return [id, error?.code, error?.data.reason, error?.data.limit].filter((part) => part !== undefined);
}

test('a line that is no JSON-RPC request gets one error', async (t) => {
  const { client, session } = await opened(t);
  for (const line of [
    'hello',
    '{"jsonrpc":"2.0","id":1,',
    '{} {}',
    'Content-Length: 5',
    Buffer.from([0xff, 0, 0xfe]),
  ]) {
    assert.deepEqual(await answerTo(client, line), [null, -32700, 'parse_error'], line);
  }
  for (const line of [
    '[]',
    '[{"jsonrpc":"2.0","id":"a","method":"session/list"}]',
    '5',
    'null',
    '{}',
    '{"jsonrpc":"2.0","id":{},"method":"a"}',
  ]) {
    assert.deepEqual(await answerTo(client, line), [null, INVALID, 'invalid_request'], line);
  }
  for (const line of [
    '{"id":"a","method":"session/list"}',
    '{"jsonrpc":"1.0","id":"a","method":"session/list"}',
    '{"jsonrpc":"2.0","id":"a","method":5}',
  ]) {
    assert.deepEqual(await answerTo(client, line), ['a', INVALID, 'invalid_request'], line);
  }
  assert.deepEqual(await answerTo(client, '{"jsonrpc":"2.0","id":"a","method":"no/such"}'), [
    'a',
    NO_METHOD,
    'unknown_method',
  ]);
  assert.equal(await session.turn('hello'), 'end_turn');
});

test('a BOM, CRLF, blank lines and answers that nobody awaits are no errors', async (t) => {
  const { client } = await opened(t);
  const noise =
    '\n \r\n{"jsonrpc":"2.0","id":99,"result":{}}\n{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"a"}}\n';
  assert.deepEqual(await answerTo(client, `${noise}\ufeff{"jsonrpc":"2.0","id":"a","method":"session/list"}\r`), ['a']);
});

for (const version of [1, 2]) {
  test(`in version ${version}, each parameter of the wrong type is refused, and changes nothing`, async (t) => {
    const { box, client, session } = await opened(t, { version });
    const {
      ids: [messageId],
    } = await session.ask('_stet/session/save', { messages: [user('kept')] });
    const { sessionId } = session;
    const setup = { cwd: box.cwd, mcpServers: [], additionalDirectories: [] };
    const methods = {
      'session/new': { ...setup, systemPrompt: { mode: 'append', content: [text('a')] } },
      'session/resume': { sessionId, ...setup },
      'session/fork': { sessionId, ...setup },
      'session/prompt': { sessionId, prompt: [text('a')] },
      'session/list': { cwd: '/', archived: 'only' },
      'session/close': { sessionId },
      'session/delete': { sessionId },
      'session/archive': { sessionId },
      'session/set_title': { sessionId, title: 'a' },
      'session/set_config_option': { sessionId, configId: 'mode', value: 'ask' },
      '_stet/session/save': { sessionId, messages: [], expectedRevision: 1 },
      '_stet/session/append': { sessionId, messages: [user('a')], expectedRevision: 1 },
      '_stet/session/rewind': { sessionId, messageId, restoreFiles: true },
      '_stet/session/restore': { sessionId, revision: 0, restoreFiles: true },
      '_stet/session/compact': { sessionId, focus: 'a', expectedRevision: 1 },
      '_stet/session/messages': { sessionId, view: 'audit', revision: 1, limit: 1, after: messageId, latest: false },
      '_stet/session/revisions': { sessionId, limit: 1, before: 2 },
      '_stet/message/react': { sessionId, messageId, emoji: '👍' },
      '_stet/search': { sessionId, query: 'a', cwd: '/', limit: 1 },
    };
    const before = box.dump();
    const accepted = [];
    for (const [method, good] of Object.entries(methods)) {
      const wrongFor = (value) => [-1, 1.5, {}, [[]], typeof value === 'string' ? true : 'text'];
      const attempts = [
        [],
        'text',
        ...Object.entries(good).flatMap(([key, value]) => wrongFor(value).map((wrong) => ({ ...good, [key]: wrong }))),
      ];
      const codes = await Promise.all(
        attempts.map((params) =>
          client.request(method, params).then(
            () => 0,
            ({ code }) => code,
          ),
        ),
      );
      accepted.push(
        ...attempts.filter((_, i) => codes[i] !== BAD).map((params) => `${method} ${JSON.stringify(params)}`),
      );
    }
    assert.deepEqual(accepted, []);
    assert.equal(box.dump(), before);
    await refused(client.request('_stet/session/messages', { sessionId: `${sessionId}\0` }), BAD);
    await refused(client.request('_stet/session/messages', { sessionId: "' OR 1 --" }), GONE, 'not_found');
  });
}

test('a line past 128 MiB or nested too deep is too large, and its id is kept', async (t) => {
  const { client, session } = await opened(t);
  const { stdin } = client.child;
  const megabyte = Buffer.alloc(MIB, 'x');
  stdin.write('{"jsonrpc":"2.0","id":"big","method":"session/prompt","params":{"a":"');
  while (!client.strays.length) if (!stdin.write(megabyte)) await once(stdin, 'drain');
  assert.ok(
    stdin.bytesWritten > 128 * MIB && stdin.bytesWritten < 140 * MIB,
    'the refusal does not wait for the end of the line',
  );
  const atRefusal = client.usage().rssBytes;
  for (let i = 0; i < 64; i++) if (!stdin.write(megabyte)) await once(stdin, 'drain');
  assert.ok(client.usage().rssBytes < atRefusal + 32 * MIB, 'the rest of the line is not kept');
  assert.deepEqual(await answerTo(client, '"}}'), ['big', INVALID, 'too_large', 128 * MIB]);
  const nested = '['.repeat(100_000) + ']'.repeat(100_000);
  const deep = `{"jsonrpc":"2.0","id":"deep","method":"session/list","params":${nested}}`;
  assert.deepEqual(await answerTo(client, deep), ['deep', INVALID, 'too_large', 2048]);
  assert.equal(await session.turn('hello'), 'end_turn');
});

test('a lone surrogate, invalid UTF-8, NUL or blanks in a prompt are answered like any other', async (t) => {
  const { box, client, session } = await opened(t);
  box.say({
    events: ['data: {"choices":[{"delta":{"content":"half \\ud83d"},"finish_reason":"stop"}]}\n\n', 'data: [DONE]\n\n'],
  });
  for (const prompt of ['a \ud83d b', 'a\0b', ' ']) assert.equal(await session.turn(prompt), 'end_turn');
  const line = JSON.stringify({
    jsonrpc: '2.0',
    id: 'raw',
    method: 'session/prompt',
    params: { sessionId: session.sessionId, prompt: [text('caf\xe9')] },
  });
  client.write(Buffer.from(`${line}\n`, 'latin1'));
  await client.until(() => client.strays.length);
  assert.deepEqual(shownTexts(await session.replay()), [
    'a \ufffd b',
    'half \ufffd',
    'a\0b',
    'ok',
    ' ',
    'ok',
    'caf\ufffd',
    'ok',
  ]);
  assert.match(box.model.requests[1].prompt, /a\0b$/);
});

test('with no provider a new session needs authentication, and the history still works', async (t) => {
  const { box, session } = await opened(t);
  await session.turn('hello');
  const client = await box.connect({
    env: { STET_PROVIDER: undefined, STET_BASE_URL: undefined, STET_MODEL: undefined, STET_API_KEY: undefined },
  });
  const again = client.on(session.sessionId);
  assert.match((await refused(client.newSession(), -32000, 'auth_required')).message, /stet setup/);
  assert.deepEqual([await client.listed(), shownTexts(await again.replay())], [[session.sessionId], ['hello', 'ok']]);
  await refused(again.submit('more'), -32000);
  await refused(again.ask('_stet/session/compact'), -32000);
  await again.ask('_stet/session/append', { messages: [user('needle')] });
  assert.equal((await client.request('_stet/search', { query: 'needle' })).hits.length, 1);
  assert.deepEqual(await again.texts(), ['hello', 'ok', 'needle']);
});

const strangers = {
  "another program's database": [
    /another program/,
    (box) => box.sql('CREATE TABLE theirs (a); INSERT INTO theirs VALUES (1)'),
  ],
  'a file that is no database': [/stet\.db/, (box) => writeFileSync(box.db, 'Dear diary,\n'.repeat(100))],
  'a store from a newer stet': [
    /newer stet/,
    async (box) => {
      await box.run(['run', 'hello']);
      box.sql('PRAGMA user_version = 99');
    },
  ],
};
for (const [name, [advice, make]] of Object.entries(strangers)) {
  test(`${name} is refused untouched`, async (t) => {
    const box = await sandbox(t);
    await make(box);
    const before = readFileSync(box.db);
    const client = await box.start();
    for (const attempt of [
      () => client.newSession(),
      () => client.load('a'),
      () => client.request('session/list', {}),
    ]) {
      assert.match((await refused(attempt(), INTERNAL, 'storage')).message, advice);
    }
    await client.close();
    assert.deepEqual(readFileSync(box.db), before);
  });
}

test('a read-only store loads and says why it cannot save, and a read-only folder is named too', async (t) => {
  const { box, client, session } = await opened(t);
  await session.turn('hello');
  await client.close();
  const options = {};
  if (process.getuid() === 0) {
    copyFileSync(stetBin, join(box.root, 'stet'));
    execFileSync('chown', ['-R', '65534:65534', box.root]);
    Object.assign(options, {
      command: 'setpriv',
      args: ['--reuid=65534', '--regid=65534', '--clear-groups', join(box.root, 'stet')],
    });
  }
  const before = readFileSync(box.db);
  const isRefused = async (attempt) => assert.match((await refused(attempt, INTERNAL, 'storage')).message, /read-only/);
  const reader = await box.connect(options);
  const again = reader.on(session.sessionId);
  chmodSync(box.home, 0o500);
  await isRefused(reader.newSession()).finally(() => chmodSync(box.home, 0o700));

  chmodSync(box.db, 0o400);
  assert.deepEqual(shownTexts(await again.replay()), ['hello', 'ok']);
  await Promise.all([reader.newSession(), again.submit('more')].map(isRefused));
  await isRefused(again.ask('session/delete'));
  assert.deepEqual(
    [await again.texts(), box.model.requests.length, readFileSync(box.db)],
    [['hello', 'ok'], 1, before],
  );
});
