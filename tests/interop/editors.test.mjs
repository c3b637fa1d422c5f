// What Zed, JetBrains, Emacs (agent-shell) and Neovim (CodeCompanion) need of an agent.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { sandbox, stetBin } from '../support/harness.mjs';
import {
  GONE,
  assertOrder,
  calling,
  hanging,
  longHistory,
  opened,
  refused,
  shownMessages,
  shownTexts,
  text,
  wired,
} from '../support/wire.mjs';
import { play, wrapping } from '../support/wrapping.mjs';

const fs = { readTextFile: true, writeTextFile: true };
const zed = {
  name: 'zed',
  capabilities: { terminal: true, auth: { terminal: true }, _meta: { terminal_output: true, 'terminal-auth': true } },
};
const emacs = { name: 'agent-shell', capabilities: { fs } };
const neovim = { name: 'CodeCompanion.nvim', capabilities: { fs } };
const callUpdates = (updates) => updates.filter(({ toolCallId }) => toolCallId);
const said = (client) =>
  client
    .seen('agent_message_chunk')
    .map(({ content }) => content.text)
    .join('');

test('Zed: commands come after each answer to new, load and resume, and again a little later', async (t) => {
  const { client, session } = await opened(t, zed);
  for (const [method, open] of [
    ['new', () => {}],
    ['load', session.replay],
    ['resume', session.resume],
  ]) {
    await open();
    await client.until(() => client.seen('available_commands_update').length === 2);
    assertOrder(client.trace(), `answer session/${method}`, 'available_commands_update', 'available_commands_update');
    assert.ok(client.seen('available_commands_update')[1].availableCommands.some(({ name }) => name === 'undo'));
    client.mark();
  }
});

test('Zed: a command draws a live terminal, and a load names no terminal', async (t) => {
  const { box, client, session } = await opened(t, zed);
  box.say(calling('shell', { command: 'echo printed; exit 3' }));
  await session.turn('go');
  const [announced, ...updates] = callUpdates(client.seen());
  const id = announced.toolCallId;
  assert.deepEqual(
    [announced.kind, announced.content, announced._meta],
    ['execute', [{ type: 'terminal', terminalId: id }], { terminal_info: { terminal_id: id, cwd: box.cwd } }],
  );
  assert.deepEqual(updates.map(({ _meta }) => _meta).filter(Boolean), [
    { terminal_output: { terminal_id: id, data: 'printed\n' } },
    { terminal_exit: { terminal_id: id, exit_code: 3 } },
  ]);
  const replayed = callUpdates(await (await box.connect()).on(session.sessionId).replay());
  assert.match(replayed.at(-1).content[0].content.text, /^```\nprinted\n/);
  assert.doesNotMatch(JSON.stringify(replayed), /terminal/);
});

test('Zed: a load while a command runs names no terminal afterwards either', async (t) => {
  const { box, client, session } = await opened(t, zed);
  box.say(calling('shell', { command: 'echo early; until [ -e go ]; do sleep 0.01; done; echo late' }));
  const turn = session.turn('go');
  await client.until(() => client.seen().some(({ _meta }) => _meta?.terminal_output));
  await session.replay();
  box.write('go', '');
  await turn;
  assert.doesNotMatch(JSON.stringify(client.seen()), /terminal/);
  assert.match(callUpdates(client.seen()).at(-1).content[0].content.text, /early\nlate/);
});

test('Zed: a missing key is reported by session/new, and a terminal sets it without a restart', async (t) => {
  const box = await sandbox(t, {
    env: { STET_PROVIDER: undefined, STET_BASE_URL: undefined, STET_MODEL: undefined, STET_API_KEY: undefined },
  });
  const client = await box.start(zed);
  assert.match((await refused(client.newSession(), -32000, 'auth_required')).message, /stet setup/);
  const [first, setup] = client.agent.authMethods;
  assert.deepEqual(setup._meta['terminal-auth'], { label: 'Set up stet', command: stetBin, args: ['setup'] });
  await refused(client.request('authenticate', { methodId: first.id }), -32000);
  const script = box.write('script.json', '{"replies": [{"text": "hi"}]}');
  box.write(join(box.home, '.config/stet/config.json'), JSON.stringify({ provider: 'script', script }));
  assert.equal((await client.prompt((await client.newSession()).sessionId, 'hello')).text, 'hi');
});

test('Zed and Emacs: mentions reach the model in order, however their URIs are written', async (t) => {
  const { box, session } = await opened(t, emacs);
  const embedded = (uri, content) => ({ type: 'resource', resource: { uri, text: content } });
  await session.turn([
    text('first'),
    embedded(`file://${box.cwd}/raw space.c`, 'second'),
    text('third'),
    embedded(`file://${box.cwd}/a%20b.c#L5:15`, 'fourth'),
    embedded('zed:///agent/thread/1?name=%zz', 'fifth'),
    { type: 'resource_link', name: 'sixth', uri: `file://${box.cwd}/sixth.c?symbol=main` },
  ]);
  assert.match(box.model.requests[0].prompt, /first.*second.*third.*fourth.*fifth.*sixth/s);
});

