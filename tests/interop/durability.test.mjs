// No history is lost, doubled or split: by a bad save, a crash, a full disk or another process.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { utimesSync } from 'node:fs';
import { test } from 'node:test';
import { sandbox } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';
import {
  BAD,
  CANCELLED,
  GONE,
  INTERNAL,
  assertOrder,
  assistant,
  calling,
  hanging,
  never,
  opened,
  refused,
  shownMessages,
  shownTexts,
  user,
} from '../support/wire.mjs';

const replayInNewProcess = async (box, { sessionId }) => (await box.connect()).on(sessionId).replay();
const changes = (client) =>
  client.log.filter(({ method }) => method === '_stet/session/changed').map(({ params }) => params.revision);

test('a save whose last message is bad changes nothing, on disk or in memory, and the next one works', async (t) => {
  const { box, session } = await opened(t);
  const save = (messages, rest) => session.ask('_stet/session/save', { messages, ...rest });
  await session.turn('old question');
  box.sql(
    "CREATE TRIGGER broken BEFORE INSERT ON messages WHEN new.body LIKE '%poison%' " +
      "BEGIN SELECT RAISE(ABORT, 'no'); END",
  );
  const before = box.dump();
  const good = [user('new question'), assistant('new answer')];
  const { data } = await refused(save([...good, assistant('a', { toolCalls: { id: 'not a list' } })]), BAD);
  assert.deepEqual(data, { reason: 'invalid_message', index: 2, field: 'toolCalls' });
  await refused(save([...good, user('poison')]), INTERNAL, 'storage');
  assert.equal((await refused(save(good, { expectedRevision: 1 }), INTERNAL, 'conflict')).data.revision, 2);
  assert.equal(box.dump(), before);
  await session.turn('next');
  assert.match(box.model.requests[1].raw, /old question/);
  assert.doesNotMatch(box.model.requests[1].raw, /new question/);

  const saved = await save(good, { expectedRevision: 4 });
  assert.deepEqual(await save(good), saved);
  await session.turn('last');
  assert.doesNotMatch(box.model.requests[2].raw, /old question/);
  assert.deepEqual(shownTexts(await replayInNewProcess(box, session)), ['new question', 'new answer', 'last', 'ok']);
});

test('the extension methods page, rewind, restore, react and search', async (t) => {
  const { client, session } = await opened(t, { capabilities: { _meta: { stet: {} } } });
  const ask = (method, params) => session.ask(`_stet/${method}`, params);
  const messages = ['a', 'b', 'c', 'needle', 'e'].map((word, i) =>
    (i % 2 ? user : assistant)(word, { externalId: word }),
  );
  const { ids } = await ask('session/append', { messages });
  assert.deepEqual(await ask('session/append', { messages, expectedRevision: 0 }), { ids, revision: 1 });
  const page = (params) =>
    ask('session/messages', { limit: 3, ...params }).then((r) => [
      r.messages.map(({ id }) => ids.indexOf(id)).join(''),
      r.hasMore,
    ]);
  assert.deepEqual(
    await Promise.all([{}, { after: ids[2] }, { before: ids[2] }, { around: ids[2] }, { latest: true }].map(page)),
    [
      ['012', true],
      ['34', false],
      ['01', false],
      ['123', true],
      ['234', true],
    ],
  );
  assert.deepEqual(await ask('message/react', { messageId: ids[0], emoji: '👍' }), {
    reactions: [{ author: 'user', emoji: '👍' }],
  });
  assert.deepEqual(await ask('message/react', { messageId: ids[0], emoji: null }), { reactions: [] });

  const rewound = await ask('session/rewind', { messageId: ids[3], restoreFiles: true });
  assert.deepEqual([rewound.revision, rewound.count, rewound.message.id, changes(client)], [2, 2, ids[3], [2]]);
  assert.deepEqual(
    (await ask('search', { query: 'needle' })).hits.map(({ messageId, live }) => [messageId, live]),
    [[ids[3], false]],
  );
  assert.deepEqual(
    [await page({ limit: 9 }), await page({ limit: 9, view: 'audit' }), await page({ limit: 9, revision: 1 })].map(
      ([shown]) => shown,
    ),
    ['012', '01234', '01234'],
  );
  await refused(ask('session/restore', { revision: 9 }), GONE, 'not_found');
  assert.deepEqual(await ask('session/restore', { revision: 1 }), { revision: 3 });
  const { revisions, hasMore } = await ask('session/revisions', { limit: 2 });
  assert.deepEqual(
    [revisions.map(({ cause, messageCount }) => [cause, messageCount]), hasMore],
    [
      [
        ['restore', 5],
        ['rewind', 3],
      ],
      true,
    ],
  );
});

