// Input past each stated limit, and large jobs within them, under a cap on memory. scripts/soak runs the full sizes.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, truncateSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { Readable, pipeline } from 'node:stream';
import { describe, test } from 'node:test';
import { repository, sandbox, stetBin, textIn, textOf } from '../support/harness.mjs';
import { footprintOf } from '../support/processes.mjs';
import { call, shell } from '../support/workbench.mjs';

const [KiB, MiB, GiB] = [2 ** 10, 2 ** 20, 2 ** 30];
const IS_LONG = Boolean(process.env.STET_TEST_LONG);
/** AddressSanitizer reserves terabytes and holds on to freed memory, so its memory is neither capped nor judged. */
const IS_SANITIZED = readFileSync(stetBin).includes('__asan_init');
/** Address space for stet and its libraries, before any job. */
const BASE = 96 * MiB;

/** Options that start stet with `memory` bytes of address space, after the shell command `first`. */
function capped(memory, first = ':') {
  const cap = IS_SANITIZED ? '' : `ulimit -S -v ${Math.ceil(memory / KiB)} && `;
  return { command: '/bin/sh', args: ['-c', `${first} && ${cap}exec "$0" "$@"`, stetBin] };
}

function runCapped(box, memory, ...words) {
  const { command, args } = capped(memory);
  return spawnSync(command, [...args, ...words], { env: box.environment(), encoding: 'utf8' });
}

async function openCapped(t, memory, { first, env, capabilities, params } = {}) {
  const box = await sandbox(t, { env: { STET_MODE: 'auto', ...env } });
  const { client, sessionId } = await box.open({ ...capped(memory, first), capabilities, params });
  client.timeoutMs = 600_000;
  return {
    box,
    client,
    sessionId,
    /** What the model is told of these calls. */
    async run(...toolCalls) {
      box.say({ toolCalls });
      await client.prompt(sessionId, 'go');
      return box.model.requests
        .at(-1)
        .messages.filter(({ role }) => role === 'tool')
        .slice(-toolCalls.length)
        .map(({ text }) => text);
    },
    async assertGoesOn() {
      assert.equal((await client.prompt(sessionId, 'and now?')).stopReason, 'end_turn');
    },
    measure(moment) {
      const footprint = footprintOf(client.child.pid);
      if (moment)
        t.diagnostic(
          `${moment}: ${footprint.memory} MiB (peak ${footprint.peak}), ${footprint.descriptors} descriptors`,
        );
      return footprint;
    },
  };
}

function assertGrewAtMost(bytes, before, after) {
  assert(IS_SANITIZED || (after - before) * MiB <= bytes, `memory grew from ${before} to ${after} MiB`);
}

/** A file that begins with `head`, and whose remaining zeros take no room on the disk. */
function sparse(box, path, size, head = '') {
  const file = box.write(path, head);
  truncateSync(file, size);
  return file;
}