test('Zed: a failure is an error that holds the advice, never a refusal', async (t) => {
  const { box, client, session } = await opened(t, zed);
  box.say({ status: 404, error: 'no such model' });
  const { message, data } = await refused(session.submit('hi'), -32603);
  assert.match(message, /no such model/);
  assert.equal(data, undefined, 'Zed would print it as JSON');
  assert.deepEqual([await session.texts(), client.stderr], [['hi'], '']);
});

test("Zed: under wrap, stet's errors have no data either, and the agent's keep theirs", async (t) => {
  const box = await wrapping(t);
  const { client, sessionId } = await box.open({ ...box.wrap(), name: 'zed' });
  const error = { code: -32603, message: 'Internal error', data: { details: 'out of credit' } };
  assert.deepEqual((await refused(play(client, sessionId, [{ error }]), -32603)).data, error.data);
  assert.equal((await refused(play(client, sessionId, [{ exit: 3 }]), -32603)).data, undefined);
});

test('Zed: a key that is refused during a prompt is explained in text, since Zed drops that error', async (t) => {
  const { box, client, session } = await opened(t, zed);
  box.say({ status: 401, error: 'expired' });
  await refused(session.submit('hi'), -32000);
  assert.match(JSON.stringify(client.updates), /The key was refused.*expired/);
});

test('JetBrains: only stable shapes are offered, and unknown keys are ignored', async (t) => {
  const client = wired((await sandbox(t)).spawn());
  client.write(
    JSON.stringify({ jsonrpc: '2.0', type: 'request', id: 'a', method: 'initialize', params: { protocolVersion: 1 } }) +
      '\n',
  );
  const { authMethods, agentCapabilities } = await client.until(() => client.log[0]?.result);
  assert.deepEqual(authMethods.map(Object.keys), [['id', 'name', 'description']]);
  for (const name of ['list', 'resume', 'close']) assert.deepEqual(agentCapabilities.sessionCapabilities[name], {});
  assert.deepEqual([agentCapabilities.loadSession, agentCapabilities.promptCapabilities.embeddedContext], [true, true]);
});

test('JetBrains: an id with no prompt loads after a kill, with its settings, and an unknown id does not', async (t) => {
  const { box, client, session } = await opened(t);
  await session.ask('session/set_mode', { modeId: 'edit' });
  await session.ask('session/set_model', { modelId: 'other' });
  await client.kill();
  const later = await box.connect();
  for (const result of [(await later.load(session.sessionId)).result, await later.on(session.sessionId).resume()]) {
    assert.equal(result.modes.currentModeId, 'edit');
    assert.deepEqual(
      result.configOptions.map(({ category }) => category),
      ['mode', 'model', 'thought_level'],
    );
    assert.ok(
      result.configOptions.every(({ options }) => options.every(({ value }) => value)),
      'the choices are flat',
    );
  }
  await later.prompt(session.sessionId, 'hi');
  assert.equal(box.model.requests[0].body.model, 'other');
  await refused(later.load('never-issued'), GONE);
  assert.equal(box.sql('SELECT count(*) FROM sessions'), '1');
});