test('a session that is not open can be compacted, and the client hears nothing of it', async (t) => {
  const { box, session } = await opened(t);
  for (const prompt of ['one', 'two', 'three']) await session.turn(`${prompt} ${'word '.repeat(2000)}`);
  const other = await box.connect();
  const closed = other.on(session.sessionId);
  const gate = {};
  box.say(() => new Promise((resolve) => (gate.open = resolve)));
  const compaction = closed.ask('_stet/session/compact', { focus: 'the parser' });
  await other.until(() => gate.open);
  await closed.ask('session/set_title', { title: 'New' });
  await refused(closed.ask('session/set_mode', { modeId: 'auto' }), GONE);
  gate.open('A summary.');
  assert.equal((await compaction).compacted, true);
  assert.deepEqual(other.seen(), []);
  assert.equal((await other.messages(session.sessionId, { view: 'model' }))[0].role, 'summary');
});

test('loading and resuming, in either version, add no row', async (t) => {
  const { box, client, session } = await opened(t);
  box.say(calling('shell', { command: 'true' }));
  await session.turn('hello');
  await client.close();
  box.sql('UPDATE sessions SET created_at = 1000, updated_at = 1000');
  utimesSync(box.db, 1, 1);
  const before = box.dump();
  for (const version of [1, 2]) {
    const later = await box.connect({ version });
    const again = later.on(session.sessionId);
    const first = await again.replay();
    await again.resume();
    await later.sync();
    assert.deepEqual(await again.replay(), first);
    assert.deepEqual(await later.listed(), [session.sessionId], 'however old it is');
    await later.close();
  }
  assert.equal(box.dump(), before);
});

test('what was shown survives kill -9, once, and the model hears of it', async (t) => {
  const { box, client, session } = await opened(t);
  box.say({ reasoning: 'thinking', text: Array.from({ length: 5000 }, (_, i) => `${i} `), chunkDelayMs: 1 });
  const turn = session.turn('count').catch(() => {});
  await client.shows(' 20 ');
  await client.kill();
  await turn;
  const [thought, reply] = shownMessages(client.seen());
  const later = await box.connect();
  const again = later.on(session.sessionId);
  const [, ...replayed] = shownMessages(await again.replay());
  assert.deepEqual([replayed.length, replayed[0], replayed[1].id], [2, thought, reply.id]);
  assert.ok(replayed[1].text.startsWith(reply.text));
  await again.turn('go on');
  assert.ok(box.model.requests[1].raw.includes(reply.text));
  assert.deepEqual(
    (await later.messages(session.sessionId))
      .filter(({ stopReason }) => stopReason === 'interrupted')
      .map(({ id }) => id),
    [reply.id],
  );
});

test('text from a stream that fails stays in the history', async (t) => {
  const { box, client, session } = await opened(t);
  box.say({ text: 'half an answer', drop: true });
  await refused(session.submit('hello'), INTERNAL, 'provider');
  assertOrder(client.trace(), 'agent_message_chunk', 'answer session/prompt');
  await session.turn('go on');
  assert.match(box.model.requests.at(-1).raw, /half an answer/);
});

test('a call that a crash left open replays as failed, and is not run again', async (t) => {
  const { box, client, session } = await opened(t);
  box.say(calling('shell', { command: 'echo ran >> count; echo started; sleep 30' }));
  session.turn('go').catch(() => {});
  await client.until(() => JSON.stringify(client.seen('tool_call_update')).includes('```\\nstarted'));
  await client.kill();
  const again = (await box.connect()).on(session.sessionId);
  const last = (await again.replay()).findLast(({ toolCallId }) => toolCallId);
  assert.equal(last.status, 'failed');
  assert.match(JSON.stringify(last.content), /interrupted.*started/i);
  await again.turn('go on');
  assert.equal(box.read('count'), 'ran\n');
});