/** The URL of a server whose every answer is `head` and then letters without end. */
async function serveEndlessly(t, status, type, head = '') {
  const letters = Buffer.alloc(MiB, 'a');
  const server = http
    .createServer((request, response) => {
      if (request.url.endsWith('/models')) return void response.writeHead(404).end();
      response.writeHead(status, { 'content-type': type, location: '/again' }).write(head);
      pipeline(
        new Readable({
          read() {
            this.push(letters);
          },
        }),
        response,
        () => {},
      );
    })
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

describe('past a limit', { concurrency: 3 }, () => {
  const refusalOf = async (client) => JSON.parse(await client.until(() => client.strays.shift()));

  test('a line over 128 MiB is refused before it ends, and its memory is given back', async (t) => {
    const { client, measure, assertGoesOn } = await openCapped(t, BASE + 192 * MiB);
    const before = measure();
    const letters = Buffer.alloc(MiB, 'a');
    client.write('{"jsonrpc":"2.0","id":"long","method":"session/prompt","params":{"text":"');
    for (let i = 0; i < 128; i++) client.write(letters);
    const { id, error } = await refusalOf(client);
    assert.deepEqual([id, error.code, error.data], ['long', -32600, { reason: 'too_large', limit: 128 * MiB }]);
    for (let i = 0; i < (IS_LONG ? 1024 : 8); i++) client.write(letters);
    client.write('"}}\n');
    await assertGoesOn();
    assert.deepEqual(client.strays, []);
    assertGrewAtMost(16 * MiB, before.memory, measure('after').memory);
  });

  test('JSON may nest 2,048 levels deep and no deeper', async (t) => {
    const { client, assertGoesOn } = await openCapped(t, BASE, { first: 'ulimit -s 2048' });
    for (const depth of [2048, 2049, 1_000_000]) {
      const nested = '['.repeat(depth - 3) + ']'.repeat(depth - 3);
      client.write(`{"jsonrpc":"2.0","id":"deep","method":"session/list","params":{"_meta":{"a":${nested}}}}\n`);
      const { id, error } = await refusalOf(client);
      assert.deepEqual([id, error?.data], ['deep', depth > 2048 ? { reason: 'too_large', limit: 2048 } : undefined]);
    }
    await assertGoesOn();
  });

  test('a page of messages ends early at 16 MiB', async (t) => {
    const { client, sessionId } = await openCapped(t, BASE + 64 * MiB);
    const messages = [{ role: 'system', content: 'a'.repeat(3 * MiB) }];
    for (let i = 0; i < 7; i++) await client.request('_stet/session/append', { sessionId, messages });
    const page = await client.request('_stet/session/messages', { sessionId });
    const rest = await client.messages(sessionId, { after: page.messages.at(-1).id });
    assert.deepEqual([page.hasMore, page.messages.length + rest.length], [true, 7]);
  });

  test('the tools refuse or cut a huge file, image, line and command', async (t) => {
    const { box, run, measure } = await openCapped(t, BASE + 32 * MiB);
    sparse(box, 'huge.txt', 4 * GiB, 'text\n'.repeat(10_000));
    sparse(box, 'over.txt', 32 * MiB + 1, 'text\n'.repeat(10_000));
    sparse(box, 'huge.png', 5 * MiB + 1, Buffer.from('89504e470d0a1a0a', 'hex'));
    box.write('wide.txt', `needle${'a'.repeat(MiB)}\n`);
    box.write('tall.txt', 'a\n'.repeat(100_000));
    const cases = [
      [call('read', { path: 'huge.txt' }), /32 MiB/],
      [call('read', { path: 'over.txt' }), /32 MiB/],
      [call('edit', { path: 'huge.txt', old_text: 'text', new_text: 'word' }), /32 MiB/],
      [call('write', { path: 'huge.txt', content: 'word' }), /32 MiB/],
      [call('read', { path: 'huge.png' }), /limit is 5242880/],
      [call('read', { path: 'wide.txt' }), /needlea{3994}[^a]/],
      [call('read', { path: 'tall.txt' }), /offset.*2001/],
      [call('grep', { pattern: 'needle', path: 'wide.txt' }), /needlea{1,394}[^a]/],
      [shell(`: ${'a'.repeat(128 * KiB - 2)}`), /under 128 KiB/],
      [shell(`echo fits #${'a'.repeat(128 * KiB - 12)}`), /^fits/],
    ];
    const results = await run(...cases.map(([toolCall]) => toolCall));
    cases.forEach(([, expected], i) => assert.match(results[i], expected));
    assert(results.every(({ length }) => length < 34 * KiB));
    measure('after');
  });

  test('the diff of a large change is cut at 256 KiB', async (t) => {
    const { box, client, run } = await openCapped(t, BASE + 64 * MiB);
    box.write('large.txt', 'old\n'.repeat(MiB));
    await run(call('edit', { path: 'large.txt', old_text: 'old', new_text: 'new', replace_all: true }));
    const { newText } = client.updates.findLast(({ update }) => update.content?.[0]?.type === 'diff').update.content[0];
    assert.match(newText.slice(256 * KiB), /^\n\[\d+ more bytes are not shown\.\]\n$/);
    assert(box.read('large.txt') === 'new\n'.repeat(MiB));
  });

  test("an MCP server's attachment over 8 MiB is left out, and its answer over 128 MiB refused", async (t) => {
    const args = [
      '-c',
      'ulimit -S -v "$(ulimit -H -v)"; exec "$0" "$@"',
      process.execPath,
      join(repository, 'tests/support/mcp/legacy-stdio.mjs'),
      'lavish',
    ];
    const { run } = await openCapped(t, BASE + 192 * MiB, {
      params: { mcpServers: [{ name: 'big', command: '/bin/sh', args, env: [] }] },
    });
    assert.match((await run(call('mcp__big__picture', { bytes: 8 * MiB })))[0], /left out, because it is too large/);
    if (IS_LONG) assert.match((await run(call('mcp__big__picture', { bytes: 128 * MiB })))[0], /128 MiB/);
    assert.deepEqual(await run(call('mcp__big__echo', { words: 'still here' })), ['still here']);
  });

  test('instructions over 256 KiB are left out, and the user is told', async (t) => {
    const { box, client } = await openCapped(t, BASE);
    sparse(box, 'AGENTS.md', 4 * GiB, 'Speak in rhyme.');
    await client.prompt((await client.newSession()).sessionId, 'hello');
    assert.match(textOf(client.updates), /AGENTS\.md is larger than the limit/);
    assert.doesNotMatch(box.model.requests.at(-1).system, /rhyme/);
  });

  test('a search gives at most 1,000 hits', async (t) => {
    const { client, sessionId } = await openCapped(t, BASE);
    await client.request('_stet/session/append', {
      sessionId,
      messages: Array(1001).fill({ role: 'user', content: 'needle' }),
    });
    assert.equal((await client.request('_stet/search', { query: 'needle', limit: 1e9 })).hits.length, 1000);
  });

  test('fetch cuts an endless page, and gives up on endless redirects', async (t) => {
    const { run, measure } = await openCapped(t, BASE + 32 * MiB);
    const urls = [await serveEndlessly(t, 200, 'text/plain'), await serveEndlessly(t, 302, 'text/plain')];
    const [page, redirects] = await run(...urls.map((url) => call('fetch', { url })));
    assert(page.includes('aaaa') && page.length < 34 * KiB);
    assert.match(redirects, /redirect/);
    measure('after');
  });

  for (const [what, status, type, head, memory, message] of [
    ['event', 200, 'text/event-stream', 'data: ', 192 * MiB, /more than 128 MiB/],
    ['error', 500, 'application/json', '{"error":"', 32 * MiB, /too large/],
  ]) {
    test(`a provider's endless ${what} ends the turn with an error`, async (t) => {
      const env = { STET_BASE_URL: `${await serveEndlessly(t, status, type, head)}/v1` };
      const { client, sessionId, measure } = await openCapped(t, BASE + memory, { env });
      await assert.rejects(client.prompt(sessionId, 'hello'), { message, data: { reason: 'provider' } });
      assert.equal(textIn((await client.messages(sessionId)).at(-1)), 'hello');
      measure('after');
    });
  }

  test('a configuration over 16 MiB is refused', async (t) => {
    const box = await sandbox(t);
    sparse(box, join(box.home, '.config/stet/config.json'), 4 * GiB, '{');
    const { status, stderr } = runCapped(box, BASE + 32 * MiB);
    assert.match(stderr, /config\.json.*16 MiB/);
    assert.equal(status, 2);
  });

  test('an imported record over 512 MiB is refused', { skip: !IS_LONG && 'only in scripts/soak' }, async (t) => {
    const box = await sandbox(t);
    const file = sparse(
      box,
      'huge.jsonl',
      4 * GiB,
      readFileSync(join(repository, 'tests/fixtures/import/claude.jsonl')),
    );
    const { status, stderr } = runCapped(box, BASE + 768 * MiB, 'import', file);
    assert.match(stderr, /512 MiB/);
    assert.equal(status, 1);
  });
});

describe('a large job', { concurrency: IS_LONG ? 1 : 3 }, () => {
  test('a huge prompt reaches the model, the store and a replay whole', async (t) => {
    const size = IS_LONG ? 50e6 : 5e6;
    const words = Array.from({ length: 50_000 }, (_, i) => `word${i}`).join(' ');
    const text = words.repeat(Math.ceil(size / words.length)).slice(0, size);
    const { box, client, sessionId, measure, assertGoesOn } = await openCapped(t, BASE + 6 * size, {
      env: { STET_CONTEXT_WINDOW: '100000000' },
    });
    await assertGoesOn();
    const before = measure('before');
    await client.prompt(sessionId, text);
    assert(box.model.requests.at(-1).prompt.endsWith(text));
    const after = measure('after');
    await assertGoesOn();
    measure('a turn later');
    assert.equal(after.descriptors, before.descriptors);

    const reopened = await box.reopen(sessionId, capped(BASE + 3 * size));
    assert(reopened.updates.some(({ update }) => update.content?.text === text));
    t.diagnostic(`replay: peak ${footprintOf(reopened.client.child.pid).peak} MiB`);
  });

  test('a prompt far past the window, of text that takes many tokens, is cut down until it fits', async (t) => {
    const { box, client, sessionId, assertGoesOn } = await openCapped(t, BASE, {
      env: { STET_CONTEXT_WINDOW: '6000' },
    });
    const fits = ({ messages }) => messages.reduce((bytes, { text }) => bytes + text.length, 0) < 5000;
    box.model.reply = (request) => (fits(request) ? 'ok' : { status: 400, error: 'prompt is too long' });
    assert.equal((await client.prompt(sessionId, 'abcdefghi.'.repeat(10_000))).text, 'ok');
    await assertGoesOn();
  });

  for (const [editor, capabilities] of [
    ['with', { _meta: { terminal_output: true } }],
    ['without', {}],
  ]) {
    test(`a flood of output costs no memory, ${editor} terminals in the editor`, async (t) => {
      const size = IS_LONG ? 1e9 : 3e7;
      const { client, run, measure } = await openCapped(t, BASE, { capabilities });
      await run(shell('true'));
      const before = measure('before');
      const [result] = await run(
        shell(`echo first; yes 'some output' | head -c ${size}; echo last`, { timeout_s: 600 }),
      );
      assert.match(result, /^first\n[^]*bytes left out[^]*last\n?$/);
      assert(result.length < 34 * KiB);
      assert(JSON.stringify(client.updates).length < MiB);
      const after = measure('after');
      assertGrewAtMost(8 * MiB, before.peak, after.peak);
      assert.equal(after.descriptors, before.descriptors);
    });
  }

  /** Starts a turn in each of `count` sessions. Each runs a command, and none ends before the last has begun. */
  async function runAtOnce({ box, client, measure }, count) {
    const ids = await Promise.all(Array.from({ length: count }, async () => (await client.newSession()).sessionId));
    let release;
    const released = new Promise((resolve) => (release = resolve));
    spawnSync('mkfifo', [join(box.cwd, 'barrier')]);
    box.model.reply = ({ messages }) =>
      messages.at(-1).role === 'tool'
        ? 'done'
        : released.then(() => ({ toolCalls: [shell('exec 3<>barrier; echo "limit $(ulimit -n)"; read -r <&3')] }));
    let failed = 0;
    const turns = ids.map((id) => client.prompt(id, 'go').catch((error) => (failed++, error)));
    await client.until(() => box.model.requests.length + failed >= count);
    measure('all waiting for the model');
    release();
    const heard = new Set();
    await client.until(() => {
      for (const { sessionId, update } of client.updates.splice(0))
        if (update.sessionUpdate === 'tool_call_update' && update.content) heard.add(sessionId);
      return heard.size + failed >= count;
    });
    measure('all running a command');
    spawnSync('sh', ['-c', `exec 3<>barrier; seq ${count} >&3`], { cwd: box.cwd });
    return { ids, outcomes: await Promise.all(turns) };
  }

  for (const [count, limit] of IS_LONG
    ? [
        [200, 256],
        [200, 1024],
      ]
    : [[50, 64]]) {
    test(`${count} sessions run at once where the shell allows ${limit} descriptors`, async (t) => {
      const bench = await openCapped(t, BASE + count * MiB, { first: `ulimit -S -n ${limit}` });
      const { client, measure } = bench;
      const before = measure('before');
      const { ids, outcomes } = await runAtOnce(bench, count);
      assert.deepEqual([...new Set(outcomes.map((outcome) => outcome.stopReason ?? outcome.message))], ['end_turn']);
      for (const sessionId of ids) {
        assert.deepEqual((await client.messages(sessionId)).slice(-2).map(textIn), [`limit ${limit}\n`, 'done']);
        await client.request('session/close', { sessionId });
      }
      const idleConnections = 32;
      assert(measure('after').descriptors <= before.descriptors + idleConnections + 4);
    });
  }

  test('when descriptors run out for good, turns fail with that reason and the rest goes on', async (t) => {
    const bench = await openCapped(t, BASE + 64 * MiB, { first: 'ulimit -n 48', env: { STET_MAX_RETRIES: '0' } });
    await bench.assertGoesOn();
    const { box, client } = bench;
    const ids = await Promise.all(Array.from({ length: 60 }, async () => (await client.newSession()).sessionId));
    box.model.reply = () => ({ text: 'ok', delayMs: 100 });
    const outcomes = await Promise.all(ids.map((id) => client.prompt(id, 'go').catch((error) => error)));
    const errors = outcomes.filter(({ stopReason }) => !stopReason);
    assert(errors.length > 0);
    for (const { message } of errors) assert.match(message, /too many open files/i);
    for (const id of ids.slice(-3)) assert.equal((await client.prompt(id, 'again')).text, 'ok');
  });

  test('turn after turn in one process, memory and descriptors stay level', async (t) => {
    const turns = IS_LONG ? 5000 : 200;
    const { box, client, sessionId, measure } = await openCapped(t, BASE, { env: { STET_CONTEXT_WINDOW: '8000' } });
    box.write('note.txt', 'a note\n');
    const toolCalls = [call('read', { path: 'note.txt' }), shell('echo hello')];
    box.model.reply = ({ prompt, messages, tools }) =>
      tools.length && prompt.endsWith('0') && messages.at(-1).role === 'user'
        ? { toolCalls }
        : { text: 'word '.repeat(40), chunks: 4 };
    let warm;
    for (let turn = 1; turn <= turns; turn++) {
      assert.equal((await client.prompt(sessionId, `turn ${turn}`)).stopReason, 'end_turn');
      box.model.requests.length = client.updates.length = 0;
      if (turn === turns / 5) warm = measure(`turn ${turn}`);
    }
    const last = measure(`turn ${turns}`);
    assertGrewAtMost(3 * MiB, warm.memory, last.memory);
    assert.equal(last.descriptors, warm.descriptors);
    assert.equal(box.sql("SELECT count(*) FROM messages WHERE role = 'user' AND audience IS NULL"), `${turns}`);
  });
});
