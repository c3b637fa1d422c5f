import assert from 'node:assert/strict';
import test from 'node:test';
import { ofKind, sandbox, textOf } from '../support/harness.mjs';

const isSummaryRequest = (request) => request.tools.length === 0;
const filler = (label, bytes) => `${label} ${'lorem ipsum '.repeat(bytes / 12)}`;
const overflow = { status: 400, error: 'This request exceeds the maximum context length' };
const overloaded = { status: 529, error: 'overloaded', headers: { 'x-should-retry': 'false' } };

/** `state.summary` and `state.turn` answer the two kinds of request. */
async function setUp(t, { window = 16_000, turns = 0, capabilities } = {}) {
  const box = await sandbox(t, {
    env: { STET_CONTEXT_WINDOW: String(window), STET_MODE: 'auto', STET_MAX_RETRIES: '0' },
  });
  const state = { summary: () => 'SUMMARY', turn: () => 'ok' };
  box.model.reply = (request) => (isSummaryRequest(request) ? state.summary(request) : state.turn(request));
  const { client, sessionId } = await box.open({ capabilities });
  for (let i = 0; i < turns; i++) await client.prompt(sessionId, filler(`turn${i}`, 600));
  return {
    box,
    state,
    client,
    sessionId,
    summaries: () => box.model.requests.filter(isSummaryRequest),
    lastTurn: () => box.model.requests.findLast((request) => !isSummaryRequest(request)),
    compact: (by = client, params = {}) => by.request('_stet/session/compact', { sessionId, ...params }),
  };
}

test("compacting twice changes the model's context, but not the id, the replay or search", async (t) => {
  const { box, state, client, sessionId, summaries, lastTurn } = await setUp(t);
  for (const prompt of ['say zebrafish', 'two', 'three']) await client.prompt(sessionId, prompt);
  state.summary = () => 'FIRST-SUMMARY';
  assert.match((await client.prompt(sessionId, '/compact the fish')).text, /^Compacted/);
  await client.prompt(sessionId, 'four');
  state.summary = () => 'SECOND-SUMMARY';
  await client.prompt(sessionId, '/compact');
  assert.match(summaries()[0].prompt, /zebrafish[^]*focus on: the fish/);
  assert.match(summaries()[1].prompt, /FIRST-SUMMARY/);
  await client.prompt(sessionId, '/model other');
  await client.kill();

  const again = await box.reopen(sessionId);
  assert.equal(textOf(again.updates, 'user_message_chunk'), 'say zebrafishtwothreefour');
  assert.equal(textOf(again.updates), 'ok'.repeat(4));
  assert.deepEqual(
    (await again.client.request('_stet/search', { query: 'zebrafish' })).hits.map((hit) => hit.live),
    [true],
  );
  await again.client.prompt(sessionId, 'five');
  assert.equal(lastTurn().body.model, 'other');
  assert.match(lastTurn().raw, /SECOND-SUMMARY.*four.*five/);
  assert.doesNotMatch(lastTurn().raw, /zebrafish|FIRST-SUMMARY/);
  await again.client.prompt(sessionId, '/rewind 3');
  await again.client.prompt(sessionId, 'six');
  assert.match(lastTurn().raw, /zebrafish/, 'a rewind past the summary brings the old context back');
});

test('a client that offers compaction updates gets them, live and in replay', async (t) => {
  const capabilities = { session: { compaction: {} } };
  const { box, client, sessionId, compact } = await setUp(t, { turns: 3, capabilities });
  const { messageId, compacted } = await compact();
  assert.ok(compacted);
  const seen = (updates) => ofKind(updates, 'compaction_update').map((u) => [u.compactionId, u.status]);
  assert.deepEqual(seen(client.updates), [
    [messageId, 'in_progress'],
    [messageId, 'completed'],
  ]);
  assert.deepEqual(seen((await box.reopen(sessionId, { capabilities })).updates), [[messageId, 'completed']]);
});

test('a session that is not open can be compacted, silently, and an empty one has nothing to compact', async (t) => {
  const { box, client, sessionId, compact } = await setUp(t, { turns: 3 });
  const other = await box.start();
  assert.equal((await compact(other)).revision, 7);
  assert.deepEqual(other.updates, []);
  await assert.rejects(other.prompt(sessionId, 'hello'), { code: -32002 });
  assert.deepEqual(await compact(client, { sessionId: (await client.newSession()).sessionId }), {
    compacted: false,
    revision: 0,
  });
});

