// The requirements of ACP's test kit that both protocol versions share. A test's name gives their ids, less "ACP-".
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, join } from 'node:path';
import { test } from 'node:test';
import { sandbox } from './harness.mjs';
import { nodeServer } from './mcp/session.mjs';
import {
  BAD,
  CANCELLED,
  GONE,
  INVALID,
  NO_METHOD,
  assertOrder,
  calling,
  hanging,
  never,
  opened,
  refused,
  shownMessages,
  shownTexts,
  text,
  wired,
} from './wire.mjs';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==';
export const planning = calling('plan', { entries: [{ content: 'Look', status: 'in_progress', priority: 'high' }] });

function connection(version) {
  const open = (t, options) => opened(t, { version, ...options });

  test('TRANSPORT-001 002 203, SCHEMA-001 002, EXT-202, META-201: every line fits the schema exactly', async (t) => {
    const { box, client, session } = await open(t);
    box.say({ text: 'one\ntwo\u2028é😀', reasoning: 'hm' });
    await session.turn('line\nbreak');
    await session.replay();
    await Promise.all([
      client.listed(),
      session.fork(),
      session.ask('session/set_config_option', { configId: 'mode', type: 'id', value: 'edit' }),
    ]);
    const { $defs } = createRequire(import.meta.url)(
      `@agentclientprotocol/sdk/schema/v${version}/schema.unstable.json`,
    );
    const answers = [
      { answered: 'initialize', result: client.agent },
      { answered: 'session/new', result: session.result },
      ...client.log,
    ];
    for (const { answered, result } of answers.filter((message) => message.result)) {
      const [, { properties }] = Object.entries($defs).find(
        ([name, def]) => name.endsWith('Response') && def['x-method'] === answered,
      );
      assert.deepEqual(
        Object.keys(result).filter((key) => !properties[key]),
        [],
        answered,
      );
    }
    assert.equal(shownTexts(client.seen()).at(-1), 'one\ntwo\u2028é😀');
    assert.deepEqual([client.strays, client.stderr], [[], '']);
  });

  test('JSONRPC-001 002 003 004 005 006, BATCH-209, EXT-001 002 203, ERROR-001 204: ids and errors', async (t) => {
    const { client, session } = await open(t);
    client.mark();
    for (const id of ['seven', 0, -7, 2 ** 53 - 1])
      client.write(`${JSON.stringify({ jsonrpc: '2.0', id, method: 'session/list' })}\n`);
    for (const method of ['nothing', '_nothing', '$/nothing', 'session/cancel', 'session/list'])
      client.notify(method, {});
    client.notify('$/cancel_request', { requestId: 999 });
    client.write('[{"jsonrpc":"2.0","id":50,"method":"session/list"}]\nnot json\n');
    await refused(client.request('no\nsuch', {}), NO_METHOD);
    const answers = client.strays.map((line) => JSON.parse(line)).map(({ id, error }) => [id, error?.code]);
    assert.deepEqual(answers, [
      ['seven', undefined],
      [0, undefined],
      [-7, undefined],
      [2 ** 53 - 1, undefined],
      [null, INVALID],
      [null, -32700],
    ]);
    await refused(client.request('_other/method', {}), NO_METHOD);
    assert.equal(await session.turn('hello'), 'end_turn');
  });

  test('JSONRPC-007: a prompt that $/cancel_request names gets one answer', async (t) => {
    const { box, client, session } = await open(t);
    box.say(hanging('wait'));
    const first = session.turn('first');
    const firstId = client.lastId;
    await client.shows('wait');
    const held = session.submit('second');
    client.notify('$/cancel_request', { requestId: client.lastId });
    if (version === 1) assert.equal((await held).stopReason, 'cancelled');
    else await refused(held, CANCELLED);
    if (version === 1) client.notify('$/cancel_request', { requestId: firstId });
    else session.cancel();
    assert.equal(await first, 'cancelled');
    assert.deepEqual([await session.texts(), client.strays], [['first', 'wait'], []]);
  });

  test('INIT-001 003 004 210, ERROR-005, EXT-204, META-001: silent and idle until initialized', async (t) => {
    const client = wired((await sandbox(t)).spawn({ version }), version);
    await refused(client.newSession(), INVALID);
    assert.equal(client.log.length, 1);
    const hello = { info: { name: 'test', version: '1' }, unknown: [1], _meta: { 'com.example/a': 1 } };
    assert.equal((await client.request('initialize', { ...hello, protocolVersion: 65535 })).protocolVersion, 2);
    const result = await client.request('initialize', { ...hello, protocolVersion: version });
    assert.equal(result.protocolVersion, version);
    const info = version === 1 ? result.agentInfo : result.info;
    assert.deepEqual([info.name, /^\d+\.\d+/.test(info.version)], ['stet', true]);
    assert.deepEqual((result.agentCapabilities ?? result.capabilities)._meta, { stet: { version: 1 } });
    await client.newSession({ _meta: { traceparent: '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01' } });
  });

  test('ERROR-003 004 006 008: unknown sessions and methods that were not offered', async (t) => {
    const { client, session } = await open(t);
    const missing = client.on('never-issued');
    const attempts = [
      missing.submit('hi'),
      missing.resume(),
      missing.replay(),
      missing.fork(),
      missing.ask('session/set_title', { title: 'a' }),
      missing.ask('session/set_config_option', { configId: 'mode', type: 'id', value: 'ask' }),
    ];
    for (const error of await Promise.all(attempts.map((attempt) => refused(attempt, GONE))))
      assert.equal(error.data.sessionId, 'never-issued');
    const otherVersion = version === 1 ? ['auth/login'] : ['session/load', 'session/set_mode', 'authenticate'];
    for (const method of [
      'session/options',
      'session/status',
      'auth/status',
      'providers/list',
      'tool_call/cancel',
      ...otherVersion,
    ]) {
      await refused(session.ask(method), NO_METHOD);
    }
    await session.ask('session/close');
    await refused(session.submit('hi'), GONE);
  });

  test('AUTH-001 002 003 004 006 206 208 210 211: methods, login and logout', async (t) => {
    const { box, client } = await open(t);
    const [key, login, logout] =
      version === 1 ? ['id', 'authenticate', 'logout'] : ['methodId', 'auth/login', 'auth/logout'];
    assert.deepEqual(
      client.agent.authMethods.map(({ type }) => type),
      [version === 1 ? undefined : 'agent'],
    );
    const { authMethods } = (await box.connect({ capabilities: { auth: { terminal: version === 1 || {} } } })).agent;
    assert.deepEqual(
      authMethods.map((method) => method[key]),
      ['configured', 'setup'],
    );
    assert.deepEqual([authMethods[1].type, authMethods[1].args], ['terminal', ['setup']]);
    await refused(client.request(login, { methodId: 'other' }), BAD);
    for (const method of [logout, logout, login])
      assert.deepEqual(await client.request(method, { methodId: 'configured' }), {});
    await client.newSession();
  });

  test('SHUTDOWN-001, STDERR-001: it exits quietly when its input ends', async (t) => {
    const { client } = await open(t);
    client.child.stdin.end();
    assert.deepEqual([await client.exited, client.stderr], [{ code: 0, signal: null }, '']);
  });
}

