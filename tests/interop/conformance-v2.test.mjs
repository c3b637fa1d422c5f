// The requirements of ACP's test kit for protocol version 2, by id.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planning, sharedRows } from '../support/conformance.mjs';
import { sandbox } from '../support/harness.mjs';
import {
  BAD,
  CANCELLED,
  INTERNAL,
  INVALID,
  assertOrder,
  calling,
  hanging,
  longHistory,
  never,
  opened,
  refused,
  shownMessages,
  shownTexts,
} from '../support/wire.mjs';

const open = (t, options) => opened(t, { version: 2, ...options });
const states = (client) => client.seen('state_update').map(({ state, stopReason }) => stopReason ?? state);
const lastOfCalls = (updates) => [
  ...new Map(updates.filter((u) => u.sessionUpdate === 'tool_call_update').map((u) => [u.toolCallId, u])).values(),
];

sharedRows(2);

test('INIT-201 202 204 205 206 207 211 212 213 214 215: choosing a version', async (t) => {
  const client = (await sandbox(t)).spawn({ version: 2 });
  const initialize = (protocolVersion, capabilities) =>
    client.request('initialize', { protocolVersion, info: { name: 'a', version: '1' }, capabilities });
  for (const malformed of ['2', 1.5, -1, 65536, null]) await refused(initialize(malformed), BAD);
  assert.deepEqual((await refused(initialize(0), -32022)).data, { requested: 0, supported: [1, 2] });
  await refused(client.newSession(), INVALID);
  assert.equal((await initialize(1)).protocolVersion, 1);
  assert.equal((await initialize(3, { auth: 5, session: [], _meta: 'junk' })).protocolVersion, 2);
  const isMarker = (value) => value?.constructor === Object && Object.values(value).every(isMarker);
  assert.ok(isMarker((await initialize(2)).capabilities.session));
  await client.newSession();
  await refused(initialize(2), INVALID);
});

test('SESSION-208, COMMANDS-201 202, META-202: the answer lists commands and options', async (t) => {
  const { availableCommands, configOptions } = (await open(t, { params: { _meta: 'junk' } })).session.result;
  const names = availableCommands.map(({ name }) => name);
  assert.ok(names.includes('undo') && new Set(names).size === names.length);
  assert.ok(availableCommands.every(({ type, name }) => type === 'command' && !/\s/.test(name)));
  assert.deepEqual(
    configOptions.map(({ configId }) => configId),
    ['mode', 'model', 'effort'],
  );
});

test("PROMPT-201 203, STATE-201 202 203 204, PATCH-201 203: a prompt's answer, echo and states", async (t) => {
  const { box, client, session } = await open(t);
  box.say({ reasoning: 'hm', text: 'hi' }, { status: 401 });
  for (const prompt of ['hello', 'fail', '/help']) await session.turn(prompt);
  assertOrder(
    client.trace(),
    'answer session/prompt',
    'user_message',
    'running',
    'agent_thought_chunk',
    'agent_message_chunk',
    'idle',
  );
  assert.deepEqual(states(client), ['running', 'end_turn', 'running', 'error', 'running', 'end_turn']);
  assert.ok(client.seen('state_update')[3].error.message);
  const shown = shownMessages(client.seen());
  const acknowledged = client.log
    .filter(({ answered }) => answered === 'session/prompt')
    .map(({ result }) => result.messageId);
  assert.deepEqual(
    shown.filter(({ role }) => role === 'user').map(({ id }) => id),
    acknowledged,
  );
  assert.equal(new Set(shown.map(({ id }) => id)).size, shown.length);
});

test('PROMPT-209 215, CANCEL-211 214: a prompt in mid-turn is held, and twins end alike', async (t) => {
  const { box, client, session } = await open(t);
  const gate = {};
  box.say(hanging('wait'), () => new Promise((resolve) => (gate.open = resolve)));
  await session.submit('first');
  client.notify('$/cancel_request', { requestId: client.lastId });
  await client.shows('wait');
  const twins = () => [1, 2].map(() => session.submit('twin', { idempotencyKey: 'k' }));
  const dropped = twins();
  session.cancel();
  await Promise.all(dropped.map((twin) => refused(twin, CANCELLED)));
  await session.submit('second');
  const held = twins();
  await client.until(() => gate.open);
  gate.open('done');
  const [one, other] = await Promise.all(held);
  assert.equal(one.messageId, other.messageId);
  await client.until(() => states(client).length === 6);
  assert.deepEqual(await session.texts(), ['first', 'wait', 'second', 'done', 'twin', 'ok']);
});

