// A real llama.cpp server on loopback, with a model of random weights: its words are nonsense, but all else is real.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeModel } from '../support/gguf.mjs';
import { ofKind, sandbox, textIn, textOf } from '../support/harness.mjs';

const program = process.env.STET_LLAMA_SERVER;
const WINDOW = 12288;
const TEMPLATE =
  '{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}' +
  '{% if add_generation_prompt %}assistant:{% endif %}';
/** Refuses, as Gemma's does, all but users and assistants in turn. STET_LLAMA_TEMPLATES can name more, by commas. */
const STRICT_TEMPLATES = {
  'a strict template':
    "{% for message in messages if message.role != 'system' %}" +
    "{% if message.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('roles must alternate') }}" +
    `{% endif %}{% endfor %}${TEMPLATE}`,
  ...Object.fromEntries(
    (process.env.STET_LLAMA_TEMPLATES?.split(',') ?? []).map((path) => [basename(path), readFileSync(path, 'utf8')]),
  ),
};
/** Left to itself the model writes any bytes at all. Under this grammar it writes a line of letters. */
const LETTERS = 'root ::= [a-z]{60}';

/** Resolves, once the model is loaded, to the server's URL and a function that kills it. */
async function startServer(t, box, { grammar = LETTERS, port = 0, template = TEMPLATE } = {}) {
  const model = join(box.root, 'tiny.gguf');
  writeModel(model, template);
  const settings = {
    model,
    alias: 'tiny',
    host: '127.0.0.1',
    port,
    'ctx-size': WINDOW,
    parallel: 1,
    threads: 1,
    seed: 1,
    'n-predict': 4000,
    ...(grammar && { grammar }),
  };
  const args = ['--offline', ...Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`])];
  const child = spawn(program, args, { env: { HOME: box.home }, stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(child, 'close');
  const kill = () => (child.kill('SIGKILL'), closed);
  t.after(kill);
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));
  for (; ; await sleep(20)) {
    assert.equal(child.exitCode ?? child.signalCode, null, log);
    const url = /listening on (http:\/\/127\.0\.0\.1:\d+)\s/.exec(log)?.[1];
    if (url && (await fetch(`${url}/health`)).ok) return { url, kill };
  }
}

async function openOnServer(t, { env: more, ...options } = {}) {
  const box = await sandbox(t);
  const server = await startServer(t, box, options);
  const env = {
    STET_PROVIDER: 'llama.cpp',
    STET_BASE_URL: `${server.url}/v1`,
    STET_MODEL: undefined,
    STET_API_KEY: undefined,
    STET_CONTEXT_WINDOW: undefined,
    ...more,
  };
  return { box, server, env, ...(await box.open({ env })) };
}

describe(
  'llama.cpp',
  { skip: !program && 'STET_LLAMA_SERVER does not name a llama-server program', timeout: 120_000 },
  () => {
    test('a reply streams with odd characters that arrive a byte at a time, and replays as it was shown', async (t) => {
      const odd = 'é"\\\t\x01\x1b[0m\r\n\ndata: [DONE]\n\n\u2028日本😀';
      const literal = [...odd]
        .map((character) => `\\U${character.codePointAt(0).toString(16).padStart(8, '0')}`)
        .join('');
      const { box, env, client, sessionId } = await openOnServer(t, { grammar: `root ::= "${literal}" [a-z]{1000}` });
      const { text, stopReason, updates, result } = await client.prompt(sessionId, 'Hello');
      assert.equal(stopReason, 'end_turn');
      assert.equal(text.slice(0, -1000), odd);
      assert(ofKind(updates, 'agent_message_chunk').length > 1);
      assert(result.usage.outputTokens >= Buffer.byteLength(text));
      assert.equal(textOf((await box.reopen(sessionId, { env })).updates), text);
    });

    test('bytes that are not UTF-8 end in text or in a clear error, and never spoil the session', async (t) => {
      const { client, sessionId } = await openOnServer(t, { grammar: null, env: { STET_MAX_RETRIES: '0' } });
      for (const prompt of ['one', 'two \0 \ud83d', 'three']) {
        await client
          .prompt(sessionId, prompt)
          .catch((error) => assert.match(error.message, /^The provider answered 500: Failed to parse/));
      }
      const messages = await client.messages(sessionId);
      assert.equal(
        messages
          .filter(({ role }) => role === 'assistant')
          .map(textIn)
          .join(''),
        textOf(client.updates),
      );
      assert.deepEqual(messages.filter(({ role, audience }) => role === 'user' && !audience).map(textIn), [
        'one',
        'two \0 \ufffd',
        'three',
      ]);
    });

    test('the model list and the window come from the server', async (t) => {
      const { client, sessionId, result } = await openOnServer(t);
      const options = () => [result, ...ofKind(client.updates, 'config_option_update')].at(-1).configOptions;
      await client.until(() => JSON.stringify(options()).includes('llama.cpp/tiny'));
      const { updates } = await client.prompt(sessionId, 'Hello');
      assert.equal(ofKind(updates, 'usage_update').at(-1).size, WINDOW);
    });

    test("a restarted stet finds the server's cache warm, and outlives a restart of the server", async (t) => {
      const { box, server, env, client: first, sessionId } = await openOnServer(t);
      const before = await first.prompt(sessionId, 'Hello');
      await first.crash();
      const { client } = await box.reopen(sessionId, { env });
      const after = await client.prompt(sessionId, 'Go on');
      assert(after.result.usage.cachedReadTokens >= before.result.usage.inputTokens);

      await server.kill();
      await startServer(t, box, { port: new URL(server.url).port });
      const last = await client.prompt(sessionId, 'Still there?');
      const said = (await client.messages(sessionId)).filter(({ audience }) => !audience).map(textIn);
      assert.deepEqual(said, ['Hello', before.text, 'Go on', after.text, 'Still there?', last.text]);
    });

    for (const [what, env] of [
      ['the window that it told', {}],
      ['a window that stet was wrongly given', { STET_CONTEXT_WINDOW: '1000000' }],
    ]) {
      test(`a conversation that outgrows ${what} is compacted, and goes on`, async (t) => {
        const { client, sessionId } = await openOnServer(t, { env });
        for (let turn = 0; turn < 8; turn++)
          assert.equal((await client.prompt(sessionId, 'abcdefghi.'.repeat(150))).stopReason, 'end_turn');
        assert.equal((await client.prompt(sessionId, 'abcdefghi.'.repeat(WINDOW))).stopReason, 'end_turn');
        assert((await client.messages(sessionId)).some(({ role }) => role === 'summary'));
      });
    }

    for (const [name, template] of Object.entries(STRICT_TEMPLATES)) {
      test(`under ${name}, a session outlives a cancel, a new mode, a cut call and a compaction`, async (t) => {
        const { client, sessionId } = await openOnServer(t, { template, env: { STET_MAX_RETRIES: '0' } });
        const answers = async (words) => assert.equal((await client.prompt(sessionId, words)).stopReason, 'end_turn');
        const append = (...messages) => client.request('_stet/session/append', { sessionId, messages });
        await append({ role: 'user', content: 'Cancelled before any reply' });
        await answers('Hello');
        await answers('/mode plan');
        await answers('abcdefghi.'.repeat(100));
        await append(
          { role: 'user', content: 'Wait' },
          { role: 'assistant', toolCalls: [{ id: 'call_of_another_model', name: 'shell', arguments: '{}' }] },
        );
        await answers('Never mind');
        await answers('/compact');
        await answers('Go on');
      });
    }

    test('instructions that can never fit give one clear error', async (t) => {
      const { box, client } = await openOnServer(t);
      box.write('AGENTS.md', 'abcdefghi.'.repeat(WINDOW / 4));
      const { sessionId } = await client.newSession();
      await assert.rejects(client.prompt(sessionId, 'Hello'), {
        message: /does not fit the model's window/,
        data: { reason: 'provider' },
      });
    });
  },
);