const stalls = {
  'a silent model': [never, (box) => box.model.requests.length],
  'a stream that stalls': [hanging('so far'), (_, client) => client.seen('agent_message_chunk').length],
  'a running tool': [calling('shell', { command: 'sleep 600' }), (_, client) => client.seen('tool_call_update').length],
  'an unanswered permission': [calling('write', { path: 'a', content: 'a' }), (_, client) => client.calls.length],
};
for (const [name, [reply, hasStalled]] of Object.entries(stalls)) {
  test(`a cancel during ${name} is answered once, and the next prompt runs`, async (t) => {
    const { box, client, session } = await opened(t);
    if (name.includes('permission')) client.handlers['session/request_permission'] = never;
    box.say(reply);
    const first = session.turn('first');
    await client.until(() => hasStalled(box, client));
    session.cancel();
    assert.deepEqual(await Promise.all([first, session.turn('second')]), ['cancelled', 'end_turn']);
    const trace = client.trace();
    assert.deepEqual(
      trace.slice(trace.indexOf('answer session/prompt')).filter((kind) => /chunk|tool/.test(kind)),
      ['agent_message_chunk'],
    );
    assert.equal(trace.filter((kind) => kind.startsWith('answer')).length, 3);
    assert.deepEqual(shownTexts(await replayInNewProcess(box, session)), [
      'first',
      ...(reply.hang ? ['so far'] : []),
      'second',
      'ok',
    ]);
  });
}

for (const [name, hold] of Object.entries(holders)) {
  test(`while ${name} holds the store, requests wait, can be cancelled, and are stored once`, async (t) => {
    const { box, client, session } = await opened(t);
    const release = await hold(t, box);
    const abandoned = client.newSession();
    client.notify('$/cancel_request', { requestId: client.lastId });
    await refused(abandoned, CANCELLED);
    const dropped = session.turn('dropped');
    session.cancel();
    assert.equal(await dropped, 'cancelled');
    const [fresh, mode, behind] = [
      client.open(),
      session.ask('session/set_mode', { modeId: 'plan' }),
      session.turn('behind'),
    ];
    assert.deepEqual([await client.listed(), box.model.requests], [[], []]);
    await release();
    await Promise.all([mode, behind]);
    const second = await fresh;
    for (const prompt of ['same', 'same', 'other']) await second.turn(prompt);
    assert.deepEqual(shownTexts(await replayInNewProcess(box, second)), ['same', 'ok', 'same', 'ok', 'other', 'ok']);
    assert.deepEqual([await session.texts(), box.sql('SELECT count(*) FROM sessions')], [['behind', 'ok'], '2']);
  });

  test(`while ${name} holds the store, text is shown anyway, and written when it is free`, async (t) => {
    const { box, client, session } = await opened(t);
    const lock = {};
    box.say(async () => {
      lock.release = await hold(t, box);
      return hanging('shown first');
    });
    session.turn('hello').catch(() => {});
    await client.shows('shown first');
    assert.equal(box.sql('SELECT count(*) FROM drafts'), '0');
    await lock.release();
    await client.until(() => box.sql('SELECT count(*) FROM drafts') !== '0');
    await client.kill();
    assert.deepEqual(shownTexts(await replayInNewProcess(box, session)), ['hello', 'shown first']);
  });
}

test('text of a turn that is cancelled while the store is held is written afterwards', async (t) => {
  const { box, client, session } = await opened(t);
  const lock = {};
  box.say(async () => {
    lock.release = await holders['another stet'](t, box);
    return hanging('shown first');
  });
  const first = session.turn('hello');
  await client.shows('shown first');
  session.cancel();
  assert.equal(await first, 'cancelled');
  const second = session.turn('again');
  await lock.release();
  await second;
  assert.deepEqual(
    [await session.texts(), shownTexts(client.seen())],
    [
      ['hello', 'shown first', 'again', 'ok'],
      ['shown first', 'ok'],
    ],
  );
});

