// stet wrap: reattaching, handing over, and the history commands.
import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofKind, textOf } from '../support/harness.mjs';
import { call, callUpdate, chunk, outline, permission, play, text, wrapping } from '../support/wrapping.mjs';

const handedOver = /handed this conversation over/;

/** A session with the turns "one" and "two". */
async function begin(t, options) {
  const box = await wrapping(t);
  const { client, sessionId } = await box.open(box.wrap(options));
  for (const words of ['one', 'two']) await client.prompt(sessionId, words);
  return { box, client, sessionId };
}

/** Sends a prompt. Resolves to the lines of conversation in the account that came with it, or to undefined. */
async function accountWith(box, client, sessionId, words) {
  const turn = await client.prompt(sessionId, words);
  const sent = box.prompts().at(-1);
  assert.equal(sent.pop(), words);
  assert.equal(handedOver.test(turn.text), sent.length > 0);
  return sent[0] && [...sent[0].matchAll(/^(?:User|Assistant):\n(.*)/gm)].map(([, line]) => line);
}

describe('reattaching', { concurrency: 4 }, () => {
  for (const [options, method] of [
    [{ resume: true, load: 'before' }, 'session/resume'],
    [{ load: 'before' }, 'session/load'],
    [{ load: 'after' }, 'session/load'],
  ]) {
    test(`an agent with ${JSON.stringify(options)} goes on by ${method}, and its replay is not shown`, async (t) => {
      const { box, client, sessionId } = await begin(t, options);
      await client.kill();
      const { client: again, result } = await box.reopen(sessionId, box.wrap(options));
      assert.deepEqual([result.modes.currentModeId, result.configOptions[0].id], ['ask', 'model']);
      assert.equal(await accountWith(box, again, sessionId, 'three'), undefined);
      assert.equal(textOf(again.updates), 're: onere: twore: three');
      assert.deepEqual(
        [box.heard('session/new').length, box.heard(method).length, (await again.messages(sessionId)).length],
        [1, 1, 6],
      );
    });
  }

  const reasons = {
    'can do neither': [{}],
    'loads nothing': [{ load: 'blank' }],
    'is another one': [{ resume: true, name: 'other' }],
    'has lost the session': [
      { resume: true, load: 'before' },
      ({ folder }) =>
        readdirSync(folder)
          .filter((name) => name.endsWith('.log'))
          .forEach((name) => rmSync(join(folder, name))),
    ],
  };
  for (const [reason, [options, damage]] of Object.entries(reasons)) {
    test(`an agent that ${reason} is handed the conversation once, outside the history`, async (t) => {
      const { box, client, sessionId } = await begin(t, { resume: true });
      await client.close();
      damage?.(box);
      const { client: again } = await box.reopen(sessionId, box.wrap({ ...options, echo: true }));
      assert.deepEqual(await accountWith(box, again, sessionId, 'three'), ['one', 're: one', 'two', 're: two']);
      assert.equal(await accountWith(box, again, sessionId, 'four'), undefined);
      assert.deepEqual(outline(await again.messages(sessionId, { view: 'audit' })).slice(4), [
        'user: three',
        'assistant: re: three',
        'user: four',
        'assistant: re: four',
      ]);
      assert.equal(textOf(again.updates, 'user_message_chunk'), 'onetwothreefour');
      assert.equal(box.sql('SELECT agent FROM sessions'), options.name ?? 'fake');
    });
  }

  test("after a crash in mid-turn the agent's own session is resumed", async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    play(client, sessionId, [chunk('half'), { wait: 'cancel' }]).catch(() => {});
    await client.until(() => textOf(client.updates).endsWith('half'));
    await client.kill();
    const { client: again } = await box.reopen(sessionId, box.wrap({ resume: true }));
    assert.equal(await accountWith(box, again, sessionId, 'three'), undefined);
    assert.equal(box.heard('session/resume').length, 1);
  });

  test('an account that met with an error is sent again, but a plain error changes nothing', async (t) => {
    const { box, client, sessionId } = await begin(t);
    const fail = () =>
      assert.rejects(play(client, sessionId, [{ error: { code: 7, message: 'Too fast.' } }]), { code: 7 });
    await fail();
    assert.equal(await accountWith(box, client, sessionId, 'three'), undefined);
    await client.prompt(sessionId, '/undo');
    await fail();
    assert.deepEqual(await accountWith(box, client, sessionId, 'four'), [
      'one',
      're: one',
      'two',
      're: two',
      'go',
      'go',
    ]);
  });

  test('an agent that has lost the session in use is handed the conversation', async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    await client.request('_fake/play', { sessionId, steps: [{ forget: true }] });
    await assert.rejects(client.prompt(sessionId, 'three'), {
      message: /has lost this session/,
      data: { reason: 'agent' },
    });
    assert.deepEqual((await accountWith(box, client, sessionId, 'four')).slice(4), ['three']);
  });

  test("after a prompt that drew no word, a load opens the agent's session afresh", async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    await client.load(sessionId);
    assert.equal(box.heard('session/resume').length, 0);
    await play(client, sessionId, [{ forget: true }]);
    await client.load(sessionId);
    assert.equal(await accountWith(box, client, sessionId, 'three'), undefined);
  });

  test('a session is not resumed while the agent is still closing it', async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true, close: 'slow' });
    await client.request('session/close', { sessionId });
    const loaded = client.load(sessionId);
    for (let i = 0; i < 2; i++) await client.request('_fake/echo', {});
    assert.equal(box.heard('session/resume').length, 0);
    box.go();
    await loaded;
    assert.equal(await accountWith(box, client, sessionId, 'three'), undefined);
  });

  test('work that an extension method starts after a load is shown and recorded', async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    await client.close();
    const { client: again } = await box.reopen(sessionId, box.wrap({ resume: true }));
    await again.request('_fake/play', { sessionId, steps: [chunk('going on')] });
    assert.match(textOf(again.updates), /going on$/);
    assert.equal(outline(await again.messages(sessionId)).at(-1), 'assistant: going on');
  });

  test('the mode and the options that were picked outlast a hand-over and a restart', async (t) => {
    const { box, client, sessionId } = await begin(t, { close: true });
    await client.request('session/set_mode', { sessionId, modeId: 'plan' });
    await client.request('session/set_config_option', { sessionId, configId: 'model', value: 'large' });
    const { result } = await box.reopen(sessionId, box.wrap());
    assert.deepEqual([result.modes.currentModeId, result.configOptions[0].currentValue], ['plan', 'large']);

    await play(client, sessionId, [{ update: { sessionUpdate: 'current_mode_update', currentModeId: 'ask' } }]);
    await client.prompt(sessionId, '/undo');
    await client.prompt(sessionId, 'three');
    const [before, now] = [box.heard('session/prompt')[0].sessionId, box.heard('session/prompt').at(-1).sessionId];
    assert.deepEqual(
      [box.heard('session/set_mode').at(-1), box.heard('session/set_config_option').at(-1)],
      [
        { sessionId: now, modeId: 'ask' },
        { sessionId: now, configId: 'model', value: 'large' },
      ],
    );
    assert.deepEqual(box.heard('session/close'), [{ sessionId: before }]);
  });
});