function sessions(version) {
  const open = (t, options) => opened(t, { version, ...options });

  test('SESSION-001 002 203 204 206 207 209, ERROR-002, ADDDIRS-001 202 203: new sessions, folders', async (t) => {
    const { box, client, session } = await open(t);
    assert.equal(client.trace()[0], 'answer session/new');
    const other = await client.open({ mcpServers: undefined, additionalDirectories: [box.home] });
    assert.ok(other.sessionId && other.sessionId !== session.sessionId);
    await other.turn('hi');
    const directories = async () => (await client.request('session/list', {})).sessions[0].additionalDirectories;
    assert.deepEqual(await directories(), [box.home]);
    await other.resume({ additionalDirectories: [box.root] });
    assert.deepEqual(await directories(), [box.root]);
    await other.resume();
    assert.equal(await directories(), undefined);
    for (const params of [
      { cwd: 'relative' },
      { cwd: undefined },
      { additionalDirectories: ['relative'] },
      { additionalDirectories: '/' },
    ]) {
      await refused(client.newSession(params), BAD);
      await refused(other.resume(params), BAD);
    }
  });

  test('SESSION-003 004 006, MCP-201 203 204: a stdio server starts, with a private environment', async (t) => {
    const server = {
      ...nodeServer('one', 'legacy-stdio.mjs'),
      ...(version === 2 && { type: 'stdio' }),
      env: [{ name: 'TOKEN', value: 'a-private-value' }],
    };
    const { box, client, session } = await open(t, { env: { STET_LOG: 'debug' }, params: { mcpServers: [server] } });
    await session.turn('hi');
    assert.match(box.read('received.jsonl'), /"initialize"/);
    await refused(client.newSession({ mcpServers: [server, server] }), BAD);
    await refused(
      client.newSession({ mcpServers: [{ type: 'sse', name: 'old', url: box.model.url, headers: [] }] }),
      BAD,
    );
    assert.doesNotMatch(JSON.stringify(client.log) + client.stderr, /a-private-value/);
  });

  test('SYSPROMPT-001 002 003 202: a system prompt is appended, or overrides', async (t) => {
    const { box, client } = await open(t);
    for (const mode of ['append', 'override'])
      await (await client.open({ systemPrompt: { mode, content: [text('Speak Latin.')] } })).turn('hi');
    const [appended, overridden] = box.model.requests.map(({ system }) => system);
    for (const system of [appended, overridden]) assert.match(system, /Speak Latin\./);
    assert.ok(overridden.length < appended.length);
    await refused(client.newSession({ systemPrompt: { mode: 'prepend', content: [text('a')] } }), BAD);
    await refused(
      client.newSession({
        systemPrompt: { mode: 'append', content: [{ type: 'image', data: PIXEL, mimeType: 'image/png' }] },
      }),
      BAD,
    );
  });

  test('RESUME-001 002 210 214 216: a resume brings options and a title, and no history', async (t) => {
    const { box, session } = await open(t);
    await session.turn('Name this session');
    await session.ask('session/set_config_option', { configId: 'mode', type: 'id', value: 'plan' });
    const later = await box.connect();
    for (let round = 0; round < 2; round++)
      assert.equal((await later.on(session.sessionId).resume()).configOptions[0].currentValue, 'plan');
    await later.sync();
    assert.deepEqual(shownMessages(later.seen()), []);
    assert.equal(later.seen('session_info_update')[0].title, 'Name this session');
    assert.equal(await later.on(session.sessionId).turn('more'), 'end_turn');
  });

  test('LIST-001 002 003 004 203 204 205 207: listing and its filters', async (t) => {
    const { box, client, session } = await open(t, { env: { STET_MODE: 'auto' } });
    box.say(calling('delegate', { task: 'look' }));
    await session.turn('hi');
    assert.equal(box.sql('SELECT count(*) FROM sessions'), '2');
    assert.deepEqual(await client.listed(), [session.sessionId]);
    assert.deepEqual(
      (await client.request('session/list', { cwd: box.cwd })).sessions.map(({ cwd }) => cwd),
      [box.cwd],
    );
    for (const cwd of [box.root, `${box.cwd}/below`]) assert.deepEqual(await client.listed({ cwd }), []);
    for (const params of [{ cursor: 'bogus' }, { cursor: '' }, { cursor: 5 }, { cwd: 'project' }])
      await refused(client.listed(params), BAD);
  });

  for (const [ids, method] of [
    ['CLOSE-001 002 003 203 204 205 206, CANCEL-208', 'close'],
    ['DELETE-001 002 204', 'delete'],
    ['ARCHIVE-201', 'archive'],
  ]) {
    test(`${ids}: session/${method} ends the work before it answers, and nothing follows`, async (t) => {
      const { box, client, session } = await open(t);
      client.handlers['session/request_permission'] = never;
      box.say(calling('shell', { command: 'true' }));
      const turn = session.turn('go');
      await client.until(() => client.calls.length);
      const racing = session.submit('more').then(
        ({ stopReason }) => stopReason,
        ({ code }) => code,
      );
      await session.ask(`session/${method}`);
      assert.deepEqual([await turn, await racing], ['cancelled', version === 1 ? 'cancelled' : CANCELLED]);
      await client.sync();
      assertOrder(
        client.trace(),
        '$/cancel_request',
        'tool_call_update',
        version === 1 ? 'answer session/prompt' : 'idle',
        `answer session/${method}`,
      );
      assert.equal(client.trace().at(-2), `answer session/${method}`);
      assert.deepEqual(await session.ask(`session/${method}`), {});
      if (method !== 'archive') assert.deepEqual(await client.on('never-issued').ask(`session/${method}`), {});
    });
  }

  test('ARCHIVE-001 002 003 004 005 006, DELETE-003 205: archived and deleted sessions in the list', async (t) => {
    const { client, session } = await open(t);
    await session.turn('hi');
    const flags = () =>
      Promise.all(
        [undefined, 'include', 'only'].map(async (archived) =>
          (await client.request('session/list', { archived })).sessions.map((listed) => listed.archived),
        ),
      );
    await session.ask('session/archive');
    assert.deepEqual(await flags(), [[], [true], [true]]);
    for (let round = 0; round < 2; round++) await session.ask('session/unarchive');
    assert.deepEqual(await flags(), [[false], [false], []]);
    await refused(client.listed({ archived: 'some' }), BAD);
    await session.ask('session/delete');
    assert.deepEqual(await flags(), [[], [], []]);
    await Promise.all(
      [session.resume(), session.ask('session/archive'), session.ask('session/unarchive')].map((attempt) =>
        refused(attempt, GONE),
      ),
    );
  });

  test('FORK-201 202 204 205, CURSOR-003: a fork of a closed session goes its own way', async (t) => {
    const { client, session } = await open(t);
    await session.turn('one');
    await session.turn('two');
    await session.ask('session/close');
    const beforeMessageId = (await client.messages(session.sessionId)).find(
      ({ content }) => content[0].text === 'two',
    ).id;
    const result = await session.fork({ _meta: { stet: { beforeMessageId } } });
    assert.ok(result.configOptions.length);
    const fork = client.on(result.sessionId);
    await fork.turn('three');
    assert.deepEqual(
      [await session.texts(), await fork.texts()],
      [
        ['one', 'ok', 'two', 'ok'],
        ['one', 'ok', 'three', 'ok'],
      ],
    );
    await refused(session.fork({ cursorId: 'unknown' }), BAD);
  });

  test('CONFIG-001 002 003 201 203 206 207 208 209 210 211 212, ERROR-007: options', async (t) => {
    const { client, session } = await open(t);
    const set = (configId, value) =>
      session.ask('session/set_config_option', { configId, value, ...(version === 2 && { type: 'id' }) });
    for (const { type, currentValue, options } of session.result.configOptions) {
      const values = options.map(({ value }) => value);
      assert.ok(type === 'select' && values.includes(currentValue) && new Set(values).size === values.length);
    }
    for (const [id, value] of [
      ['other', 'ask'],
      ['mode', 'other'],
      ['mode', true],
      ['model', 'other'],
      ['effort', 'other'],
    ])
      await refused(set(id, value), BAD);
    assert.deepEqual((await set('mode', 'ask')).configOptions, session.result.configOptions);
    client.mark();
    const { configOptions } = await set('mode', 'edit');
    assert.deepEqual([configOptions.length, configOptions[0].currentValue], [3, 'edit']);
    assert.deepEqual(client.seen('config_option_update')[0].configOptions, configOptions);
    assertOrder(client.trace(), 'config_option_update', 'answer session/set_config_option');
  });

  test('a title that the user sets is announced, and stays', async (t) => {
    const { client, session } = await open(t);
    assert.deepEqual(await session.ask('session/set_title', { title: ' Mine\n' }), { title: 'Mine' });
    await session.turn('hi');
    assert.deepEqual(
      client.seen('session_info_update').map(({ title }) => title),
      ['Mine'],
    );
    await refused(session.ask('session/set_title', { title: ' ' }), BAD);
  });
}

