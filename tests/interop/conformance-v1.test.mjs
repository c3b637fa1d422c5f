// The requirements of ACP's test kit for protocol version 1, by id.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { planning, sharedRows } from '../support/conformance.mjs';
import { BAD, GONE, opened, refused, shownMessages } from '../support/wire.mjs';

sharedRows(1);

test('INIT-002 208: asked for version 1, it answers in version 1', async (t) => {
  const { agent } = (await opened(t)).client;
  const fields = ['_meta', 'agentCapabilities', 'agentInfo', 'authMethods', 'protocolVersion'];
  assert.deepEqual(Object.keys(agent).sort(), fields);
  assert.equal(agent.protocolVersion, 1);
});

test('LOAD-001 002 003: a load replays everything before it answers, under the same ids', async (t) => {
  const { box, client, session } = await opened(t);
  box.say({ reasoning: 'hm', text: 'one two', chunks: 3 });
  await session.turn('hello');
  const later = await box.connect();
  const [prompt, ...reply] = shownMessages(await later.on(session.sessionId).replay());
  assert.deepEqual([prompt.text, reply], ['hello', shownMessages(client.seen())]);
  assert.ok(later.log.find(({ answered }) => answered === 'session/load').result.configOptions);
});

test('MODES-001 002, ERROR-004 007: modes', async (t) => {
  const { client, session } = await opened(t);
  const { currentModeId, availableModes } = session.result.modes;
  const ids = availableModes.map(({ id }) => id);
  assert.deepEqual([currentModeId, ids], ['ask', ['ask', 'edit', 'plan', 'auto', 'sandbox']]);
  assert.deepEqual(await session.ask('session/set_mode', { modeId: 'plan' }), {});
  assert.deepEqual(client.seen('current_mode_update'), [
    { sessionUpdate: 'current_mode_update', currentModeId: 'plan' },
  ]);
  await refused(session.ask('session/set_mode', { modeId: 'other' }), BAD);
  await refused(client.on('never-issued').ask('session/set_mode', { modeId: 'ask' }), GONE);
});

for (const optsIn of [false, true]) {
  const rule = optsIn ? 'follow an opt-in' : 'need an opt-in';
  test(`CLIENTCAP-004 005 006, PLAN-002 004: notices, compaction and plan updates ${rule}`, async (t) => {
    const capabilities = optsIn ? { session: { notices: {}, compaction: {} }, plan: {} } : {};
    const mcpServers = [{ name: 'missing', command: '/no/such/server', args: [], env: [] }];
    const { box, client, session } = await opened(t, { capabilities, params: { mcpServers } });
    box.say(planning);
    for (const prompt of ['plan', 'more', '/compact']) await session.turn(prompt);
    const sent = ['notice', 'compaction_update', 'plan_update', 'plan'].map((kind) => client.seen(kind).length > 0);
    assert.deepEqual(sent, [optsIn, optsIn, optsIn, !optsIn]);
    assert.match(JSON.stringify(client.seen()), /missing/);
  });
}
