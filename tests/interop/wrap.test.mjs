// stet wrap: what passes through it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofKind, stetBin, textIn, textOf } from '../support/harness.mjs';
import { call, chunk, outline, play, text, wrapping } from '../support/wrapping.mjs';

describe('passing through', { concurrency: 4 }, () => {
  test('the editor sees the agent, with history added and version 1 agreed', async (t) => {
    const box = await wrapping(t);
    const client = box.spawn(box.wrap());
    const greeting = { protocolVersion: 2, clientCapabilities: { terminal: true, _meta: { odd: 1 } } };
    const {
      protocolVersion,
      agentInfo,
      authMethods,
      agentCapabilities: offered,
    } = await client.request('initialize', greeting);
    assert.deepEqual([protocolVersion, agentInfo.name, authMethods], [1, 'fake', [{ id: 'key', name: 'Key' }]]);
    assert.deepEqual(
      [offered.loadSession, offered.promptCapabilities, offered._meta],
      [true, { audio: true }, { fake: true, stet: { version: 1 } }],
    );
    for (const method of ['list', 'resume', 'fork', 'close', 'delete'])
      assert.deepEqual(offered.sessionCapabilities[method], {});
    assert.deepEqual(box.heard('initialize'), [{ ...greeting, protocolVersion: 1 }]);
    await client.until(() => client.stderr.includes('the agent has started'));
  });

  test('unknown methods, errors and the environment reach the other side', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.handlers['_editor/ask'] = (params) => params;
    const {
      params,
      key,
      sessionId: echoed,
    } = await client.request('_fake/echo', { sessionId, _meta: { a: [1.5, null] } });
    assert.match(params.sessionId, /^inner-/);
    assert.deepEqual([params._meta, key, echoed], [{ a: [1.5, null] }, 'dummy', sessionId]);
    assert.deepEqual((await client.request('_fake/echo', [1, 2])).params, [1, 2]);
    await assert.rejects(client.request('_fake/none', {}), { code: -32601, data: { from: 'fake' } });

    const { result } = await play(client, sessionId, [
      { request: '_editor/ask', params: { x: 1 } },
      { request: '_editor/none' },
      { notify: '_editor/note' },
    ]);
    assert.deepEqual(result._meta.answers, [
      { sessionId, x: 1 },
      { error: { code: -32601, message: 'Method not found' } },
    ]);
    assert.deepEqual(JSON.parse(client.strays.at(-1)), {
      jsonrpc: '2.0',
      method: '_editor/note',
      params: { sessionId },
    });
  });

  test('what cannot be understood is passed on, and only the rest is stored', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.onLine = undefined; // these lines break the schema on purpose
    const odd = [
      { sessionUpdate: 'hologram', depth: 3 },
      { sessionUpdate: 'agent_message_chunk', content: 7 },
      { sessionUpdate: 'tool_call' },
      { sessionUpdate: 'plan', entries: 'none' },
    ];
    const { updates } = await play(client, sessionId, [
      chunk('one '),
      ...odd.map((update) => ({ update })),
      { raw: 'Loading plugins...' },
      chunk('two'),
      call('c', {
        kind: 'teleport',
        locations: [{ path: '/a' }, { line: 1 }],
        status: 'completed',
        content: [{ type: 'scent' }, text('kept')],
      }),
    ]);
    for (const update of odd)
      assert.ok(updates.some((seen) => JSON.stringify(seen) === JSON.stringify({ sessionId, update })));
    const messages = await client.messages(sessionId);
    assert.deepEqual(outline(messages), ['user: go', 'assistant: one two', 'tool: kept']);
    assert.deepEqual(messages[1].toolCalls[0].display, { title: 'A call', locations: [{ path: '/a' }] });
    assert.deepEqual(client.strays, []);
    await client.until(() => client.stderr.includes('Loading plugins...'));
  });

  test("a prompt keeps an unknown block, and a call's id is the agent's again on its way back", async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open({
      ...box.wrap(),
      capabilities: { session: { cursors: {}, notices: {} } },
    });
    assert.deepEqual(box.heard('initialize')[0].clientCapabilities, { session: { notices: {} } });
    const prompt = [
      { type: 'skill', name: 'review' },
      { type: 'text', text: 'this' },
    ];
    await client.prompt(sessionId, prompt);
    await assert.rejects(client.prompt(sessionId, [{ type: 'text' }]), { code: -32602 });
    assert.deepEqual(
      box.heard('session/prompt').map((params) => params.prompt),
      [prompt],
    );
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
    const { result } = await play(client, sessionId, [
      { update: { sessionUpdate: 'subagent_update', ...child } },
      { notify: '_editor/note', params: child },
      { request: '_editor/ask', params: child },
    ]);
    assert.deepEqual([result._meta.answers, client.strays.map((line) => JSON.parse(line).params)], [[child], [child]]);
    box.go();
    await opened;
  });

  test('a line that only looks like the chunk before it is not spliced', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const line = (middle) => ({
      raw:
        '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"SESSION",' +
        `"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":${middle}}}}}`,
    });
    const { updates } = await play(
      client,
      sessionId,
      ['"a"', '"b\\n\\ud83d"', '"c","_meta":{"k":"v"},"z":"z"', '"d"', '"e"e"', '"f"', '"g\\"', '"\\u0000"'].map(line),
    );
    assert.equal(textOf(updates), 'ab\n\ufffdcdf\0');
    assert.deepEqual(
      ofKind(updates, 'agent_message_chunk')
        .map(({ content }) => content._meta?.k)
        .filter(Boolean),
      ['v'],
    );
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
    assert.deepEqual(outline(await client.messages(sessionId)), [
      'user: go',
      'assistant: half',
      'user: a',
      'assistant: re: a',
      'user: b',
      'assistant: re: b',
    ]);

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
    assert.deepEqual(
      box.heard('_fake/note').map(({ i }) => i),
      [...Array(40).keys()],
    );
  });

  test('on a terminal the command runs by itself, so that an editor can sign in with it', async (t) => {
    const box = await wrapping(t);
    const { stdout, error } = spawnSync('script', ['-qec', `'${stetBin}' wrap -- echo signed in`, '/dev/null'], {
      env: box.environment(),
      encoding: 'utf8',
    });
    if (error) return t.skip('script(1) is not installed');
    assert.match(stdout, /^signed in\r?$/m);
    assert.equal((await box.run(['wrap'])).code, 2);
  });
});
