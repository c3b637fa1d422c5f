// `stet setup` with piped answers, against the mock model server.
import assert from 'node:assert/strict';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { sandbox } from '../support/harness.mjs';

const KEY = 'sk-test-0123456789abcdef';
const NO_MODEL = { STET_PROVIDER: undefined, STET_BASE_URL: undefined, STET_MODEL: undefined, STET_API_KEY: undefined };

async function prepare(t, configuration) {
  const box = await sandbox(t, { env: NO_MODEL });
  const file = (name) => join(box.home, '.config/stet', name);
  if (configuration) box.write(file('config.json'), configuration);
  const setup = async (input, args = [], env = {}) => {
    const { code, stdout, stderr } = await box.run(['setup', ...args], { input, env });
    return { code, output: stdout + stderr };
  };
  return { box, model: box.model, url: `${box.model.url}/v1`, file, read: (name) => box.read(file(name)), setup };
}

test('setup tries the answers, stores the key apart and keeps the other settings', async (t) => {
  const { model, url, file, read, setup } = await prepare(t, '{\n  // mine\n  "mode": "edit",\n}\n');
  model.models = ['first', 'second'];
  const { code, output } = await setup(`OpenAI-Compatible\r\n${url}/\r\n ${KEY} \r\n2\r\n`);

  assert.equal(code, 0, output);
  assert.equal(model.requests[0].headers.authorization, `Bearer ${KEY}`);
  assert.equal(
    read('config.json'),
    `{\n  "provider": "openai-compatible",\n  "model": "second",\n  "baseUrl": "${url}",\n` +
      '  // mine\n  "mode": "edit",\n}\n',
  );
  assert.equal(statSync(file('keys.json')).mode & 0o777, 0o600);
  assert.ok(!output.includes(KEY));

  assert.equal((await setup('\n\n\n\n')).code, 0);
  assert.equal(model.requests[1].headers.authorization, `Bearer ${KEY}`);
  assert.equal(model.requests[1].body.model, 'second');
});

test('setup saves nothing when the key is refused or the answers run out', async (t) => {
  const { model, url, file, setup } = await prepare(t);
  model.reply = () => ({ status: 401, error: `${KEY} is wrong` });
  const refused = await setup(`${KEY}\n`, ['--provider', 'anthropic', '--base-url', url, '--model', 'mock']);
  assert.equal(refused.code, 1);
  assert.match(refused.output, /Nothing was saved.*\[redacted\] is wrong/);

  const cut = await setup(`vllm\n${url}\n`);
  assert.equal(cut.code, 1);
  assert.match(cut.output, /input ended/);
  assert.ok(!existsSync(file('')));
});

test('setup does not send the key of the provider until now to a new one', async (t) => {
  const { model, url, setup } = await prepare(t, '{"provider": "anthropic"}');
  const { code, output } = await setup(`vllm\n${url}\n\nmock\n`, [], { STET_API_KEY: KEY });
  assert.equal(code, 0, output);
  assert.ok(!JSON.stringify([model.gets, model.requests[0].headers]).includes(KEY));
});

test('a running agent takes up what setup saved, and logout removes the key', async (t) => {
  const { box, model, url, file, setup } = await prepare(t);
  const client = await box.start();
  await assert.rejects(client.newSession(), { code: -32000 });
  assert.equal((await setup(`openai-compatible\n${url}\n${KEY}\nmock\n`)).code, 0);

  await client.prompt((await client.newSession()).sessionId, 'Hello');
  assert.equal(model.requests[1].headers.authorization, `Bearer ${KEY}`);
  await client.request('logout', {});
  assert.ok(!existsSync(file('keys.json')));
});