test('PROMPT-207 212 213 214 216 217 218 219: an idempotency key inserts once, across a restart too', async (t) => {
  const { box, client, session } = await open(t);
  const key = { idempotencyKey: `secret\0${'😀'.repeat(248)}` };
  for (const idempotencyKey of ['', 'x'.repeat(256), 7, {}])
    await refused(session.submit('no', { idempotencyKey }), BAD);
  await refused(session.submit([{ type: 'text' }], key), BAD);
  box.say(hanging('wait'));
  const first = await session.submit('hello', key);
  await client.shows('wait');
  assert.deepEqual(await session.submit('hello', key), first);
  assert.deepEqual(shownTexts(client.seen()), ['hello', 'wait']);
  await client.kill();

  const later = await box.connect();
  const again = later.on(session.sessionId);
  await again.replay();
  assert.deepEqual(await again.submit('other words', key), first);
  assert.deepEqual([await again.texts(), box.model.requests.length], [['hello', 'wait'], 1]);
  assert.notDeepEqual(await (await later.open()).submit('hello', key), first);
  assert.doesNotMatch(JSON.stringify([client.log, later.log]), /secret/);
});

test('PROMPT-207 219: a prompt that the store refuses is not echoed, and its key is not spent', async (t) => {
  const { box, client, session } = await open(t);
  box.sql("CREATE TRIGGER broken BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'no'); END");
  await refused(session.submit('hello', { idempotencyKey: 'k' }), INTERNAL, 'storage');
  assert.deepEqual([shownMessages(client.seen()), states(client)], [[], []]);
  box.sql('DROP TRIGGER broken');
  assert.equal(await session.turn('hello', { idempotencyKey: 'k' }), 'end_turn');
});

test('STATE-205, PATCH-204 208 209 210 211, CANCEL-209 213: a permission, and its cancel', async (t) => {
  const { box, client, session } = await open(t);
  box.say(calling('write', { path: 'a', content: 'a' }), calling('write', { path: 'b', content: 'b' }));
  const allow = client.handlers['session/request_permission'];
  client.handlers['session/request_permission'] = (params) => (client.calls.length === 1 ? allow(params) : never());
  const turn = session.turn('go');
  await client.until(() => client.calls.length === 2);
  session.cancel();
  await turn;
  assert.deepEqual(states(client), ['running', 'requires_action', 'running', 'requires_action', 'cancelled']);
  const calls = client.seen('tool_call_update');
  assert.deepEqual(
    calls.map(({ status }) => status),
    ['pending', 'in_progress', 'completed', 'pending', 'cancelled'],
  );
  assert.ok(calls[0].title && calls[0].name === 'write');
  assert.equal(client.log.find(({ method }) => method === '$/cancel_request').params.requestId, client.calls[1].id);
  assertOrder(
    client.trace(),
    'requires_action',
    'session/request_permission',
    '$/cancel_request',
    'tool_call_update',
    'idle',
  );
});

test('PATCH-206 207 216: a command runs in a terminal that the agent owns, and replays as text', async (t) => {
  const { box, client, session } = await open(t);
  const command = 'printf é; until [ -e go ]; do sleep 0.01; done; echo 😀; exit 3';
  box.say(calling('shell', { command }));
  const turn = session.turn('go');
  await client.until(() => client.seen('terminal_output_chunk').length);
  box.write('go', '');
  await turn;
  const [start, end] = client.seen('terminal_update');
  assert.deepEqual(
    [start.command, start.cwd, end.terminalId, end.exitStatus],
    [command, box.cwd, start.terminalId, { exitCode: 3 }],
  );
  assert.deepEqual(
    client.seen('terminal_output_chunk').map(({ data }) => Buffer.from(data, 'base64').toString()),
    ['é', '😀\n'],
  );
  assert.ok(client.trace().lastIndexOf('terminal_output_chunk') < client.trace().lastIndexOf('terminal_update'));
  assert.deepEqual(lastOfCalls(client.seen())[0].content, [{ type: 'terminal', terminalId: start.terminalId }]);
  const replayed = JSON.stringify(await session.replay());
  assert.ok(replayed.includes('é😀') && !replayed.includes('terminal'));
});