test('Emacs: a call is announced, and ends with a status and all its content, live and in a load', async (t) => {
  const { box, client, session } = await opened(t, emacs);
  box.say({ reasoning: 'hm', text: 'Running.', ...calling('shell', { command: 'echo "\\`\\`\\`"' }) });
  await session.turn('go');
  const live = callUpdates(client.seen());
  assert.deepEqual(
    [live[0].sessionUpdate, live[0].kind, live[0].rawInput.command],
    ['tool_call', 'execute', 'echo "\\`\\`\\`"'],
  );
  assert.deepEqual(live.map(({ status }) => status).filter(Boolean), ['pending', 'in_progress', 'completed']);
  assert.match(live.at(-1).content[0].content.text, /^````\n```\n/);

  const later = await box.connect();
  const replayed = await later.on(session.sessionId).replay();
  assert.deepEqual(callUpdates(replayed), [live[0], live.at(-1)]);
  assertOrder(
    later.trace(),
    'user_message_chunk',
    'agent_thought_chunk',
    'agent_message_chunk',
    'tool_call',
    'tool_call_update',
    'agent_message_chunk',
    'answer session/load',
  );
  await later.prompt(session.sessionId, 'more');
  assert.deepEqual(
    box.model.requests
      .at(-1)
      .messages.map(({ role }) => role)
      .slice(-4),
    ['assistant', 'tool', 'assistant', 'user'],
  );
});

test("Emacs: all content of a turn comes before its answer, a background delegate's too", async (t) => {
  const { box, client, session } = await opened(t, { ...emacs, env: { STET_MODE: 'auto' } });
  const gate = {};
  box.model.reply = ({ prompt, messages }) => {
    if (prompt.includes('the errand')) return new Promise((resolve) => (gate.open = resolve));
    return messages.some(({ role }) => role === 'tool')
      ? 'started'
      : calling('delegate', { task: 'the errand', background: true });
  };
  const turn = session.turn('go');
  await client.until(() => gate.open && said(client));
  box.model.reply = () => 'ok';
  gate.open('late result');
  await turn;
  await client.until(() => box.sql("SELECT count(*) FROM messages WHERE body LIKE '%late result%'") !== '0');
  await client.sync();
  const trace = client.trace();
  assert.doesNotMatch(trace.slice(trace.indexOf('answer session/prompt')).join(), /chunk|tool_call/);
});

test('Emacs and Neovim: a title and usage come in the first turn, and after a load or a resume', async (t) => {
  const { box, client, session } = await opened(t, neovim);
  box.say({ text: 'ok', usage: { input: 1200, output: 34 } });
  await session.turn([text('Rules: be brief.'), text('Fix the parser')]);
  const [loaded, resumed] = [await box.connect(), await box.connect()];
  await loaded.on(session.sessionId).replay();
  await resumed.on(session.sessionId).resume();
  for (const each of [client, loaded, resumed]) {
    await each.sync();
    assert.deepEqual(
      each.seen('session_info_update').map(({ title }) => title),
      ['Fix the parser'],
    );
    assert.deepEqual(
      each.seen('usage_update').map(({ used, size }) => [used, size]),
      [[1234, 1_000_000]],
    );
  }
  assert.equal(box.model.requests.length, 1);
});

test('Emacs and Neovim: the list leaves out empty sessions, and no field is null', async (t) => {
  const { client, session } = await opened(t, neovim);
  await client.open();
  await session.ask('_stet/session/append', { messages: [{ role: 'assistant', content: 'no title' }] });
  assert.deepEqual(await client.listed(), [session.sessionId]);
  await session.turn('hi');
  await session.replay();
  await client.listed();
  assert.doesNotMatch(JSON.stringify(client.log), /:null/);
});

test('Emacs and Neovim: a session loads although its folder, its server and its model are gone', async (t) => {
  const { box, session } = await opened(t);
  await session.turn('hi');
  const later = await box.connect({ env: { STET_PROVIDER: 'anthropic', STET_API_KEY: undefined } });
  const mcpServers = [{ name: 'gone', command: '/no/such/server', args: [], env: [] }];
  const { updates } = await later.load(session.sessionId, { cwd: join(box.root, 'gone'), mcpServers });
  assert.deepEqual(shownTexts(updates.map(({ update }) => update)), ['hi', 'ok']);
});

test('Neovim: a command is found behind rules, a resent one is not rerun, an unknown one is named', async (t) => {
  const { box, client, session } = await opened(t, neovim);
  await session.turn('keep this');
  await session.turn([text('Rules: be brief.'), text('/help')]);
  assert.match(said(client), /\/undo/);
  await session.turn('/nonsense');
  assert.match(said(client), /Unknown command \/nonsense/);
  assert.equal(box.model.requests.length, 1);
  await session.turn([text('/undo'), text('a new question')]);
  assert.deepEqual((await session.texts()).slice(0, 2), ['keep this', 'ok']);
  assert.match(box.model.requests[1].prompt, /a new question/);
});

test('Neovim: a prompt right behind a cancel runs, and the cancelled one is no error', async (t) => {
  const { box, client, session } = await opened(t, neovim);
  box.say(hanging('wait'));
  const first = session.turn('first');
  await client.shows('wait');
  client.child.stdin.cork();
  session.cancel({ reason: 'User cancelled' });
  const second = session.turn('second');
  client.child.stdin.uncork();
  assert.deepEqual(
    [await first, await second, await session.texts()],
    ['cancelled', 'end_turn', ['first', 'wait', 'second', 'ok']],
  );
});

test('Neovim: adjacent messages are set apart by a blank line, which is not stored', async (t) => {
  const { box, client, session } = await opened(t, neovim);
  await (await box.connect()).on(session.sessionId).ask('_stet/session/append', {
    messages: [
      { role: 'assistant', content: 'one' },
      { role: 'assistant', content: 'two' },
    ],
  });
  box.say('three', 'four');
  await session.turn('a');
  assert.equal(said(client), 'one\n\ntwo\n\nthree');
  client.mark();
  await session.turn('b');
  assert.deepEqual([said(client), await session.texts()], ['four', ['one', 'two', 'a', 'three', 'b', 'four']]);
});

test("Neovim: a replay, shown as text only, parts a prompt's blocks and the replies around a call", async (t) => {
  const { box, client, session } = await opened(t, neovim);
  box.say({ text: 'Looking.', ...calling('glob', { pattern: '*' }) }, { reasoning: 'hm', text: 'Done.' });
  await session.turn([text('Rules.'), text('Look.')]);
  assert.equal(said(client), 'Looking.Done.');
  assert.deepEqual(shownTexts(await session.replay()), ['Rules.\n\nLook.', 'Looking.', 'hm', '\n\nDone.']);
});

test('Neovim: an edit asks with its diff first and one option of each kind, and goes to the disk', async (t) => {
  const { box, client, session } = await opened(t, neovim);
  const path = box.write('a.txt', 'old\n');
  box.say(calling('read', { path }), calling('edit', { path, old_text: 'old', new_text: 'new' }));
  await session.turn('go');
  assert.deepEqual(
    [client.calls.map(({ method }) => method), box.read(path)],
    [['session/request_permission'], 'new\n'],
  );
  const { toolCall, options } = client.calls[0].params;
  assert.deepEqual(
    [toolCall.kind, toolCall.content[0], toolCall.locations.map((location) => location.path)],
    ['edit', { type: 'diff', path, oldText: 'old\n', newText: 'new\n' }, [path]],
  );
  assert.deepEqual(
    options.map(({ kind }) => kind),
    ['allow_once', 'allow_always', 'reject_once', 'reject_always'],
  );
});

test('a terminal created after a cancel is released, and one that is never created is no burden', async (t) => {
  const { box, client, session } = await opened(t, { capabilities: { terminal: true }, env: { STET_MODE: 'auto' } });
  const creations = [];
  client.handlers['terminal/create'] = () => new Promise((resolve) => creations.push(resolve));
  for (const count of [1, 2]) {
    box.say(calling('shell', { command: 'true' }));
    const turn = session.turn('go');
    await client.until(() => creations.length === count);
    session.cancel();
    assert.equal(await turn, 'cancelled');
  }
  creations[0]({ terminalId: 'late' });
  const { method, params } = await client.until(() => client.calls[2]);
  assert.deepEqual([method, params], ['terminal/release', { sessionId: session.sessionId, terminalId: 'late' }]);
});

test('a terminal is released under the id by which the editor knows an imported session', async (t) => {
  const { box, client } = await opened(t, { capabilities: { terminal: true }, env: { STET_MODE: 'auto' } });
  const message = { role: 'user', content: 'hello' };
  const record = { type: 'user', sessionId: 'theirs', uuid: 'first', parentUuid: null, message };
  await box.run(['import', box.write('theirs.jsonl', JSON.stringify(record))]);
  Object.assign(client.handlers, {
    'terminal/create': () => ({ terminalId: 'one' }),
    'terminal/wait_for_exit': () => ({ exitCode: 0 }),
    'terminal/output': () => ({ output: '', truncated: false }),
    'terminal/release': () => ({}),
  });
  const session = client.on('theirs');
  await session.resume();
  box.say(calling('shell', { command: 'true' }));
  await session.turn('go');
  const { params } = await client.until(() => client.calls.find(({ method }) => method === 'terminal/release'));
  assert.deepEqual(params, { sessionId: 'theirs', terminalId: 'one' });
});

test('a load in the middle of a reply shows all of that reply, once', async (t) => {
  const { box, client, session } = await opened(t);
  await session.ask('_stet/session/save', { messages: longHistory(40) });
  box.say({ reasoning: 'hm', text: Array.from({ length: 5000 }, (_, i) => `${i} `), chunkDelayMs: 1 });
  const turn = session.turn('count');
  await client.shows('3 ');
  client.mark();
  await session.replay();
  client.log = client.log.slice(client.trace().indexOf('user_message_chunk'));
  session.cancel();
  await turn;
  const shown = shownMessages(client.seen());
  assert.deepEqual([shown.at(-2).text, shown.at(-1).text], ['hm', (await session.texts()).at(-1)]);
});
