// The three model APIs through the real binary, against the strict mock.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import test from 'node:test';
import { fileURLToPath } from 'node:url';
import { startModel } from '../support/model.mjs';

const stet = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
const KEY = 'sk-test-0123456789abcdef';
const PROVIDERS = ['openai-compatible', 'anthropic', 'openai'];

/** One session, which outlives the processes that serve it. `output` is all that they wrote. */
async function converse(t, provider, settings = {}, prepare = () => {}) {
  const home = mkdtempSync(join(tmpdir(), 'stet-providers-'));
  const [cwd, data] = ['work', 'data'].map((name) => mkdirSync(join(home, name), { recursive: true }));
  writeFileSync(join(cwd, 'a.txt'), 'alpha');
  writeFileSync(join(cwd, 'b.txt'), 'beta');
  const model = await startModel();
  prepare(model);
  const env = {
    HOME: home, PATH: process.env.PATH, STET_DB: join(data, 'stet.db'), STET_MODE: 'auto',
    STET_PROVIDER: provider, STET_BASE_URL: `${model.url}/v1`, STET_MODEL: 'mock', STET_API_KEY: KEY, ...settings,
  };
  const waiting = new Map();
  let child, sessionId, text, lastId = 0;

  const request = (method, params) => new Promise((resolve, reject) => {
    waiting.set(++lastId, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: lastId, method, params })}\n`);
  });
  const stop = () => Promise.all([once(child, 'close'), child.stdin.end()]);
  const start = async () => {
    child = spawn(stet, { env, cwd });
    child.stderr.on('data', (bytes) => (session.output += bytes));
    createInterface({ input: child.stdout }).on('line', (line) => {
      session.output += line;
      const message = JSON.parse(line);
      if (message.params?.update?.sessionUpdate === 'agent_message_chunk') text += message.params.update.content.text;
      if (!message.method) waiting.get(message.id)(message);
    });
    session.pid = child.pid;
    await request('initialize', { protocolVersion: 1, clientCapabilities: {} });
    if (sessionId) await request('session/load', { sessionId, cwd, mcpServers: [] });
    else ({ sessionId } = await request('session/new', { cwd, mcpServers: [] }));
  };
  const session = {
    model, data, output: '',
    restart: () => stop().then(start),
    /** The model answers with `plans`, one for each request. Resolves to the text shown. */
    async prompt(words, ...plans) {
      text = '';
      model.reply = () => plans.shift() ?? 'unplanned';
      await request('session/prompt', { sessionId, prompt: [{ type: 'text', text: words }] });
      assert.deepEqual(model.rejected.map((refusal) => refusal.reason), []);
      return text;
    },
  };
  t.after(async () => {
    const [ending] = await stop();
    await model.close();
    rmSync(home, { recursive: true });
    assert.deepEqual(ending, [0, null], session.output.slice(-2000));
  });
  await start();
  return session;
}

const read = (path) => ({ name: 'read', arguments: { path }, signed: true });
const chunk = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });
const SIGNATURE = /"(thought_signature|signature|encrypted_content)":/;

for (const provider of PROVIDERS) {
  test(`${provider}: each request repeats the last, signatures included, across a restart`, async (t) => {
    const { model, prompt, restart } = await converse(t, provider);
    await prompt('one', { reasoning: 'first', text: 'Looking.', toolCalls: [read('a.txt'), read('b.txt')] }, { reasoning: 'second', text: 'é😀' });
    await restart();
    assert.equal(await prompt('two', { reasoning: 'third', toolCalls: [read('a.txt')] }, 'done'), 'done');

    const bodies = model.requests.map((request) => request.raw);
    assert.equal(bodies.length, 4);
    for (let i = 1; i < bodies.length; i++) assert.ok(bodies[i].startsWith(bodies[i - 1].slice(0, -']}'.length)), `request ${i}`);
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

  test(`${provider}: reasoning that was cut before its signature does not go back`, async (t) => {
    const { model, prompt } = await converse(t, provider);
    await assert.rejects(prompt('one', { reasoning: 'unfinished thought', drop: true }));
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
  assert.ok(model.requests.at(-1).messages.some((message) => message.role === 'assistant' && message.text.includes('half')));
});

test('calls at one index or at none, with arguments as objects, run apart and go back as strings', async (t) => {
  const { model, prompt } = await converse(t, 'openai-compatible');
  for (const index of [0, undefined]) {
    const call = (path) => chunk({ tool_calls: [{ index, id: path[0], function: { name: 'read', arguments: { path } } }] });
    const calls = { events: [call('a.txt'), call('b.txt'), chunk({}, 'stop')] };
    const words = { events: [chunk({ content: 'last ', tool_calls: [] }), chunk({ content: 'word' }, 'stop')] };
    assert.equal(await prompt('read both', calls, words), 'last word');
    const [first, second] = model.requests.at(-1).messages.slice(-2);
    assert.match(first.text, /alpha/);
    assert.match(second.text, /beta/);
  }
});

test('a local server is asked for its models and its window, and the picker gets them', async (t) => {
  const session = await converse(t, 'ollama', {}, (model) => (model.models = ['mock', 'listed-model']));
  session.model.routes['/api/ps'] = { models: [{ name: 'mock:latest', context_length: 54321 }] };
  const isKnown = () => session.output.includes('ollama/listed-model') && session.output.includes('"size":54321');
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
  const files = [...readdirSync(session.data, { recursive: true }).map((name) => join(session.data, name)), `/proc/${session.pid}/environ`];
  for (const file of files.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())) assert.ok(!readFileSync(file).includes(KEY), file);
  assert.ok(!session.output.includes(KEY));
});