for (const [name, reply] of Object.entries({
  'an empty': { text: ' \n' },
  'a cut': { text: 'half', finish: 'length' },
  'a dropped': { text: 'half', drop: true },
  'a failed': { status: 500 },
})) {
  test(`${name} summary is reported as a failure and changes nothing`, async (t) => {
    const { state, client, sessionId, lastTurn, compact } = await setUp(t, { turns: 3 });
    state.summary = () => reply;
    await assert.rejects(
      compact(),
      (error) => /Compaction failed/.test(error.message) && error.data.reason === 'provider',
    );
    assert.equal((await client.messages(sessionId, { view: 'audit' })).length, 6);
    await client.prompt(sessionId, 'next');
    assert.match(lastTurn().raw, /turn0/);
  });
}

test("a failure near the window's end lets the turn go on, and its cooldown survives a restart", async (t) => {
  const { box, state, client, sessionId, summaries } = await setUp(t, { turns: 2 });
  state.turn = () => ({ text: 'ok', usage: { input: 15_000 } });
  state.summary = () => '';
  await client.prompt(sessionId, 'fills the window');
  assert.match((await client.prompt(sessionId, 'next')).text, /Compaction failed[^]*ok$/);
  await client.kill();
  assert.equal((await (await box.reopen(sessionId)).client.prompt(sessionId, 'again')).text, 'ok');
  assert.equal(summaries().length, 1);
});

test('the third overload in a row commits a fallback summary, counted across processes', async (t) => {
  const { box, state, client, sessionId, lastTurn, compact } = await setUp(t, { turns: 4 });
  state.summary = () => overloaded;
  await assert.rejects(compact());
  await assert.rejects(compact(await box.start()));
  assert.match((await client.prompt(sessionId, '/compact')).text, /fallback summary was made without a model/);
  await client.prompt(sessionId, 'next');
  assert.match(lastTurn().raw, /fallback summary/);
  assert.equal(box.sql('SELECT compaction_failures FROM sessions'), '0');
});

test('a change of model resets the count of overloads', async (t) => {
  const { box, state, client, sessionId, compact } = await setUp(t, { turns: 3 });
  state.summary = () => overloaded;
  await assert.rejects(compact());
  await assert.rejects(compact());
  await client.prompt(sessionId, '/model other');
  await assert.rejects(compact());
  assert.equal(box.sql('SELECT compaction_failures FROM sessions'), '1');
  await assert.rejects(compact());
  for (const model of ['mock', 'other']) await client.prompt(sessionId, `/model ${model}`);
  await assert.rejects(compact());
  assert.equal(box.sql('SELECT compaction_failures FROM sessions'), '1', 'also when the model is changed back');
});

test('a result too large for the provider is summarised in pieces, with the prompt and plan kept', async (t) => {
  const { box, state, client, sessionId, lastTurn } = await setUp(t, { window: 1_000_000 });
  box.write('big.txt', `${filler('line', 100)}\n`.repeat(400));
  const script = [
    {
      toolCalls: [
        {
          name: 'plan',
          arguments: { entries: [{ content: 'count the lines', priority: 'high', status: 'in_progress' }] },
        },
      ],
    },
    { toolCalls: [{ name: 'read', arguments: { path: 'big.txt' } }] },
  ];
  state.turn = (request) => (request.raw.length > 20_000 ? overflow : (script.shift() ?? 'done'));
  state.summary = (request) => (request.raw.length > 8000 ? overflow : 'SUMMARY');
  assert.equal((await client.prompt(sessionId, 'look at big.txt')).text, 'done');
  assert.match(lastTurn().raw, /SUMMARY.*look at big\.txt.*count the lines/);
});

test('a history many windows long is summarised piece by piece, each building on the last', async (t) => {
  const { state, client, sessionId, summaries } = await setUp(t, { window: 8000 });
  const messages = Array.from({ length: 100 }, (_, i) => ({
    role: i % 2 ? 'assistant' : 'user',
    content: filler(`m${i}_`, 1200),
  }));
  await client.request('_stet/session/save', { sessionId, messages });
  state.summary = () => `PIECE${summaries().length}`;
  await client.prompt(sessionId, 'go on');
  const pieces = summaries();
  assert.ok(pieces.length > 3 && pieces.every((piece) => piece.raw.length < 32_000));
  pieces.slice(1).forEach((piece, i) => assert.match(piece.prompt, new RegExp(`PIECE${i + 1}\\b`)));
  const read = [
    ...pieces.map((piece) => piece.prompt),
    JSON.stringify(await client.messages(sessionId, { view: 'model' })),
  ];
  assert.deepEqual(
    read.join().match(/m\d+_/g),
    messages.map((_, i) => `m${i}_`),
    'each message is summarised or kept, once',
  );
});

