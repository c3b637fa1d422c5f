// stet wrap: the agent's process, from its start to its end.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { isAlive, ofKind, textOf } from '../support/harness.mjs';
import { childrenOf } from '../support/processes.mjs';
import { chunk, permission, play, wrapping } from '../support/wrapping.mjs';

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
    await assert.rejects(play(client, sessionId, [chunk('last words'), { exit: 3 }]), {
      message: /node exited with status 3/,
      data: { reason: 'agent' },
    });
    assert.equal((await client.messages(sessionId))[1].stopReason, 'interrupted');
    assert.match((await client.prompt(sessionId, 'again')).text, /re: again$/);
    assert.deepEqual([box.prompts()[1], box.heard('session/resume').length], [['again'], 1]);
    assert.deepEqual(box.heard('providers/set'), [provider, provider]);
  });

  test('its question is withdrawn when it dies, and its call fails', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    const { pid } = await client.request('_fake/echo', {});
    client.handlers['session/request_permission'] = () => new Promise(() => process.kill(pid, 'SIGKILL'));
    await assert.rejects(play(client, sessionId, [permission({ toolCallId: 'c' })]), { message: /signal 9/ });
    assert.deepEqual(JSON.parse(client.strays[0]).params, { requestId: client.calls[0].id });
    assert.deepEqual(ofKind(client.updates, 'tool_call_update'), [
      { sessionUpdate: 'tool_call_update', toolCallId: client.calls[0].params.toolCall.toolCallId, status: 'failed' },
    ]);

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
      client.handlers['terminal/create'] = ({ command }) =>
        command === 'slow' ? new Promise((resolve) => (start = resolve)) : { terminalId: command };
      const create = (command) => ({ request: 'terminal/create', params: { command } });
      const turn = play(client, sessionId, [
        create('done'),
        { request: 'terminal/release', params: { terminalId: 'done' } },
        create('running'),
        create('slow'),
      ]).catch(() => {});
      await client.until(() => start);
      if (ending === 'it dies') process.kill(pid, 'SIGKILL');
      else await client.request('session/close', { sessionId });
      await turn;
      start({ terminalId: 'slow' });
      const released = () =>
        client.calls.filter(({ method }) => method === 'terminal/release').map(({ params }) => params);
      await client.until(() => released().length === 3, 5000);
      assert.deepEqual(
        released(),
        ['done', 'running', 'slow'].map((terminalId) => ({ sessionId, terminalId })),
      );
    });
  }

  test('a close withdraws its question, and tells it so', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    client.handlers['session/request_permission'] = () =>
      new Promise(() => client.request('session/close', { sessionId }));
    await play(client, sessionId, [permission({ toolCallId: 'c' })]);
    await client.request('_fake/echo', {});
    assert.deepEqual(box.heard(), [{ outcome: { outcome: 'cancelled' } }]);
    assert.deepEqual(JSON.parse(client.strays[0]).params, { requestId: client.calls[0].id });
  });

  test('one that cannot start is named, and the history still loads', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await client.prompt(sessionId, 'hello');
    for (const [options, message] of [
      [{ args: ['wrap', '--', 'no-such-agent'] }, /Cannot start no-such-agent/],
      [{ args: ['wrap', '--', 'false'] }, /false exited with status 1/],
      [box.wrap({ version: 2 }), /version 1/],
    ]) {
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

  test('when stet is killed it has a moment to end the commands that it runs outside its group', async (t) => {
    const box = await wrapping(t);
    const { client, sessionId } = await box.open(box.wrap());
    await play(client, sessionId, [{ spawn: 'sleep 600' }]);
    const { pid } = await client.request('_fake/echo', {});
    const [command] = childrenOf(pid);
    t.after(() => command.isAlive() && process.kill(Number(command.pid)));
    await client.crash();
    await (await box.start()).until(() => !command.isAlive() && !isAlive(pid), 10_000);
  });

  test('requests that are piped in are all answered', async (t) => {
    const box = await wrapping(t);
    const requests = [
      ['initialize', { protocolVersion: 1 }],
      ['session/new', { cwd: box.cwd, mcpServers: [] }],
      ['_fake/echo', {}],
    ];
    const input = requests
      .map(([method, params], id) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`)
      .join('');
    const { code, stdout } = await box.run(box.wrap().args, { input });
    assert.deepEqual(
      [
        code,
        stdout
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
          .filter((line) => line.result)
          .map(({ id }) => id)
          .sort(),
      ],
      [0, [0, 1, 2]],
    );
  });
});
