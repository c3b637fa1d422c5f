// stet wrap: what passes through, and what is recorded of it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, ofKind, stetBin, textIn, textOf } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';
import { call, callUpdate, chunk, outline, permission, play, text, wrapping } from '../support/wrapping.mjs';

const idsIn = (updates) => [...new Set(updates.map(({ update }) => update.toolCallId ?? (/^agent_/.test(update.sessionUpdate) && update.messageId)).filter(Boolean))];

describe('passing through', { concurrency: 4 }, () => {
  test('the editor sees the agent, with history added and version 1 agreed', async (t) => {
    const box = await wrapping(t);
    const client = box.spawn(box.wrap());
    const greeting = { protocolVersion: 2, clientCapabilities: { terminal: true, _meta: { odd: 1 } } };
    const { protocolVersion, agentInfo, authMethods, agentCapabilities: offered } = await client.request('initialize', greeting);
    assert.deepEqual([protocolVersion, agentInfo.name, authMethods], [1, 'fake', [{ id: 'key', name: 'Key' }]]);
    assert.deepEqual([offered.loadSession, offered.promptCapabilities, offered._meta], [true, { audio: true }, { fake: true, stet: { version: 1 } }]);
    for (const method of ['list', 'resume', 'fork', 'close', 'delete']) assert.deepEqual(offered.sessionCapabilities[method], {});
    assert.deepEqual(box.heard('initialize'), [{ ...greeting, protocolVersion: 1 }]);
    await client.until(() => client.stderr.includes('the agent has started'));
  });

  test('unknown methods, errors and the environment reach the other side', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.handlers['_editor/ask'] = (params) => params;
    const { params, key, sessionId: echoed } = await client.request('_fake/echo', { sessionId, _meta: { a: [1.5, null] } });
    assert.match(params.sessionId, /^inner-/);
    assert.deepEqual([params._meta, key, echoed], [{ a: [1.5, null] }, 'dummy', sessionId]);
    assert.deepEqual((await client.request('_fake/echo', [1, 2])).params, [1, 2]);
    await assert.rejects(client.request('_fake/none', {}), { code: -32601, data: { from: 'fake' } });

    const { result } = await play(client, sessionId, [{ request: '_editor/ask', params: { x: 1 } }, { request: '_editor/none' }, { notify: '_editor/note' }]);
    assert.deepEqual(result._meta.answers, [{ sessionId, x: 1 }, { error: { code: -32601, message: 'Method not found' } }]);
    assert.deepEqual(JSON.parse(client.strays.at(-1)), { jsonrpc: '2.0', method: '_editor/note', params: { sessionId } });
  });

  test('what cannot be understood is passed on, and only the rest is stored', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.onLine = undefined; // these lines break the schema on purpose
    const odd = [{ sessionUpdate: 'hologram', depth: 3 }, { sessionUpdate: 'agent_message_chunk', content: 7 }, { sessionUpdate: 'tool_call' }, { sessionUpdate: 'plan', entries: 'none' }];
    const { updates } = await play(client, sessionId, [
      chunk('one '), ...odd.map((update) => ({ update })), { raw: 'Loading plugins...' }, chunk('two'),
      call('c', { kind: 'teleport', locations: [{ path: '/a' }, { line: 1 }], status: 'completed', content: [{ type: 'scent' }, text('kept')] }),
    ]);
    for (const update of odd) assert.ok(updates.some((seen) => JSON.stringify(seen) === JSON.stringify({ sessionId, update })));
    const messages = await client.messages(sessionId);
    assert.deepEqual(outline(messages), ['user: go', 'assistant: one two', 'tool: kept']);
    assert.deepEqual(messages[1].toolCalls[0].display, { title: 'A call', locations: [{ path: '/a' }] });
    assert.deepEqual(client.strays, []);
    await client.until(() => client.stderr.includes('Loading plugins...'));
  });

  test('a prompt keeps a block that stet does not know, and a call\'s id is the agent\'s again on its way back', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open({ ...box.wrap(), capabilities: { session: { cursors: {}, notices: {} } } });
    assert.deepEqual(box.heard('initialize')[0].clientCapabilities, { session: { notices: {} } });
    const prompt = [{ type: 'skill', name: 'review' }, { type: 'text', text: 'this' }];
    await client.prompt(sessionId, prompt);
    await assert.rejects(client.prompt(sessionId, [{ type: 'text' }]), { code: -32602 });
    assert.deepEqual(box.heard('session/prompt').map((params) => params.prompt), [prompt]);
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: this', 'assistant: re: this']);

    const [{ toolCallId }] = ofKind((await play(client, sessionId, [call('its-own')])).updates, 'tool_call');
    assert.equal((await client.request('_fake/echo', { sessionId, toolCallId })).params.toolCallId, 'its-own');
  });

  test('a subagent is not mistaken for a session that is being opened', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.onLine = undefined;
    client.handlers['_editor/ask'] = (params) => params;
    const opened = client.newSession({ _meta: { isSlow: true } });
    const child = { sessionId: 'child' };
    const { result } = await play(client, sessionId, [{ update: { sessionUpdate: 'subagent_update', ...child } }, { notify: '_editor/note', params: child }, { request: '_editor/ask', params: child }]);
    assert.deepEqual([result._meta.answers, client.strays.map((line) => JSON.parse(line).params)], [[child], [child]]);
    box.go();
    await opened;
  });

  test('a line that only looks like the chunk before it is not spliced', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const line = (middle) => ({ raw: `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"SESSION","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":${middle}}}}}` });
    const { updates } = await play(client, sessionId, ['"a"', '"b\\n\\ud83d"', '"c","_meta":{"k":"v"},"z":"z"', '"d"', '"e"e"', '"f"', '"g\\"', '"\\u0000"'].map(line));
    assert.equal(textOf(updates), 'ab\n\ufffdcdf\0');
    assert.deepEqual(ofKind(updates, 'agent_message_chunk').map(({ content }) => content._meta?.k).filter(Boolean), ['v']);
    assert.equal(textIn((await client.messages(sessionId))[1]), textOf(updates));
  });

  test('a cancel reaches the turn, the prompts behind it, and any request', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const running = play(client, sessionId, [chunk('half'), { wait: 'cancel' }]);
    const queued = client.prompt(sessionId, 'queued');
    await client.until(() => textOf(client.updates));
    client.notify('session/cancel', { sessionId });
    assert.deepEqual([(await running).result.stopReason, (await queued).stopReason], ['cancelled', 'cancelled']);
    await Promise.all([client.prompt(sessionId, 'a'), client.prompt(sessionId, 'b')]);
    assert.deepEqual(box.prompts(), [['go'], ['a'], ['b']]);
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: go', 'assistant: half', 'user: a', 'assistant: re: a', 'user: b', 'assistant: re: b']);

    const hanging = client.request('_fake/hang', {});
    client.notify('$/cancel_request', { requestId: client.lastId });
    await assert.rejects(hanging, { code: -32800 });
  });

  test('updates from before the answer to session/new follow it, and make no history', async (t) => {
    const box = await wrapping(t);
    const client = await box.start(box.wrap({ early: [chunk('Welcome!').update], commands: ['own'] }));
    const lines = [];
    client.onLine = (line, answered) => lines.push(answered ?? JSON.parse(line).params.sessionId);
    const { sessionId } = await client.newSession();
    await client.until(() => textOf(client.updates) === 'Welcome!');
    assert.deepEqual([...new Set(lines)], ['session/new', sessionId]);
    assert.deepEqual((await client.request('session/list', {})).sessions, []);
  });

  test('an editor that does not read holds the agent back, and then gets everything', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.onLine = undefined;
    client.child.stdout.pause();
    const turn = play(client, sessionId, [{ stream: 20_000 }]);
    await client.until(() => box.sql('SELECT count(*) FROM drafts') !== '0');
    await sleep(500);
    assert.ok(!box.hasStreamed());
    client.child.stdout.resume();
    const all = Array.from({ length: 20_000 }, (_, i) => `${i} `).join('');
    assert.equal(textOf((await turn).updates), all);
    assert.equal(textIn((await client.messages(sessionId))[1]), all);
  });

  test('an agent that does not read holds the editor back, and then gets everything', async (t) => {
    const box = await wrapping(t);
    const client = await box.start(box.wrap());
    const { pid } = await client.request('_fake/echo', {});
    process.kill(pid, 'SIGSTOP');
    for (let i = 0; i < 40; i++) client.notify('_fake/note', { i, padding: 'x'.repeat(100_000) });
    await sleep(300);
    const unsent = client.child.stdin.writableLength;
    process.kill(pid, 'SIGCONT');
    await client.request('_fake/echo', {});
    assert.ok(unsent > 2_000_000);
    assert.deepEqual(box.heard('_fake/note').map(({ i }) => i), [...Array(40).keys()]);
  });

  test('on a terminal the command runs by itself, so that an editor can sign in with it', async (t) => {
    const box = await wrapping(t);
    const { stdout, error } = spawnSync('script', ['-qec', `'${stetBin}' wrap -- echo signed in`, '/dev/null'], { env: box.environment(), encoding: 'utf8' });
    if (error) return t.skip('script(1) is not installed');
    assert.match(stdout, /^signed in\r?$/m);
    assert.equal((await box.run(['wrap'])).code, 2);
  });
});

