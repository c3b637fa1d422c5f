// Clients that no one here wrote: the official SDK in both versions, and acpx.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough, Readable, Writable } from 'node:stream';
import { test } from 'node:test';
import * as v1 from '@agentclientprotocol/sdk';
import * as v2 from '@agentclientprotocol/sdk/experimental/v2';
import { isAlive, repository, sandbox, stetBin } from '../support/harness.mjs';
import { eventually } from '../support/mcp/session.mjs';
import { calling, hanging, shownTexts, text } from '../support/wire.mjs';
import { nodeOfAtLeast } from '../support/node.mjs';

/** Checks stet's lines against the schema, and learns from the client's lines what they answer. */
function lineChecker(box, version) {
  const methods = new Map();
  return {
    sent(line) {
      const { id, method } = JSON.parse(line);
      if (method) methods.set(id, method);
    },
    received: (line) => box.check(line, methods.get(JSON.parse(line).id), version),
  };
}

/** Starts stet under the SDK's client, which drops what it cannot decode: `close` checks that it dropped nothing. */
async function connect(t, box, version, env) {
  const sdk = version === 1 ? v1 : v2;
  const { agent: methods, client: handled } = sdk.methods;
  const child = spawn(stetBin, { cwd: box.cwd, env: box.environment(env), stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'close');
  t.after(() => child.kill('SIGKILL'));
  const checker = lineChecker(box, version);
  const [toAgent, fromAgent] = [new PassThrough(), new PassThrough()];
  const [updates, written, asked] = [[], [], []];
  createInterface(toAgent).on('line', (line) => (checker.sent(line), child.stdin.write(`${line}\n`)));
  createInterface(child.stdout)
    .on('line', (line) => {
      checker.received(line);
      if (JSON.parse(line).method === handled.session.update) written.push(JSON.parse(line).params.update);
      fromAgent.write(`${line}\n`);
    })
    .on('close', () => fromAgent.end());

  const { agent } = sdk
    .client({ name: 'test' })
    .onNotification(handled.session.update, ({ params }) => void updates.push(params.update))
    .onRequest(handled.session.requestPermission, ({ params }) => {
      asked.push(params.title ?? params.toolCall.title);
      return {
        outcome: { outcome: 'selected', optionId: params.options.find(({ kind }) => kind === 'allow_once').optionId },
      };
    })
    .connect(sdk.ndJsonStream(Writable.toWeb(toAgent), Readable.toWeb(fromAgent)));
  const hello = await agent.request(methods.initialize, {
    protocolVersion: version,
    ...(version === 2 && { info: { name: 'test', version: '1' } }),
  });
  assert.equal(hello.protocolVersion, version);

  const setup = { cwd: box.cwd, mcpServers: [] };
  return {
    updates,
    asked,
    open: async () => (await agent.request(methods.session.new, setup)).sessionId,
    list: async () => (await agent.request(methods.session.list, {})).sessions,
    load: (sessionId) =>
      version === 1
        ? agent.request(methods.session.load, { sessionId, ...setup })
        : agent.request(methods.session.resume, { sessionId, ...setup, replayFrom: { type: 'start' } }),
    async prompt(sessionId, words) {
      const from = updates.length;
      const { stopReason } = await agent.request(methods.session.prompt, { sessionId, prompt: [text(words)] });
      const ending = () => stopReason ?? updates.slice(from).find((update) => update.stopReason)?.stopReason;
      await eventually(ending);
      return ending();
    },
    kill: () => (child.kill('SIGKILL'), exited),
    async close() {
      child.stdin.end();
      assert.deepEqual(await exited, [0, null]);
      await eventually(() => updates.length === written.length);
      // `usage` is an unstable field, which the stable client leaves out.
      for (const [i, { usage, ...update }] of written.entries())
        assert.deepEqual({ ...updates[i], ...update }, updates[i]);
    },
  };
}

for (const version of [1, 2]) {
  test(`the SDK's v${version} client talks, stet is killed in a reply, and a new one carries on`, async (t) => {
    const box = await sandbox(t);
    box.say({ reasoning: 'A name.', text: 'Noted.', chunks: 3 }, hanging('Once upon'), 'Marmot.');
    const first = await connect(t, box, version);
    const sessionId = await first.open();
    assert.equal(await first.prompt(sessionId, 'Remember marmot'), 'end_turn');
    const cut = first.prompt(sessionId, 'Tell a story').catch(() => {});
    await eventually(() => shownTexts(first.updates).includes('Once upon'));
    await first.kill();
    first.updates.push({ stopReason: 'killed' });
    await cut;

    const second = await connect(t, box, version);
    assert.deepEqual(
      (await second.list()).map(({ title }) => title),
      ['Remember marmot'],
    );
    await second.load(sessionId);
    assert.deepEqual(shownTexts(second.updates), ['Remember marmot', 'A name.', 'Noted.', 'Tell a story', 'Once upon']);
    assert.equal(await second.prompt(sessionId, 'Which word?'), 'end_turn');
    assert.match(box.model.requests[2].raw, /Remember marmot.*Noted.*Tell a story.*Once upon.*Which word/);
    await second.close();
    assert.equal(shownTexts(second.updates).at(-1), 'Marmot.');
  });
}

for (const [provider, api, version] of [
  ['openai-compatible', 'chat', 1],
  ['openai', 'responses', 1],
  ['anthropic', 'anthropic', 1],
  ['anthropic', 'anthropic', 2],
]) {
  test(`the SDK's v${version} client drives a whole task through ${provider}`, async (t) => {
    const box = await sandbox(t);
    box.write('src/sum.sh', 'sum() { echo $(($1 - $2)); }\n');
    box.write('test.sh', '. src/sum.sh; [ "$(sum 2 3)" = 5 ] && echo "tests pass"\n');
    const result = ({ messages }) => messages.findLast(({ role }) => role === 'tool').text;
    box.say(
      { reasoning: 'Find it first.', ...calling('grep', { pattern: 'sum\\(\\)' }) },
      (request) => calling('read', { path: /[^\s:]*sum\.sh/.exec(result(request))[0] }),
      (request) =>
        calling('edit', { path: 'src/sum.sh', old_text: /\$1 . \$2/.exec(result(request))[0], new_text: '$1 + $2' }),
      calling('shell', { command: 'sh test.sh' }),
      (request) => `Result: ${result(request)}`,
    );
    const client = await connect(t, box, version, { STET_PROVIDER: provider });
    assert.equal(await client.prompt(await client.open(), 'Fix the sum'), 'end_turn');
    await client.close();
    assert.match(shownTexts(client.updates).at(-1), /^Result: tests pass/);
    assert.deepEqual([box.read('src/sum.sh'), client.asked.length], ['sum() { echo $(($1 + $2)); }\n', 2]);
    assert.deepEqual(
      box.model.requests.map((request) => request.api),
      Array(5).fill(api),
    );
    assert.deepEqual(
      client.updates.filter(({ status }) => status === 'completed').map(({ kind }) => kind),
      ['search', 'read', 'edit', 'execute'],
    );
  });
}

const { node, skip } = nodeOfAtLeast(20);
test('acpx talks, stet is killed in a reply, and a new one carries on', { skip }, async (t) => {
  const box = await sandbox(t);
  const launcher = box.write(
    'launch',
    `#!/bin/bash\necho $$ > pid\nexec "$STET" < <(tee "sent.$$") > >(tee "received.$$")\n`,
  );
  chmodSync(launcher, 0o700);
  const acpx = (...args) =>
    new Promise((resolve) => {
      const command = [
        join(repository, 'tests/node_modules/acpx/dist/cli.js'),
        '--agent',
        launcher,
        '--approve-all',
        '--ttl',
        '20',
        '--format',
        'quiet',
        ...args,
      ];
      const env = box.environment({ STET: stetBin, TMPDIR: box.root });
      execFile(node, command, { cwd: box.cwd, env }, (error, stdout, stderr) =>
        resolve({ error, stdout, stderr }),
      ).stdin.end();
    });
  const succeed = async (...args) => {
    const { error, stdout } = await acpx(...args);
    assert.ifError(error);
    return stdout.trim();
  };

  box.say(calling('write', { path: 'word', content: 'marmot' }), 'Noted.', hanging('Once upon'), 'Marmot.');
  await succeed('sessions', 'new');
  try {
    assert.equal(await succeed('prompt', 'Remember marmot'), 'Noted.');
    const cut = acpx('prompt', 'Tell a story');
    await eventually(() => box.read(`received.${box.read('pid').trim()}`).includes('Once upon'));
    process.kill(Number(box.read('pid')), 'SIGKILL');
    assert.ok((await cut).error);
    assert.equal(await succeed('prompt', 'Which word?'), 'Marmot.');
  } finally {
    await succeed('sessions', 'close');
  }
  await eventually(() => !isAlive(Number(box.read('pid'))));
  assert.match(box.model.requests.at(-1).raw, /Remember marmot.*Noted.*Tell a story.*Once upon.*Which word/);
  assert.deepEqual([box.read('word'), box.sql('SELECT count(*) FROM sessions')], ['marmot', '1']);
  const recordings = readdirSync(box.cwd).filter((name) => name.startsWith('sent.'));
  assert.ok(recordings.length >= 2);
  for (const name of recordings) {
    const checker = lineChecker(box, 1);
    const lines = (file) => box.read(file).split('\n').filter(Boolean);
    lines(name).forEach(checker.sent);
    lines(name.replace('sent', 'received')).forEach(checker.received);
  }
});