describe('changes that the agent did not see', { concurrency: 4 }, () => {
  test('an undo, a save and a fork each lead to a hand-over, and a reset to a clean start', async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    await client.prompt(sessionId, '/undo');
    assert.deepEqual(await accountWith(box, client, sessionId, 'three'), ['one', 're: one']);
    await client.request('_stet/session/save', { sessionId, messages: [{ role: 'user', content: 'saved' }] });
    assert.deepEqual(await accountWith(box, client, sessionId, 'four'), ['saved']);
    const fork = await client.request('session/fork', { sessionId, cwd: box.cwd });
    assert.deepEqual(await accountWith(box, client, fork.sessionId, 'aside'), ['saved', 'four', 're: four']);
    assert.equal(await accountWith(box, client, sessionId, 'five'), undefined);
    await client.prompt(sessionId, '/reset');
    assert.equal(await accountWith(box, client, sessionId, 'six'), undefined);
    assert.equal(new Set(box.heard('session/prompt').map((params) => params.sessionId)).size, 5);
  });

  test('two processes make one history, and one turn runs at a time', async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    const { client: second } = await box.reopen(sessionId, box.wrap({ resume: true }));
    const turn = play(second, sessionId, [chunk('elsewhere'), { wait: 'file' }]);
    await second.until(() => textOf(second.updates).endsWith('elsewhere'));
    await assert.rejects(client.prompt(sessionId, 'too soon'), {
      data: { reason: 'session_busy', pid: second.child.pid },
    });
    box.go();
    await turn;
    assert.deepEqual(await accountWith(box, client, sessionId, 'three'), ['go', 'elsewhere']);
    assert.match(textOf(client.updates), /elsewhere.*re: three$/s);
  });

  test("a session moves to stet's own agent and back", async (t) => {
    const { box, client, sessionId } = await begin(t, { resume: true });
    await play(client, sessionId, [
      call('a', { status: 'completed', content: [text('its output')] }),
      call('unfinished'),
    ]);
    const { client: own } = await box.reopen(sessionId);
    box.say('from stet');
    await own.prompt(sessionId, 'and you?');
    assert.match(box.model.requests.at(-1).raw, /re: two.*its output/s);
    assert.deepEqual((await accountWith(box, client, sessionId, 'back')).slice(-2), ['and you?', 'from stet']);
  });

  test("the next agent learns each call's input and result, and a replay stays as it was", async (t) => {
    const { box, client, sessionId } = await begin(t);
    await play(client, sessionId, [
      permission({
        toolCallId: 'a',
        title: 'note.txt',
        name: 'cat',
        kind: 'read',
        rawInput: { path: 'note.txt' },
        content: [text('May I?')],
      }),
      callUpdate('a', { status: 'completed', rawOutput: { exit_code: 0, stdout: 'zebra' } }),
      call('b', {
        title: 'make_issue',
        status: 'completed',
        rawInput: { body: 'x'.repeat(5000) },
        rawOutput: { number: 7 },
      }),
    ]);
    assert.equal((await client.request('_stet/search', { query: 'zebra' })).hits.length, 1);

    const { client: own, updates } = await box.reopen(sessionId);
    const [{ name, rawInput }] = ofKind(updates, 'tool_call');
    assert.deepEqual([name, rawInput], ['cat', { path: 'note.txt' }]);
    assert.deepEqual(
      ofKind(updates, 'tool_call_update').map(({ content }) => content),
      [[text('May I?')], []],
    );
    await own.prompt(sessionId, 'and you?');
    const { messages } = box.model.requests.at(-1).body;
    assert.deepEqual(
      messages
        .flatMap((message) => message.tool_calls ?? [])
        .map((made) => [made.function.name, made.function.arguments.slice(0, 19)]),
      [
        ['read', '{"path":"note.txt"}'],
        ['make_issue', '{"body":"xxxxxxxxxx'],
      ],
    );
    assert.deepEqual(
      messages.filter(({ role }) => role === 'tool').map(({ content }) => content),
      ['zebra', '{"number":7}'],
    );

    await (await box.reopen(sessionId, box.wrap())).client.prompt(sessionId, 'back');
    const [account] = box.prompts().at(-1);
    assert.match(
      account,
      new RegExp(
        /\[call\] read: note.txt {"path":"note.txt"}\n\nTool result:\nzebra\n.*/.source +
          /\[call\] make_issue {"body":"x+\n\[\d+ bytes left out/.source,
        's',
      ),
    );
  });

  test('a long account keeps the start and the end within its bound', async (t) => {
    const { box, client, sessionId } = await begin(t);
    const messages = Array.from({ length: 60 }, (_, i) => ({
      role: 'user',
      content: `part ${i}\n${'é'.repeat(9000)}`,
    }));
    await client.request('_stet/session/append', { sessionId, messages });
    const { client: again } = await box.reopen(sessionId, box.wrap());
    const lines = await accountWith(box, again, sessionId, 'three');
    const [account] = box.prompts().at(-1);
    assert.deepEqual([lines[0], lines.at(-1)], ['one', 'part 59']);
    assert.ok(Buffer.byteLength(account) <= 64 * 1024);
    assert.match(account, /messages are left out/);
  });
});

