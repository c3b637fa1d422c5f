// The three model APIs through the real binary, against the strict mock.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { sandbox } from '../support/harness.mjs';

const KEY = 'sk-test-0123456789abcdef';
const PROVIDERS = ['openai-compatible', 'anthropic', 'openai'];

/** One session, which outlives the processes that serve it. */
async function converse(t, provider, env = {}, prepare = () => {}) {
  const box = await sandbox(t, { env: { STET_PROVIDER: provider, STET_API_KEY: KEY, STET_MODE: 'auto', ...env } });
  box.write('a.txt', 'alpha');
  box.write('b.txt', 'beta');
  prepare(box.model);
  const { client, sessionId } = await box.open();
  const session = {
    box,
    client,
    model: box.model,
    shown: () => JSON.stringify(session.client.updates),
    async restart() {
      await session.client.close();
      session.client = (await box.reopen(sessionId)).client;
    },
    /** The model answers with `plans`, one for each request. Resolves to the text shown. */
    async prompt(words, ...plans) {
      box.say(...plans);
      return (await session.client.prompt(sessionId, words)).text;
    },
  };
  return session;
}

const read = (path) => ({ name: 'read', arguments: { path }, signed: true });
const chunk = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });
const SIGNATURE = /"(thought_signature|signature|encrypted_content)":/;

for (const provider of PROVIDERS) {
  test(`${provider}: each request repeats the last, signatures included, across a restart`, async (t) => {
    const { model, prompt, restart } = await converse(t, provider);
    await prompt(
      'one',
      { reasoning: 'first', text: 'Looking.', toolCalls: [read('a.txt'), read('b.txt')] },
      { reasoning: 'second', text: 'é😀' },
    );
    await restart();
    assert.equal(await prompt('two', { reasoning: 'third', toolCalls: [read('a.txt')] }, 'done'), 'done');

    const bodies = model.requests.map((request) => request.raw);
    assert.equal(bodies.length, 4);
    for (let i = 1; i < bodies.length; i++)
      assert.ok(bodies[i].startsWith(bodies[i - 1].slice(0, -']}'.length)), `request ${i}`);
    assert.match(bodies[2], SIGNATURE);
    assert.match(bodies[2], /"first"/);
  });

  test(`${provider}: signatures go only to the model that made them`, async (t) => {
    const { model, prompt } = await converse(t, provider);
    await prompt('one', { reasoning: 'first', toolCalls: [read('a.txt')] }, 'done');
    await prompt('/model other');
    await prompt('two', 'done');
    assert.equal(model.requests.at(-1).body.model, 'other');
    assert.doesNotMatch(model.requests.at(-1).raw, SIGNATURE);
  });

  test(`${provider}: reasoning that was cut before its signature is tried again, and does not go back`, async (t) => {
    const { model, prompt } = await converse(t, provider);
    const afresh = { reasoning: 'new thought', toolCalls: [read('a.txt')] };
    assert.equal(await prompt('one', { reasoning: 'unfinished thought', drop: true }, afresh, 'read'), 'read');
    assert.equal(await prompt('two', 'done'), 'done');
    assert.doesNotMatch(model.requests.at(-1).raw, /unfinished thought/);
  });

  test(`${provider}: a busy server and a cut stream are asked again, and no call runs twice`, async (t) => {
    const { model, prompt } = await converse(t, provider);
    const busy = { status: 529, headers: { 'retry-after': '0' } };
    assert.equal(await prompt('one', busy, { drop: true }, { toolCalls: [read('a.txt')] }, 'done'), 'done');
    assert.equal(new Set(model.requests.slice(0, 3).map((request) => request.raw)).size, 1);
    assert.equal(model.requests.at(-1).messages.filter((message) => message.role === 'tool').length, 1);
  });
}

test('a stream that falls silent fails the turn, and its text is kept', async (t) => {
  const { model, prompt } = await converse(t, 'openai-compatible', { STET_STALL_SECONDS: '0.5' });
  await assert.rejects(prompt('one', { text: 'half', hang: true }), /sent nothing/);
  await prompt('two', 'done');
  assert.ok(
    model.requests.at(-1).messages.some((message) => message.role === 'assistant' && message.text.includes('half')),
  );
});

test('calls at one index or at none, with arguments as objects, run apart and go back as strings', async (t) => {
  const { model, prompt } = await converse(t, 'openai-compatible');
  for (const index of [0, undefined]) {
    const call = (path) =>
      chunk({ tool_calls: [{ index, id: path[0], function: { name: 'read', arguments: { path } } }] });
    const calls = { events: [call('a.txt'), call('b.txt'), chunk({}, 'stop')] };
    const words = { events: [chunk({ content: 'last ', tool_calls: [] }), chunk({ content: 'word' }, 'stop')] };
    assert.equal(await prompt('read both', calls, words), 'last word');
    const [first, second] = model.requests.at(-1).messages.slice(-2);
    assert.match(first.text, /alpha/);
    assert.match(second.text, /beta/);
  }
});

test('a local server is asked for its models and its window, and the picker gets them', async (t) => {
  const session = await converse(
    t,
    'ollama',
    { STET_CONTEXT_WINDOW: undefined },
    (model) => (model.models = ['mock', 'listed-model']),
  );
  session.model.routes['/api/ps'] = { models: [{ name: 'mock:latest', context_length: 54321 }] };
  const isKnown = () => session.shown().includes('ollama/listed-model') && session.shown().includes('"size":54321');
  for (let turn = 0; turn < 100 && !isKnown(); turn++) await session.prompt('again', 'ok');
  assert.ok(isKnown());
});

test('the key reaches the provider, and not the store, the log, the editor or a command', async (t) => {
  const session = await converse(t, 'anthropic', { STET_LOG: 'debug' });
  await assert.rejects(session.prompt('one', { status: 401, error: `${KEY} is wrong` }), /\[redacted\] is wrong/);
  await session.prompt('two', { toolCalls: [{ name: 'shell', arguments: { command: 'env' } }] }, 'done');

  const last = session.model.requests.at(-1);
  assert.equal(last.headers['x-api-key'], KEY);
  assert.match(last.messages.at(-1).text, /PATH=/);
  assert.doesNotMatch(last.raw, /STET_API_KEY/);
  const files = [
    ...readdirSync(session.box.home, { recursive: true }).map((name) => join(session.box.home, name)),
    `/proc/${session.client.child.pid}/environ`,
  ];
  for (const file of files.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile()))
    assert.ok(!readFileSync(file).includes(KEY), file);
  assert.ok(!(session.shown() + session.client.stderr).includes(KEY));
});