test('an overflow that compaction cannot cure ends in one clear error', async (t) => {
  const { box, state, client, sessionId } = await setUp(t, { turns: 6 });
  state.turn = () => overflow;
  const before = box.model.requests.length;
  await assert.rejects(client.prompt(sessionId, 'next'), /does not fit the model's window/);
  assert.ok(box.model.requests.length - before <= 12);
  state.turn = () => 'ok';
  assert.equal((await client.prompt(sessionId, 'again')).text, 'ok');
});

test('what is appended or queued during a compaction survives it', async (t) => {
  const { state, client, sessionId, summaries, lastTurn, compact } = await setUp(t, { turns: 3 });
  let release;
  state.summary = () => new Promise((resolve) => (release = resolve));
  const compacting = compact();
  await client.until(() => summaries().length);
  await client.request('_stet/session/append', { sessionId, messages: [{ role: 'user', content: 'appended' }] });
  const queued = client.prompt(sessionId, 'queued');
  release('SUMMARY');
  await Promise.all([compacting, queued]);
  assert.match(lastTurn().raw, /SUMMARY.*appended.*queued/);
});

test('the request after a compaction has the mode, the news that came with the prompt, and steering', async (t) => {
  const { state, client, sessionId, summaries, lastTurn } = await setUp(t, { turns: 1 });
  await client.prompt(sessionId, '/mode plan');
  await client.prompt(sessionId, 'hears of the mode');
  state.turn = () => ({ text: filler('long', 20_000), usage: { input: 15_000 } });
  await client.prompt(sessionId, 'fills the window');
  await client.prompt(sessionId, '/react 👎');
  let release;
  state.summary = () => new Promise((resolve) => (release = resolve));
  state.turn = () => 'ok';
  const turn = client.prompt(sessionId, 'next');
  await client.until(() => summaries().length);
  const steering = client.prompt(sessionId, '/steer left');
  await client.request('session/list', {});
  const requests = [];
  state.turn = (request) => requests.push(request) && 'ok';
  release('SUMMARY');
  await Promise.all([turn, steering]);
  assert.match(requests[0].raw, /SUMMARY.*reacted with 👎.*next.*mode is \\"plan.*left/);
  assert.equal(requests[0], lastTurn());
});

test('a message for the user alone is quoted neither by a summary nor by news of a reaction', async (t) => {
  const { box, client, sessionId, compact } = await setUp(t, { turns: 2 });
  const messages = [
    { role: 'user', content: 'PRIVATE', audience: ['user'] },
    { role: 'assistant', content: filler('long', 40_000) },
  ];
  const { ids } = await client.request('_stet/session/append', { sessionId, messages });
  await client.request('_stet/message/react', { sessionId, messageId: ids[0], emoji: '👍' });
  assert.ok((await compact()).compacted);
  await client.prompt(sessionId, 'next');
  assert.deepEqual(box.model.requests.filter((request) => request.raw.includes('PRIVATE')).length, 0);
});

test('a cancelled compaction changes nothing', async (t) => {
  const { state, client, sessionId, summaries } = await setUp(t, { turns: 3 });
  state.summary = () => ({ text: 'half', hang: true });
  const turn = client.prompt(sessionId, '/compact');
  await client.until(() => summaries().length);
  client.notify('session/cancel', { sessionId });
  assert.equal((await turn).stopReason, 'cancelled');
  assert.equal((await client.messages(sessionId, { view: 'model' })).length, 6);
});

test('500 turns go through a 16,000-token window, and each replays once', async (t) => {
  const { box, state, client, sessionId, summaries } = await setUp(t);
  const count = 500;
  state.turn = (request) =>
    request.raw.length > 64_000 ? overflow : filler(request.prompt.replace('ask', 'say'), 1200);
  for (let i = 0; i < count; i++) assert.equal((await client.prompt(sessionId, `ask_${i}_`)).stopReason, 'end_turn');
  assert.ok(summaries().length >= 10 && summaries().length <= 30, `${summaries().length} summaries`);
  assert.ok(box.model.requests.every((request) => request.raw.length <= 64_000));
  const { updates } = await box.reopen(sessionId);
  const marks = updates.flatMap(({ update }) =>
    update.sessionUpdate.endsWith('message_chunk') ? update.content.text.split(' ')[0] : [],
  );
  assert.deepEqual(marks, Array.from({ length: count }, (_, i) => [`ask_${i}_`, `say_${i}_`]).flat());
});