describe('commands and methods', { concurrency: 4 }, () => {
  test('the agent keeps its own /undo, and an account waits behind its commands', async (t) => {
    const { box, client, sessionId } = await begin(t, { commands: ['undo'] });
    const names = ofKind(client.updates, 'available_commands_update')
      .at(-1)
      .availableCommands.map(({ name }) => name);
    assert.deepEqual(
      names.filter((name) => /undo|search/.test(name)),
      ['undo', 'stet-undo', 'search'],
    );
    assert.match((await client.prompt(sessionId, '/stet-undo')).text, /before "two"/);
    assert.equal(await accountWith(box, client, sessionId, '/undo'), undefined);
    assert.deepEqual(await accountWith(box, client, sessionId, 'three'), ['one', 're: one', '/undo', 're: /undo']);
  });

  test('/retry sends the prompt again', async (t) => {
    const { box, client, sessionId } = await begin(t);
    assert.match((await client.prompt(sessionId, '/retry')).text, /re: two$/);
    assert.doesNotMatch(box.prompts().at(-1)[0], /two/);
    assert.deepEqual(outline(await client.messages(sessionId)), [
      'user: one',
      'assistant: re: one',
      'user: two',
      'assistant: re: two',
    ]);
  });

  test('close, resume, list, search and delete need nothing of the agent, and compact says why not', async (t) => {
    const { box, client, sessionId } = await begin(t);
    await assert.rejects(client.request('_stet/session/compact', { sessionId }), {
      message: /manages its own context/,
    });
    const turn = play(client, sessionId, [chunk('half'), { wait: 'cancel' }]);
    await client.until(() => textOf(client.updates).endsWith('half'));
    await client.request('session/close', { sessionId });
    assert.equal((await turn).result.stopReason, 'cancelled');
    await assert.rejects(client.prompt(sessionId, 'closed'), { code: -32002 });
    await assert.rejects(client.request('session/set_mode', { sessionId, modeId: 'plan' }), { code: -32002 });
    await client.request('session/resume', { sessionId, cwd: box.cwd });
    assert.equal((await accountWith(box, client, sessionId, 'three')).at(-1), 'half');
    assert.equal((await client.request('_stet/search', { query: 'half' })).hits.length, 1);
    assert.deepEqual(
      (await client.request('session/list', {})).sessions.map(({ title }) => title),
      ['one'],
    );
    await client.request('session/delete', { sessionId });
    await assert.rejects(client.load(sessionId), { code: -32002 });
  });
});
