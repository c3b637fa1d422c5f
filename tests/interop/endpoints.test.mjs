// How a provider is reached, and what stet learns from it: addresses, keys, `body`, and the list of models.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofKind, sandbox } from '../support/harness.mjs';

const BARE = Object.fromEntries(
  ['PROVIDER', 'BASE_URL', 'MODEL', 'API_KEY', 'CONTEXT_WINDOW'].map((name) => [`STET_${name}`, undefined]),
);

/** A box whose only provider is `work`, at the mock, with these settings. */
async function configured(t, settings = {}) {
  const box = await sandbox(t, { env: BARE });
  const work = { baseUrl: `${box.model.url}/v1`, model: 'mock', ...settings };
  box.write(join(box.home, '.config/stet/config.json'), JSON.stringify({ providers: { work } }));
  return box;
}

async function succeed(box, args = [], options = {}) {
  const { code, stderr } = await box.run(['run', ...args, 'hello'], options);
  assert.equal(code, 0, stderr);
  return box.model.requests.at(-1);
}

const optionsIn = ({ configOptions }, id) => configOptions.find((o) => o.id === id).options.map(({ value }) => value);

describe('addresses and keys', () => {
  const bearer = { authorization: 'Bearer k' };
  for (const [variable, suffix, key, path, headers] of [
    ['OPENAI_BASE_URL', '/gate/v1', 'OPENAI_API_KEY', '/gate/v1/responses', bearer],
    ['ANTHROPIC_BASE_URL', '/gate/', 'ANTHROPIC_API_KEY', '/gate/v1/messages', { 'x-api-key': 'k' }],
    ['ANTHROPIC_BASE_URL', '', 'ANTHROPIC_AUTH_TOKEN', '/v1/messages', bearer],
    ['AZURE_OPENAI_ENDPOINT', '/', 'AZURE_OPENAI_API_KEY', '/openai/v1/responses', { 'api-key': 'k' }],
    ['AWS_BEDROCK_BASE_URL', '/openai/v1', 'AWS_BEARER_TOKEN_BEDROCK', '/openai/v1/responses', bearer],
  ]) {
    test(`${variable} and ${key} are honoured`, async (t) => {
      const box = await sandbox(t, { env: BARE });
      const request = await succeed(box, ['--model', 'm'], { env: { [variable]: box.model.url + suffix, [key]: 'k' } });
      const carried = Object.entries(request.headers).filter(([name]) => /key|authorization/.test(name));
      assert.deepEqual([request.path, Object.fromEntries(carried)], [path, headers]);
    });
  }

  test("a key that stet has no use for reaches the user's own programs, until a session turns to it", async (t) => {
    const box = await configured(t);
    const shared = { GROQ_API_KEY: 'groq-0123456789', ANTHROPIC_AUTH_TOKEN: 'token-0123456789' };
    const env = {
      ...shared,
      STET_MODE: 'auto',
      OPENAI_API_KEY: 'openai-0123456789',
      AWS_BEARER_TOKEN_BEDROCK: 'bedrock-0123456789',
      AWS_BEDROCK_BASE_URL: `${box.model.url}/openai/v1`,
    };
    const command = 'env | grep 0123456789 | cut -d= -f1 | sort';
    const listing = () => box.say({ toolCalls: [{ name: 'shell', arguments: { command } }] });
    const listed = () => box.model.requests.at(-1).messages.at(-1).text.trim().split('\n');
    listing();
    await succeed(box, [], { env });
    assert.deepEqual(listed(), ['ANTHROPIC_AUTH_TOKEN', 'AWS_BEARER_TOKEN_BEDROCK', 'GROQ_API_KEY']);

    const { client, sessionId } = await box.open({ env });
    await client.prompt(sessionId, '/model bedrock/m');
    listing();
    await client.prompt(sessionId, 'list');
    assert.equal(box.model.requests.at(-1).headers.authorization, 'Bearer bedrock-0123456789');
    assert.deepEqual(listed(), ['ANTHROPIC_AUTH_TOKEN', 'GROQ_API_KEY']);
  });

  test('a session from behind a gateway is not sent elsewhere once the variable is gone', async (t) => {
    const box = await sandbox(t, { env: { ...BARE, OPENAI_API_KEY: 'k' } });
    const { client, sessionId } = await box.open({ env: { OPENAI_BASE_URL: `${box.model.url}/v1` } });
    await client.prompt(sessionId, 'one');
    await client.close();
    const openai = { baseUrl: `${box.model.url}/elsewhere/v1` };
    box.write(join(box.home, '.config/stet/config.json'), JSON.stringify({ providers: { openai } }));
    assert.match((await box.run(['run', '--session', sessionId, 'two'])).stderr, /nothing was sent/);
    assert.equal(box.model.requests.length, 1);
  });

  test('the path goes before the query of a base URL', async (t) => {
    const box = await sandbox(t, { env: { STET_PROVIDER: 'azure' } });
    const env = { STET_BASE_URL: `${box.model.url}/openai/deployments/d/?api-version=1` };
    assert.equal((await succeed(box, [], { env })).url, '/openai/deployments/d/chat/completions?api-version=1');
  });

  test("a model's body is merged over its provider's, and null removes a field", async (t) => {
    const box = await configured(t, {
      body: { temperature: 0.2, options: { a: 1, b: 1 }, stream_options: null },
      models: { mock: { body: { options: { b: 2 } } } },
    });
    const { body } = await succeed(box);
    assert.deepEqual([body.temperature, body.options, body.stream_options], [0.2, { a: 1, b: 2 }, undefined]);
  });

  test('apiKeyCommand runs once, and again after a 401, and its token is kept secret', async (t) => {
    const box = await configured(t, { apiKeyCommand: 'echo >> runs; echo "short-lived-$(grep -c "" runs)"' });
    const { client, sessionId } = await box.open();
    await client.prompt(sessionId, 'one');
    box.say({ status: 401 });
    await client.prompt(sessionId, 'two, with short-lived-1');
    const tokens = box.model.requests.map(({ headers }) => headers.authorization.at(-1));
    assert.deepEqual(tokens, ['1', '1', '2']);
    assert.equal(box.model.requests.at(-1).prompt, 'two, with [redacted]');
    box.say({ status: 401 }, { status: 401 });
    await assert.rejects(client.prompt(sessionId, 'three'), { data: { reason: 'auth_required' } });
  });

  for (const [apiKeyCommand, said] of [
    ['echo not signed in >&2; exit 1', /apiKeyCommand failed: not signed in/],
    ['true', /apiKeyCommand printed no key/],
  ]) {
    test(`nothing is sent when apiKeyCommand is \`${apiKeyCommand}\``, async (t) => {
      const box = await configured(t, { apiKeyCommand });
      assert.match((await box.run(['run', 'hello'])).stderr, said);
      assert.deepEqual([box.model.requests, box.model.gets], [[], []]);
    });
  }
});

