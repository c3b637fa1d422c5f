// stet wrap: what is recorded of a turn.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ofKind, textOf } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';
import { call, callUpdate, chunk, outline, permission, play, text, wrapping } from '../support/wrapping.mjs';

const idsIn = (updates) => [
  ...new Set(
    updates
      .map(({ update }) => update.toolCallId ?? (/^agent_/.test(update.sessionUpdate) && update.messageId))
      .filter(Boolean),
  ),
];

describe('recording', { concurrency: 4 }, () => {
  const diff = { type: 'diff', path: '/p/a.c', oldText: 'a', newText: 'b' };
  const entries = [{ content: 'Fix it', priority: 'high', status: 'pending' }];
  const work = [
    chunk('Hm.', { sessionUpdate: 'agent_thought_chunk', messageId: 't1' }),
    chunk('Let me ', { messageId: 'm1' }),
    chunk('look.', { messageId: 'm1' }),
    call('read', { kind: 'read' }),
    permission({ toolCallId: 'edit', title: 'Edit a.c', kind: 'edit', content: [diff] }),
    callUpdate('read', { title: 'Read a.c', rawInput: { path: 'a.c' } }),
    callUpdate('read', { status: 'completed', content: [text('int a;')], rawOutput: { bytes: 6 } }),
    callUpdate('edit', { status: 'failed' }),
    { update: { sessionUpdate: 'plan', entries } },
    chunk('Done.', { messageId: 'm2' }),
    chunk('Really.', { messageId: 'm3' }),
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
      assert.deepEqual(
        [read.title, read.status, read.content, read.rawOutput],
        ['Read a.c', 'completed', [text('int a;')], { bytes: 6 }],
      );
      assert.deepEqual(
        [edit.toolCallId, edit.status, edit.content],
        [client.calls[0].params.toolCall.toolCallId, 'failed', [diff]],
      );
      assert.deepEqual(ofKind(updates, 'tool_call')[0].rawInput, { path: 'a.c' });
      assert.deepEqual(ofKind(updates, 'plan').at(-1).entries, entries);
      const messages = await again.messages(sessionId);
      assert.deepEqual(outline(messages), [
        'user: go',
        'assistant: Let me look.',
        'tool: int a;',
        'tool: ',
        'assistant: ',
        'assistant: Done.',
        'assistant: Really.',
      ]);
      assert.equal(messages.at(-1).stopReason, ending === 'kill -9' ? 'interrupted' : 'end_turn');
    });
  }

  test("the title, the usage and the name of the agent are kept, but a title of the user's wins", async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap({ resume: true }));
    const title = (words) => ({ update: { sessionUpdate: 'session_info_update', title: words } });
    const usage = (amount) => ({
      update: { sessionUpdate: 'usage_update', used: 5, size: 9, cost: { amount, currency: 'USD' } },
    });
    const result = { stopReason: 'end_turn', usage: { inputTokens: 3, outputTokens: 2, totalTokens: 5 } };
    await play(client, sessionId, [chunk('a'), title('Its title'), usage(0.5), { result }]);
    assert.equal(box.sql('SELECT title FROM sessions'), 'Its title');
    await client.prompt(sessionId, '/title Mine');
    const { updates } = await play(client, sessionId, [chunk('b'), title('Another'), usage(0.75), { result }]);
    assert.deepEqual(
      ofKind(updates, 'session_info_update').filter((update) => update.title),
      [],
    );
    assert.equal(box.sql('SELECT title, agent, input_tokens, output_tokens, cost FROM sessions'), 'Mine|fake|6|4|0.75');
    const { client: again } = await box.reopen(sessionId, box.wrap({ resume: true }));
    assert.deepEqual(await again.until(() => ofKind(again.updates, 'usage_update')[0]), usage(0.75).update);
  });

  test('terminal output is kept as text, whether the agent reads it, ignores it or draws it', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const outputs = { read: ['one\n', 'one\ntwo\n'], unread: ['unseen\n'] };
    client.handlers['terminal/release'] = () => ({});
    client.handlers['terminal/output'] = ({ terminalId }) => ({
      output: outputs[terminalId].shift(),
      truncated: false,
      exitStatus: outputs[terminalId].length ? undefined : { exitCode: 0 },
    });
    const shown = (terminalId) => call(terminalId, { kind: 'execute', content: [{ type: 'terminal', terminalId }] });
    const ask = (method, terminalId) => ({ request: `terminal/${method}`, params: { terminalId } });
    const drawn = (data) => callUpdate('drawn', { _meta: { terminal_output: { terminal_id: 'drawn', data } } });
    const done = (id) => callUpdate(id, { status: 'completed' });
    const live = await play(client, sessionId, [
      ask('output', 'read'),
      shown('read'),
      ask('output', 'read'),
      ask('release', 'read'),
      done('read'),
      shown('unread'),
      done('unread'),
      ask('release', 'unread'),
      shown('drawn'),
      drawn('x'),
      drawn('y'),
      done('drawn'),
    ]);
    assert.deepEqual(ofKind(live.updates, 'tool_call')[0].content, [{ type: 'terminal', terminalId: 'read' }]);
    const { updates } = await box.reopen(sessionId, box.wrap());
    assert.deepEqual(
      ofKind(updates, 'tool_call_update').map(({ content }) => content),
      ['one\ntwo', 'unseen', 'xy'].map((output) => [text(`\`\`\`\n${output}\n\`\`\``)]),
    );
    assert.doesNotMatch(JSON.stringify(updates), /terminal/);
  });

  test('what comes after the answer is recorded too, and a reused call id is a new call', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await play(client, sessionId, [
      call('c'),
      { result: { stopReason: 'end_turn' } },
      { wait: 'file' },
      callUpdate('c', { status: 'completed', content: [text('late')] }),
      chunk('Finished.'),
    ]);
    box.go();
    await client.until(() => textOf(client.updates));
    await play(client, sessionId, [call('c', { status: 'completed' })], 'next');
    assert.deepEqual(box.prompts(), [['go'], ['next']]);
    assert.deepEqual(outline(await client.messages(sessionId)), [
      'user: go',
      'assistant: ',
      'tool: late',
      'assistant: Finished.',
      'user: next',
      'assistant: ',
      'tool: ',
    ]);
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
    assert.deepEqual(outline(await client.messages(fork.sessionId)).slice(2), [
      'assistant: late',
      'user: added',
      'assistant: later',
    ]);
  });

  for (const ending of ['a close', 'SIGTERM']) {
    test(`what was shown while the store was busy, and a prompt waited for it, outlasts ${ending}`, async (t) => {
      const box = await wrapping(t);
      const { client, sessionId } = await box.open({ ...box.wrap(), env: { STET_LOG: 'warn' } });
      await client.prompt(sessionId, 'one');
      const unlock = await holders['another SQLite program'](t, box);
      const waiting = client.prompt(sessionId, 'two');
      await client.request('_fake/play', { sessionId, steps: [chunk('meanwhile')] });
      const ended =
        ending === 'a close'
          ? client.request('session/close', { sessionId })
          : client.child.kill('SIGTERM') && client.exited;
      await client.until(() => client.stderr.includes('Waiting for the store'));
      await unlock();
      await Promise.all([waiting, ended]);
      assert.equal(textOf((await box.reopen(sessionId)).updates), 're: onemeanwhile');
    });
  }

  test('a subagent is stored as a delegate, as it goes, and so is one of its own', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const from = (id, { update }) => ({ notify: 'session/update', params: { sessionId: id, update } });
    const announce = (id) => ({ update: { sessionUpdate: 'subagent_update', sessionId: id, title: `The ${id}` } });
    const content = [{ type: 'text', text: 'find it' }];
    const task = { update: { sessionUpdate: 'session_message', messageId: 'm', recipientSessionId: 'child', content } };
    const turn = play(client, sessionId, [
      announce('child'),
      from('child', task),
      from('child', task),
      from('child', call('c', { status: 'completed', content: [text('zebra')] })),
      chunk('waiting'),
      { wait: 'file' },
      from('child', announce('grandchild')),
      from('grandchild', chunk('deep')),
      from('child', chunk('found')),
    ]);
    const delegateOf = (id) => box.sql(`SELECT id FROM sessions WHERE parent = '${id}' AND parent_kind = 'delegate'`);
    await client.until(() => textOf(client.updates).includes('waiting'));
    const child = delegateOf(sessionId);
    const soFar = ['user: find it', 'assistant: ', 'tool: zebra'];
    assert.deepEqual(outline(await client.messages(child)), soFar);
    box.go();
    await turn;
    assert.deepEqual(outline(await client.messages(child)), [...soFar, 'assistant: found']);
    assert.deepEqual(outline(await client.messages(delegateOf(child))), ['assistant: deep']);
    assert.deepEqual(outline(await client.messages(sessionId)), ['user: go', 'assistant: waiting']);
    assert.equal(box.sql(`SELECT title FROM sessions WHERE id = '${child}'`), 'The child');
  });

  test('a nested call names its parent by the id that the editor saw', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const _meta = { claudeCode: { parentToolUseId: 'outer' } };
    const { updates } = await play(client, sessionId, [
      call('outer'),
      call('inner', { _meta }),
      chunk('hm', { _meta }),
    ]);
    const [outer, inner] = ofKind(updates, 'tool_call');
    for (const nested of [inner, ...ofKind(updates, 'agent_message_chunk')])
      assert.equal(nested._meta.claudeCode.parentToolUseId, outer.toolCallId);
  });

  test("the agent's summary is stored once, whole or in chunks, and a missing one is no reset", async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap({ resume: true }));
    const block = (words) => ({ type: 'text', text: words });
    const done = (compactionId, more) => ({
      update: { sessionUpdate: 'compaction_update', compactionId, status: 'completed', ...more },
    });
    const piece = (words) => ({
      update: { sessionUpdate: 'compaction_summary_chunk', compactionId: 'b', content: block(words) },
    });
    await play(client, sessionId, [
      done('a', { summary: [block('whole')] }),
      done('a'),
      piece('in '),
      piece('chunks'),
      done('b'),
      done('c'),
      chunk('on'),
    ]);
    const messages = await client.messages(sessionId);
    assert.deepEqual(outline(messages), ['user: go', 'summary: whole', 'summary: in chunks', 'assistant: on']);
    assert.equal(messages[2].keepFrom, messages[0].id);
    await client.prompt(sessionId, 'next');
    assert.deepEqual(box.prompts().at(-1), ['next']);
  });

  test('an edit that is told only by its diff reaches the next model with its path and lines', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await play(client, sessionId, [
      call('e', { title: 'Editing files', kind: 'edit', status: 'completed', content: [diff] }),
    ]);
    const { client: own, updates } = await box.reopen(sessionId);
    assert.deepEqual(ofKind(updates, 'tool_call_update')[0].content, [diff]);
    await own.prompt(sessionId, 'and you?');
    await (await box.reopen(sessionId, box.wrap())).client.prompt(sessionId, 'and you?');
    for (const sent of [box.model.requests[0].messages.find(({ role }) => role === 'tool').text, box.prompts()[1][0]])
      assert.match(sent, /\+\+\+ \/p\/a\.c\n@@.*\n-a\n.*\+b/s);
  });

  test('a large call is not drafted again with each update of the call beside it', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const progress = Array.from({ length: 10 }, (_, i) => [
      callUpdate('small', { content: [text(`${i}`)] }),
      { request: '_editor/none' },
    ]).flat();
    const turn = play(client, sessionId, [
      call('large', { rawInput: { text: 'x'.repeat(100_000) } }),
      call('small'),
      ...progress,
      chunk('end'),
      { wait: 'file' },
    ]);
    await client.until(() => textOf(client.updates));
    assert.ok(Number(box.sql('SELECT sum(length(data)) FROM drafts')) < 200_000);
    box.go();
    await turn;
  });

  test('a turn that could not be saved is recovered, and not shown a second time', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    box.sql(
      "CREATE TRIGGER full BEFORE INSERT ON revisions WHEN new.cause = 'reply' " +
        "BEGIN SELECT raise(FAIL, 'no room'); END",
    );
    await assert.rejects(
      play(client, sessionId, [chunk('first'), call('c', { status: 'completed' }), chunk('second')]),
      { data: { reason: 'storage' } },
    );
    box.sql('DROP TRIGGER full');
    const { updates } = await client.prompt(sessionId, 'again');
    assert.doesNotMatch(JSON.stringify(updates), /first|second|tool_call/);
    assert.deepEqual(outline(await client.messages(sessionId)), [
      'user: go',
      'assistant: first',
      'tool: ',
      'assistant: second',
      'user: again',
      'assistant: re: again',
    ]);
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
    await assert.rejects(play(client, sessionId, [chunk('unwritten'), { wait: 'cancel' }]), {
      data: { reason: 'storage' },
    });
    assert.equal(textOf(client.updates), '');
    box.sql('DROP TRIGGER full');
    assert.match((await client.prompt(sessionId, 'again')).text, /re: again$/);
  });
});
