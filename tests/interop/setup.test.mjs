// `stet setup` with piped answers, against the mock model server.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'node:test';
import { fileURLToPath } from 'node:url';
import { startModel } from '../support/model.mjs';

const stet = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
const KEY = 'sk-test-0123456789abcdef';

async function prepare(t, configuration) {
  const home = mkdtempSync(join(tmpdir(), 'stet-setup-'));
  const model = await startModel();
  t.after(() => (rmSync(home, { recursive: true }), model.close()));
  const file = (name) => join(home, '.config/stet', name);
  if (configuration) {
    mkdirSync(file(''), { recursive: true });
    writeFileSync(file('config.json'), configuration);
  }
  const setup = (answers, args = [], env = {}) => new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, output: stdout + stderr });
    execFile(stet, ['setup', ...args], { env: { HOME: home, ...env } }, done).stdin.on('error', () => {}).end(answers);
  });
  return { model, url: `${model.url}/v1`, file, read: (name) => readFileSync(file(name), 'utf8'), setup };
}

test('setup tries the answers, stores the key apart and keeps the other settings', async (t) => {
  const { model, url, file, read, setup } = await prepare(t, '{\n  // mine\n  "mode": "edit",\n}\n');
  model.models = ['first', 'second'];
  const { code, output } = await setup(`OpenAI-Compatible\r\n${url}/\r\n ${KEY} \r\n2\r\n`);

  assert.equal(code, 0, output);
  assert.equal(model.requests[0].headers.authorization, `Bearer ${KEY}`);
  assert.equal(read('config.json'),
    `{\n  "provider": "openai-compatible",\n  "model": "second",\n  "baseUrl": "${url}",\n  // mine\n  "mode": "edit",\n}\n`);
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