test('PATCH-205 213 214 215: a diff is a Git patch, and a plan has an id', async (t) => {
  const { box, client, session } = await open(t);
  const before = Array.from({ length: 30 }, (_, i) => `line ${i}`).join('\n');
  const path = box.write('a.txt', before);
  box.say(
    planning,
    calling('read', { path }),
    calling('edit', { path, old_text: 'line 29', new_text: 'end\nof it' }),
    calling('write', { path: 'new.txt', content: 'new\n' }),
  );
  await session.turn('go');
  assert.ok(client.seen('plan_update')[0].plan.planId);
  const [edit, creation] = lastOfCalls(client.seen())
    .slice(2)
    .map(({ content }) => content[0]);
  assert.deepEqual(
    [edit.changes, creation.changes[0].operation],
    [[{ operation: 'modify', path, fileType: 'text' }], 'add'],
  );
  const unended = '\\ No newline at end of file';
  assert.deepEqual(edit.patch.text.split('\n'), [
    `diff --git ${path} ${path}`,
    `--- ${path}`,
    `+++ ${path}`,
    '@@ -27,4 +27,5 @@',
    ' line 26',
    ' line 27',
    ' line 28',
    '-line 29',
    unended,
    '+end',
    '+of it',
    unended,
    '',
  ]);
  assert.match(creation.patch.text, /--- \/dev\/null\n.*\n@@ -0,0 \+1,1 @@\n\+new\n$/);
});

test('RESUME-202 204 205 206 207 208 209 212 218 219 221: replayFrom', async (t) => {
  const { box, client, session } = await open(t);
  box.say({ reasoning: 'hm', text: 'one two', chunks: 3, ...calling('glob', { pattern: '*' }) });
  await session.turn('hello');
  const later = await box.connect();
  const again = later.on(session.sessionId);
  for (const replayFrom of [{ type: 'message' }, {}, 'start']) await refused(again.resume({ replayFrom }), BAD);
  assert.deepEqual(later.seen(), []);
  await again.resume({ replayFrom: null });
  assert.deepEqual(later.seen('replay_complete'), []);
  const replayed = await again.replay();
  assert.deepEqual(shownMessages(replayed), shownMessages(client.seen()));
  assert.deepEqual(lastOfCalls(replayed), lastOfCalls(client.seen()));
  assert.doesNotMatch(JSON.stringify(replayed), /_chunk|"pending"|"running"/);
  assert.deepEqual(later.trace().slice(-3), ['idle', 'replay_complete', 'answer session/resume']);
  assert.equal(later.seen('replay_complete').length, 1);
});

test('RESUME-216 220 222: live updates and requests wait for the end of a replay', async (t) => {
  const { box, client, session } = await open(t);
  await session.ask('_stet/session/save', { messages: longHistory() });
  box.say({
    toolCalls: ['until [ -e go ]; do sleep 0.01; done', 'true'].map((command) => ({
      name: 'shell',
      arguments: { command },
    })),
  });
  const turn = session.turn('go');
  await client.until(() => client.seen('terminal_update').length);
  client.child.stdout.pause();
  const replay = session.replay();
  await client.until(() => client.child.stdout.readableLength);
  box.write('go', '');
  await client.until(() => box.sql("SELECT count(*) FROM messages WHERE role = 'tool'") === '1');
  client.child.stdout.resume();
  await replay;
  assert.equal(await turn, 'end_turn');
  assertOrder(
    client.trace(),
    'replay_complete',
    'answer session/resume',
    'tool_call_update',
    'session/request_permission',
    'idle',
  );
});

for (const [from, to] of [
  [1, 2],
  [2, 1],
]) {
  test(`a session written in version ${from} loads and goes on in version ${to}`, async (t) => {
    const { box, client, session } = await opened(t, { version: from });
    box.say(
      { reasoning: 'hm', ...calling('write', { path: 'a', content: 'a\n' }) },
      calling('shell', { command: 'echo printed' }),
      planning,
      'done',
    );
    await session.turn('hello');
    await client.kill();
    const again = (await box.connect({ version: to })).on(session.sessionId);
    const replayed = await again.replay();
    assert.deepEqual(shownTexts(replayed), ['hello', 'hm', 'done']);
    const [written, ran] = lastOfCalls(replayed).map(({ content }) => content[0]);
    assert.ok(to === 1 ? written.newText === 'a\n' : written.patch.text.endsWith('+a\n'));
    assert.match(ran.content.text, /printed/);
    assert.ok(replayed.some(({ sessionUpdate }) => sessionUpdate === (to === 1 ? 'plan' : 'plan_update')));
    assert.equal(await again.turn('more'), 'end_turn');
    assert.equal(box.model.requests.at(-1).messages.filter(({ role }) => role === 'tool').length, 3);
  });
}