test('Claude is known behind a prefix, by its way of thinking and its cache marks', async (t) => {
  const box = await sandbox(t, { env: { STET_EFFORT: 'high' } });
  const thinking = async (model) => (await succeed(box, ['--provider', 'anthropic', '--model', model])).body.thinking;
  assert.equal((await thinking('anthropic.claude-opus-4-7')).type, 'adaptive');
  assert.equal((await thinking('bedrock/us.anthropic.claude-haiku-4-5-v1:0')).type, 'enabled');
  const { body } = await succeed(box, ['--model', 'claude-sonnet-5-5']);
  assert.ok(body.cache_control && body.messages[0].content[0].cache_control);
});

describe('the list of models', () => {
  test('is cached, so that the first answer of the next start has it, and a damaged cache is ignored', async (t) => {
    const box = await configured(t);
    box.model.models = ['mock', 'saved-in-zed'];
    await succeed(box);
    await succeed(box);
    assert.equal(box.model.gets.length, 1);
    box.model.models = undefined;
    assert.ok(optionsIn((await box.open()).result, 'model').includes('work/saved-in-zed'));

    const folder = join(box.home, '.cache/stet/models');
    const file = join(folder, readdirSync(folder)[0]);
    for (const damage of [readFileSync(file).subarray(0, 30), '{"models":{"mock":{"contextWindow":0}},"refused":7}']) {
      writeFileSync(file, damage);
      await succeed(box);
    }
  });

  test('is asked for again and awaited before a compaction would rest on a guess', async (t) => {
    const box = await configured(t);
    box.model.reply = () => ({ text: 'ok', usage: { input: 170_000 } });
    const { client, sessionId } = await box.open();
    await client.prompt(sessionId, 'one '.repeat(2000));
    box.model.models = [{ id: 'mock', context_length: 1_000_000 }];
    const { updates } = await client.prompt(sessionId, 'two');
    assert.equal(ofKind(updates, 'usage_update').at(-1).size, 1_000_000);
    await succeed(box, ['--session', sessionId]);
    assert.equal(box.model.requests.length, 3, 'none asks for a summary');
  });

  test("gives Claude's efforts, its way of thinking and its output limit", async (t) => {
    const box = await configured(t, { type: 'anthropic', apiKey: 'k' });
    const yes = { supported: true };
    const capabilities = { thinking: { types: { adaptive: yes, disabled: yes } }, effort: { low: yes, xhigh: yes } };
    box.model.models = [{ id: 'mock', max_input_tokens: 1_000_000, max_tokens: 128_000, capabilities }];
    const { body } = await succeed(box, [], { env: { STET_EFFORT: 'xhigh' } });
    assert.deepEqual([body.max_tokens, body.thinking.type, body.output_config.effort], [128_000, 'adaptive', 'xhigh']);
    assert.equal((await succeed(box, [], { env: { STET_EFFORT: 'none' } })).body.thinking.type, 'disabled');
    assert.deepEqual(optionsIn((await box.open()).result, 'effort'), ['default', 'none', 'low', 'xhigh']);
    assert.match((await box.run(['run', 'hello'], { env: { STET_EFFORT: 'max' } })).stderr, /effort "max"/);
  });
});