describe('recording', { concurrency: 4 }, () => {
  const diff = { type: 'diff', path: '/p/a.c', oldText: 'a', newText: 'b' };
  const entries = [{ content: 'Fix it', priority: 'high', status: 'pending' }];
  const work = [
    chunk('Hm.', { sessionUpdate: 'agent_thought_chunk', messageId: 't1' }), chunk('Let me ', { messageId: 'm1' }), chunk('look.', { messageId: 'm1' }),
    call('read', { kind: 'read' }), permission({ toolCallId: 'edit', title: 'Edit a.c', kind: 'edit', content: [diff] }),
    callUpdate('read', { title: 'Read a.c', rawInput: { path: 'a.c' } }), callUpdate('read', { status: 'completed', content: [text('int a;')], rawOutput: { bytes: 6 } }),
    callUpdate('edit', { status: 'failed' }), { update: { sessionUpdate: 'plan', entries } }, chunk('Done.', { messageId: 'm2' }), chunk('Really.', { messageId: 'm3' }),
  ];

  for (const ending of ['its answer', 'kill -9']) {
    test(`a turn that ends in ${ending} replays as it was shown, with the same ids`, async (t) => {
      const box = await wrapping(t);
      const { client, sessionId } = await box.open(box.wrap());
      const turn = play(client, sessionId, ending === 'kill -9' ? [...work, { wait: 'cancel' }] : work).catch(() => {});
      await (ending === 'kill -9' ? client.until(() => textOf(client.updates).endsWith('Really.')) : turn);
      await client.kill();

      const { updates, client: again } = await box.reopen(sessionId, box.wrap());
      assert.deepEqual(idsIn(updates), idsIn(client.updates));
      assert.deepEqual([textOf(updates), textOf(updates, 'agent_thought_chunk')], ['Let me look.Done.Really.', 'Hm.']);
      const [read, edit] = ofKind(updates, 'tool_call_update');
      assert.deepEqual([read.title, read.status, read.content, read.rawOutput], ['Read a.c', 'completed', [text('int a;')], { bytes: 6 }]);
      assert.deepEqual([edit.toolCallId, edit.status, edit.content], [client.calls[0].params.toolCall.toolCallId, 'failed', [diff]]);
      assert.deepEqual(ofKind(updates, 'tool_call')[0].rawInput, { path: 'a.c' });
      assert.deepEqual(ofKind(updates, 'plan').at(-1).entries, entries);
      const messages = await again.messages(sessionId);
      assert.deepEqual(outline(messages), ['user: go', 'assistant: Let me look.', 'tool: int a;', 'tool: ', 'assistant: ', 'assistant: Done.', 'assistant: Really.']);
      assert.equal(messages.at(-1).stopReason, ending === 'kill -9' ? 'interrupted' : 'end_turn');
    });
  }

  test('the title, the usage and the name of the agent are kept, but a title of the user\'s wins', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap({ resume: true }));
    const title = (words) => ({ update: { sessionUpdate: 'session_info_update', title: words } });
    const usage = (amount) => ({ update: { sessionUpdate: 'usage_update', used: 5, size: 9, cost: { amount, currency: 'USD' } } });
    const result = { stopReason: 'end_turn', usage: { inputTokens: 3, outputTokens: 2, totalTokens: 5 } };
    await play(client, sessionId, [chunk('a'), title('Its title'), usage(0.5), { result }]);
    assert.equal(box.sql('SELECT title FROM sessions'), 'Its title');
    await client.prompt(sessionId, '/title Mine');
    const { updates } = await play(client, sessionId, [chunk('b'), title('Another'), usage(0.75), { result }]);
    assert.deepEqual(ofKind(updates, 'session_info_update').filter((update) => update.title), []);
    assert.equal(box.sql('SELECT title, agent, input_tokens, output_tokens, cost FROM sessions'), 'Mine|fake|6|4|0.75');
    const { client: again } = await box.reopen(sessionId, box.wrap({ resume: true }));
    assert.deepEqual(await again.until(() => ofKind(again.updates, 'usage_update')[0]), usage(0.75).update);
  });

  test('terminal output is kept as text, whether the agent reads it, ignores it or draws it', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const outputs = { read: ['one\n', 'one\ntwo\n'], unread: ['unseen\n'] };
    client.handlers['terminal/release'] = () => ({});
    client.handlers['terminal/output'] = ({ terminalId }) => ({ output: outputs[terminalId].shift(), truncated: false, exitStatus: outputs[terminalId].length ? undefined : { exitCode: 0 } });
    const shown = (terminalId) => call(terminalId, { kind: 'execute', content: [{ type: 'terminal', terminalId }] });
    const ask = (method, terminalId) => ({ request: `terminal/${method}`, params: { terminalId } });
    const drawn = (data) => callUpdate('drawn', { _meta: { terminal_output: { terminal_id: 'drawn', data } } });
    const done = (id) => callUpdate(id, { status: 'completed' });
    const live = await play(client, sessionId, [
      ask('output', 'read'), shown('read'), ask('output', 'read'), ask('release', 'read'), done('read'),
      shown('unread'), done('unread'), ask('release', 'unread'), shown('drawn'), drawn('x'), drawn('y'), done('drawn'),
    ]);
    assert.deepEqual(ofKind(live.updates, 'tool_call')[0].content, [{ type: 'terminal', terminalId: 'read' }]);
    const { updates } = await box.reopen(sessionId, box.wrap());
    assert.deepEqual(ofKind(updates, 'tool_call_update').map(({ content }) => content), ['one\ntwo', 'unseen', 'xy'].map((output) => [text(`\`\`\`\n${output}\n\`\`\``)]));
    assert.doesNotMatch(JSON.stringify(updates), /terminal/);
  });

  test('what comes after the answer is recorded too, and a reused call id is a new call', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await play(client, sessionId, [call('c'), { result: { stopReason: 'end_turn' } }, { wait: 'file' }, callUpdate('c', { status: 'completed', content: [text('late')] }), chunk('Finished.')]);
    box.go();
    await client.until(() => textOf(client.updates));
    await play(client, sessionId, [call('c', { status: 'completed' })], 'next');
    assert.deepEqual(box.prompts(), [['go'], ['next']]);
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: go', 'assistant: ', 'tool: late', 'assistant: Finished.', 'user: next', 'assistant: ', 'tool: ']);
    assert.equal(new Set(ofKind(client.updates, 'tool_call').map(({ toolCallId }) => toolCallId)).size, 2);
  });

  test('what came after the answer does not keep the session busy, and is in a fork', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await client.prompt(sessionId, 'one');
    const sayLate = (words) => client.request('_fake/play', { sessionId, steps: [chunk(words)] });
    await sayLate('late');
    await client.request('_stet/session/append', { sessionId, messages: [{ role: 'user', content: 'added' }] });
    await sayLate('later');
    const fork = await client.request('session/fork', { sessionId, cwd: box.cwd });
    assert.deepEqual(outline(await client.messages(fork.sessionId)).slice(2), ['assistant: late', 'user: added', 'assistant: later']);
  });

  for (const ending of ['a close', 'SIGTERM']) {
    test(`what was shown while the store was busy, and a prompt waited for it, outlasts ${ending}`, async (t) => {
      const box = await wrapping(t);
      const { client, sessionId } = await box.open({ ...box.wrap(), env: { STET_LOG: 'warn' } });
      await client.prompt(sessionId, 'one');
      const unlock = await holders['another SQLite program'](t, box);
      const waiting = client.prompt(sessionId, 'two');
      await client.request('_fake/play', { sessionId, steps: [chunk('meanwhile')] });
      const ended = ending === 'a close' ? client.request('session/close', { sessionId }) : client.child.kill('SIGTERM') && client.exited;
      await client.until(() => client.stderr.includes('Waiting for the store'));
      await unlock();
      await Promise.all([waiting, ended]);
      assert.equal(textOf((await box.reopen(sessionId)).updates), 're: onemeanwhile');
    });
  }

  test('a large call is not drafted again with each update of the call beside it', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const progress = Array.from({ length: 10 }, (_, i) => [callUpdate('small', { content: [text(`${i}`)] }), { request: '_editor/none' }]).flat();
    const turn = play(client, sessionId, [call('large', { rawInput: { text: 'x'.repeat(100_000) } }), call('small'), ...progress, chunk('end'), { wait: 'file' }]);
    await client.until(() => textOf(client.updates));
    assert.ok(Number(box.sql('SELECT sum(length(data)) FROM drafts')) < 200_000);
    box.go();
    await turn;
  });

  test('a turn that could not be saved is recovered, and not shown a second time', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    box.sql("CREATE TRIGGER full BEFORE INSERT ON revisions WHEN new.cause = 'reply' BEGIN SELECT raise(FAIL, 'no room'); END");
    await assert.rejects(play(client, sessionId, [chunk('first'), call('c', { status: 'completed' }), chunk('second')]), { data: { reason: 'storage' } });
    box.sql('DROP TRIGGER full');
    const { updates } = await client.prompt(sessionId, 'again');
    assert.doesNotMatch(JSON.stringify(updates), /first|second|tool_call/);
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: go', 'assistant: first', 'tool: ', 'assistant: second', 'user: again', 'assistant: re: again']);
  });

  test('a load in mid-turn shows the reply so far, and the turn goes on', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const turn = play(client, sessionId, [chunk('first'), { wait: 'file' }, chunk(' second')]);
    await client.until(() => textOf(client.updates));
    const from = client.updates.length;
    await client.load(sessionId);
    box.go();
    await turn;
    assert.equal(textOf(client.updates.slice(from)), 'first second');
  });

  test('a busy store delays the prompt and the answer, and loses neither', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const lockStore = () => holders['another SQLite program'](t, box);
    let unlock = await lockStore();
    let isAnswered = false;
    const turn = play(client, sessionId, [{ wait: 'file' }, chunk('said')]).then(() => (isAnswered = true));
    await client.request('_fake/echo', {});
    assert.deepEqual(box.prompts(), []);
    await unlock();
    await client.until(() => box.prompts().length);
    unlock = await lockStore();
    box.go();
    await client.until(() => textOf(client.updates));
    assert.ok(!isAnswered);
    await unlock();
    await turn;
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: go', 'assistant: said']);
  });

  test('text that cannot be written is not shown, and the turn says so', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    box.sql("CREATE TRIGGER full BEFORE INSERT ON drafts BEGIN SELECT raise(FAIL, 'no room'); END");
    await assert.rejects(play(client, sessionId, [chunk('unwritten'), { wait: 'cancel' }]), { data: { reason: 'storage' } });
    assert.equal(textOf(client.updates), '');
    box.sql('DROP TRIGGER full');
    assert.match((await client.prompt(sessionId, 'again')).text, /re: again$/);
  });
});