function turns(version) {
  const open = (t, options) => opened(t, { version, ...options });

  test('PROMPT-001 002 003 211, PROMPTCAP-001 003 201 202, ENUM-204: prompt content and stop reasons', async (t) => {
    const { box, client, session } = await open(t);
    const blocks = [
      text('see'),
      { type: 'resource_link', uri: 'file:///linked.c', name: 'linked.c' },
      { type: 'image', data: PIXEL, mimeType: 'image/png' },
      { type: 'resource', resource: { uri: 'file:///embedded.c', text: 'int embedded;' } },
    ];
    assert.equal(await session.turn(blocks), 'end_turn');
    for (const part of ['linked.c', PIXEL, 'int embedded;']) assert.ok(box.model.requests[0].raw.includes(part), part);
    assert.ok(client.updates.every(({ sessionId }) => sessionId === session.sessionId));
    client.mark();
    for (const block of [
      { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
      { type: 'skill', name: 'a' },
      { type: '_other' },
      { type: 'resource', resource: { uri: 'a:b' } },
    ]) {
      await refused(session.submit([block]), BAD);
    }
    assert.deepEqual(shownMessages(client.seen()), []);
    box.say({ text: 'a', finish: 'length' }, { text: 'b', finish: 'refusal' });
    assert.deepEqual([await session.turn('long'), await session.turn('bad')], ['max_tokens', 'refusal']);
  });

  test('CANCEL-001 002 201 203 205 206 207: a cancel ends the turn as cancelled, and nothing comes late', async (t) => {
    const { box, client, session } = await open(t);
    box.say({ text: Array(5000).fill('more '), chunkDelayMs: 1 });
    const turn = session.turn('go');
    await client.shows('more');
    session.cancel({ _meta: { a: 1 } });
    assert.equal(await turn, 'cancelled');
    await box.model.requests[0].closed;
    session.cancel();
    await client.sync();
    const trace = client.trace();
    assert.ok(
      trace.lastIndexOf('agent_message_chunk') < trace.indexOf(version === 1 ? 'answer session/prompt' : 'idle'),
    );
    assert.deepEqual([(await session.texts())[1], client.strays], [shownTexts(client.seen()).at(-1), []]);
  });

  test('PERM-001 002 201 202 203 204, JSONRPC-202: only an offered approval lets a tool run', async (t) => {
    const { box, client, session } = await open(t);
    const outcomes = [
      { outcome: 'selected', optionId: 'reject_once' },
      { outcome: 'selected', optionId: 'allow_all' },
      { outcome: 'cancelled' },
      { outcome: '_custom', optionId: 'allow_once' },
      undefined,
      { outcome: 'selected', optionId: 'allow_once' },
    ];
    for (const outcome of outcomes) {
      client.handlers['session/request_permission'] = () => ({ outcome });
      box.say(calling('write', { path: 'a.txt', content: 'a' }));
      await session.turn('write');
      assert.equal(existsSync(join(box.cwd, 'a.txt')), outcome === outcomes.at(-1));
    }
    assert.equal(new Set(client.calls.map(({ id }) => id)).size, outcomes.length);
    const { options } = client.calls[0].params;
    assert.equal(new Set(options.map(({ optionId }) => optionId)).size, options.length);
  });

  test('CLIENTCAP-001 002 003 007 008 009 202, PROMPT-004: a bare client is only asked to permit', async (t) => {
    const { box, client, session } = await open(t);
    box.say(
      calling('write', { path: 'a.txt', content: 'a' }),
      calling('read', { path: 'a.txt' }),
      calling('shell', { command: 'true' }),
      calling('delegate', { task: 'x' }),
    );
    await session.turn('go');
    assert.deepEqual([...new Set(client.calls.map(({ method }) => method))], ['session/request_permission']);
    assert.doesNotMatch(client.trace().join(), /subagent|suggestions|cursor|session_message/);
    const paths = client
      .seen()
      .flatMap(({ locations = [], content }) => [...locations, ...[content ?? []].flat()])
      .map(({ path }) => path)
      .filter(Boolean);
    assert.ok(paths.length >= 2 && paths.every(isAbsolute), paths);
  });
}

export function sharedRows(version) {
  for (const rows of [connection, sessions, turns]) rows(version);
}