test('a second writer is refused during a turn, and catches up after it or its crash', async (t) => {
  const { box, client, session } = await opened(t);
  const other = await box.connect();
  const twin = other.on(session.sessionId);
  await twin.replay();
  await session.turn('one');
  await twin.turn('two');
  assert.deepEqual(shownTexts(other.seen()), ['one', 'ok', 'ok']);
  assert.match(box.model.requests[1].raw, /one/);

  box.say(hanging('cut short'));
  session.turn('three').catch(() => {});
  await client.shows('cut short');
  for (const attempt of [
    () => twin.submit('no'),
    () => twin.ask('_stet/session/append', { messages: [user('no')] }),
    () => twin.ask('session/delete'),
  ]) {
    assert.equal((await refused(attempt(), INTERNAL, 'session_busy')).data.pid, client.child.pid);
  }
  await twin.fork();
  assert.equal(box.model.requests.length, 3);
  await client.kill();
  other.mark();
  await twin.turn('four');
  assert.deepEqual(shownTexts(other.seen()), ['three', 'cut short', 'ok']);
  assert.deepEqual(shownTexts(await replayInNewProcess(box, session)), [
    'one',
    'ok',
    'two',
    'ok',
    'three',
    'cut short',
    'four',
    'ok',
  ]);
});

test('only a client that knows stet hears that messages were set aside', async (t) => {
  const { box, client, session } = await opened(t, { capabilities: { _meta: { stet: {} } } });
  await session.turn('one');
  const plain = await box.connect({ capabilities: {} });
  const twin = plain.on(session.sessionId);
  await twin.replay();
  const { revision } = await twin.ask('_stet/session/save', { messages: [user('other'), assistant('history')] });
  client.mark();
  await session.turn('two');
  assert.deepEqual(
    [changes(client), changes(plain), shownTexts(client.seen())],
    [[revision], [], ['other', 'history', 'ok']],
  );
  await twin.ask('session/delete');
  await refused(session.submit('three'), GONE);
});

test('a full disk stops the turn and says so, and saving goes on when there is room', async (t) => {
  const { box, client, session } = await opened(t);
  const limit = (bytes) => execFileSync('prlimit', ['--pid', String(client.child.pid), `--fsize=${bytes}:`]);
  const fill = () => limit(4096); // less than a page, since a checkpoint lets the log start over
  await session.turn('before');
  fill();
  assert.match((await refused(session.submit('x'.repeat(100_000)), INTERNAL, 'storage')).message, /full|space/);
  assert.equal(box.model.requests.length, 1);
  limit('unlimited');
  box.say(() => (fill(), 'y'.repeat(100_000)));
  await refused(session.submit('during'), INTERNAL, 'storage');
  assert.deepEqual(shownTexts(client.seen()), ['ok'], 'text that could not be written is not shown');
  limit('unlimited');
  await session.turn('after');
  await client.kill();
  const replayed = shownTexts(await replayInNewProcess(box, session));
  assert.deepEqual(
    replayed.filter((shown) => !/^y+$/.test(shown)),
    ['before', 'ok', 'during', 'after', 'ok'],
  );
  assert.equal((await box.run(['check'])).code, 0);
});

test('eight agents share one fresh store, and all is stored', async (t) => {
  const box = await sandbox(t);
  box.model.reply = ({ messages }) =>
    messages.filter(({ role }) => role === 'tool').length < 4 ? calling('glob', { pattern: '*' }) : 'done';
  const clients = await Promise.all(Array.from({ length: 8 }, () => box.start()));
  const replies = await Promise.all(
    clients.map(async (client) => (await client.prompt((await client.newSession()).sessionId, 'go')).text),
  );
  assert.deepEqual(replies, Array(8).fill('done'));
  assert.equal(box.sql("SELECT count(*) FROM messages WHERE role = 'tool'"), '32');
  assert.equal((await box.run(['check'])).code, 0);
});

test('tools that are aimed at the store leave its locks in place', async (t) => {
  const { box, session } = await opened(t, { env: { STET_MODE: 'auto' } });
  box.say(
    calling('read', { path: box.db }),
    calling('read', { path: `${box.db}-shm` }),
    calling('grep', { pattern: 'a', path: box.home }),
  );
  await session.turn('look');
  assert.equal((await box.run(['run', 'from the shell'])).code, 0);
  box.sql('SELECT count(*) FROM messages'); // a last connection would remove the log here
  await session.turn('later');
  assert.equal(box.sql("SELECT count(*) FROM messages WHERE role = 'user' AND audience IS NULL"), '3');
  assert.equal((await box.run(['check'])).code, 0);
});