describe('the agent as a process', { concurrency: 4 }, () => {
  test('after a crash its words are kept, and the next prompt starts it, set up as before', async (t) => {
    const box = await wrapping(t);
    const client = await box.start(box.wrap({ login: true, resume: true }));
    await assert.rejects(client.newSession(), { code: -32000, message: 'Sign in first.' });
    assert.equal(box.sql('SELECT count(*) FROM sessions'), '0');
    const provider = { providerId: 'main', apiType: 'openai', baseUrl: box.model.url };
    await client.request('providers/set', provider);
    await client.request('authenticate', { methodId: 'key' });
    const { sessionId } = await client.newSession();
    await assert.rejects(play(client, sessionId, [chunk('last words'), { exit: 3 }]), { message: /node exited with status 3/, data: { reason: 'agent' } });
    assert.equal((await client.messages(sessionId))[1].stopReason, 'interrupted');
    assert.match((await client.prompt(sessionId, 'again')).text, /re: again$/);
    assert.match(box.prompts()[1][0], /last words/);
    assert.deepEqual(box.heard('providers/set'), [provider, provider]);
  });

  test('its question is withdrawn when it dies, and its call fails', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const { pid } = await client.request('_fake/echo', {});
    client.handlers['session/request_permission'] = () => new Promise(() => process.kill(pid, 'SIGKILL'));
    await assert.rejects(play(client, sessionId, [permission({ toolCallId: 'c' })]), { message: /signal 9/ });
    assert.deepEqual(JSON.parse(client.strays[0]).params, { requestId: client.calls[0].id });
    assert.deepEqual(ofKind(client.updates, 'tool_call_update'), [{ sessionUpdate: 'tool_call_update', toolCallId: client.calls[0].params.toolCall.toolCallId, status: 'failed' }]);

    delete client.handlers['session/request_permission'];
    await play(client, sessionId, [permission({ toolCallId: 'c' })]);
    assert.notEqual(client.calls[1].params.toolCall.toolCallId, client.calls[0].params.toolCall.toolCallId);
  });

  for (const ending of ['it dies', 'the session is closed']) {
    test(`its commands in the editor end when ${ending}, even one that is still being started`, async (t) => {
      const box = await wrapping(t);
      const { client, sessionId } = await box.open(box.wrap());
      const { pid } = await client.request('_fake/echo', {});
      let start;
      client.handlers['terminal/release'] = () => ({});
      client.handlers['terminal/create'] = ({ command }) => (command === 'slow' ? new Promise((resolve) => (start = resolve)) : { terminalId: command });
      const create = (command) => ({ request: 'terminal/create', params: { command } });
      const turn = play(client, sessionId, [create('done'), { request: 'terminal/release', params: { terminalId: 'done' } }, create('running'), create('slow')]).catch(() => {});
      await client.until(() => start);
      if (ending === 'it dies') process.kill(pid, 'SIGKILL');
      else await client.request('session/close', { sessionId });
      await turn;
      start({ terminalId: 'slow' });
      const released = () => client.calls.filter(({ method }) => method === 'terminal/release').map(({ params }) => params);
      await client.until(() => released().length === 3, 5000);
      assert.deepEqual(released(), ['done', 'running', 'slow'].map((terminalId) => ({ sessionId, terminalId })));
    });
  }

  test('a close withdraws its question, and tells it so', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.handlers['session/request_permission'] = () => new Promise(() => client.request('session/close', { sessionId }));
    await play(client, sessionId, [permission({ toolCallId: 'c' })]);
    await client.request('_fake/echo', {});
    assert.deepEqual(box.heard(), [{ outcome: { outcome: 'cancelled' } }]);
    assert.deepEqual(JSON.parse(client.strays[0]).params, { requestId: client.calls[0].id });
  });

  test('one that cannot start is named, and the history still loads', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await client.prompt(sessionId, 'hello');
    for (const [options, message] of [[{ args: ['wrap', '--', 'no-such-agent'] }, /Cannot start no-such-agent/], [{ args: ['wrap', '--', 'false'] }, /false exited with status 1/], [box.wrap({ version: 2 }), /version 1/]]) {
      const { client: broken, updates } = await box.reopen(sessionId, options);
      assert.equal(textOf(updates), 're: hello');
      await assert.rejects(broken.newSession(), { message });
      await assert.rejects(broken.prompt(sessionId, 'anyone?'), { message, data: { reason: 'agent' } });
      assert.match((await broken.prompt(sessionId, '/search hello')).text, /This session/);
    }
  });

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    test(`it ends when stet gets ${signal}, even if it is stuck`, async (t) => {
      const box = await wrapping(t);
      const { client, sessionId } = await box.open(box.wrap());
      const { pid } = await client.request('_fake/echo', {});
      play(client, sessionId, [chunk('half'), { wait: 'cancel' }]).catch(() => {});
      await client.until(() => textOf(client.updates));
      process.kill(pid, 'SIGSTOP');
      client.child.kill(signal);
      const { client: again, updates } = await client.exited.then(() => box.reopen(sessionId, box.wrap()));
      assert.equal(textOf(updates), 'half');
      await again.until(() => !isAlive(pid));
    });
  }

  test('requests that are piped in are all answered', async (t) => {
    const box = await wrapping(t);
    const requests = [['initialize', { protocolVersion: 1 }], ['session/new', { cwd: box.cwd, mcpServers: [] }], ['_fake/echo', {}]];
    const input = requests.map(([method, params], id) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`).join('');
    const { code, stdout } = await box.run(box.wrap().args, { input });
    assert.deepEqual([code, stdout.trim().split('\n').map((line) => JSON.parse(line)).filter((line) => line.result).map(({ id }) => id).sort()], [0, [0, 1, 2]]);
  });
});
