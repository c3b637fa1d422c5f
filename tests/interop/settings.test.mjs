// A session of stet's own agent keeps its provider, model and mode, across windows and runs.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofKind, sandbox, textIn, textOf } from '../support/harness.mjs';
import { startModel } from '../support/model.mjs';
import { shell } from '../support/workbench.mjs';

const touch = { toolCalls: [shell('touch ran')] };
const hasRun = (box) => existsSync(join(box.cwd, 'ran'));
const optionIn = ({ configOptions }, id) => configOptions.find((option) => option.id === id).currentValue;
const onlySession = (box) => box.sql('SELECT id FROM sessions');

/** The box's own mock is the default provider, `cloud`. `local` is a second one, until `configure(false)`. */
async function twoProviders(t) {
  const unset = ['PROVIDER', 'BASE_URL', 'MODEL', 'API_KEY'].map((name) => [`STET_${name}`, undefined]);
  const box = await sandbox(t, { env: Object.fromEntries(unset) });
  const local = await startModel();
  t.after(local.close);
  const provider = ({ url }, ...models) => ({
    baseUrl: `${url}/v1`,
    models: Object.fromEntries(models.map((id) => [id, {}])),
  });
  const configure = (hasLocal) => {
    const providers = {
      cloud: provider(box.model, 'big', 'bigger'),
      ...(hasLocal && { local: provider(local, 'small') }),
    };
    box.write(
      join(box.home, '.config/stet/config.json'),
      JSON.stringify({ provider: 'cloud', model: 'big', providers }),
    );
  };
  configure(true);
  return { box, local, configure };
}

describe('two windows', { concurrency: 4 }, () => {
  test('another window never loosens the mode of this one', async (t) => {
    const box = await sandbox(t);
    const { client: a, sessionId } = await box.open();
    await a.prompt(sessionId, 'one');
    const { client: b } = await box.reopen(sessionId);
    await b.request('session/set_mode', { sessionId, modeId: 'plan' });
    await a.request('session/set_mode', { sessionId, modeId: 'auto' });
    box.say(touch);
    await b.prompt(sessionId, 'two');
    assert.ok(!hasRun(box));
    assert.ok(ofKind(b.updates, 'current_mode_update').every(({ currentModeId }) => currentModeId === 'plan'));
    box.say(touch);
    await a.prompt(sessionId, 'three');
    assert.ok(hasRun(box));
  });

  test("another window's stricter mode and its model are shown before they apply", async (t) => {
    const { box } = await twoProviders(t);
    const { client: a, sessionId } = await box.open({ env: { STET_MODE: 'auto' } });
    await a.prompt(sessionId, 'one');
    const { client: b, result } = await box.reopen(sessionId);
    assert.deepEqual([result.modes.currentModeId, optionIn(result, 'model')], ['auto', 'cloud/big']);
    await a.request('session/set_mode', { sessionId, modeId: 'plan' });
    await a.request('session/set_config_option', { sessionId, configId: 'model', value: 'cloud/bigger' });
    box.say({ text: 'Touching.', ...touch });
    const { updates } = await b.prompt(sessionId, 'two');
    const before = updates.slice(
      0,
      updates.findIndex(({ update }) => update.content?.text === 'Touching.'),
    );
    const shown = ofKind(before, 'config_option_update').at(-1);
    assert.deepEqual([optionIn(shown, 'mode'), optionIn(shown, 'model')], ['plan', 'cloud/bigger']);
    assert.deepEqual([hasRun(box), box.model.requests.at(-1).body.model], [false, 'bigger']);
  });

  test('a session loads while it is being compacted, in that window too, and stays open', async (t) => {
    const box = await sandbox(t);
    const { client: first, sessionId } = await box.open();
    for (const prompt of ['one', 'two']) await first.prompt(sessionId, prompt);
    const client = await box.start();
    let finish;
    box.say(() => new Promise((resolve) => (finish = resolve)));
    const compaction = client.request('_stet/session/compact', { sessionId });
    await client.until(() => finish);
    for (const { updates } of [await box.reopen(sessionId), await client.load(sessionId)])
      assert.equal(textOf(updates, 'user_message_chunk'), 'onetwo');
    assert.equal((await client.messages(sessionId)).length, 4);
    finish('A summary.');
    assert.equal((await compaction).compacted, true);
    assert.equal((await client.prompt(sessionId, 'three')).text, 'ok');
  });
});

describe('a session that is continued', { concurrency: 4 }, () => {
  test('stays with its provider and model, until the user names others', async (t) => {
    const { box, local } = await twoProviders(t);
    await box.run(['run', '--provider', 'local', '--model', 'small', 'one']);
    const sessionId = onlySession(box);
    await box.run(['run', '--session', sessionId, 'two']);
    const { client, result } = await box.reopen(sessionId);
    assert.equal(optionIn(result, 'model'), 'local/small');
    await client.prompt(sessionId, 'three');
    assert.deepEqual(
      local.requests.map(({ prompt, body }) => `${body.model} ${prompt}`),
      ['small one', 'small two', 'small three'],
    );
    assert.equal(box.model.requests.length, 0);

    await box.run(['run', '--session', sessionId, '--provider', 'cloud', '--model', 'bigger', 'four']);
    assert.deepEqual(
      box.model.requests.map(({ body }) => body.model),
      ['bigger'],
    );
  });

  test('goes to no other provider when its own is gone, and says so', async (t) => {
    const { box, configure } = await twoProviders(t);
    await box.run(['run', '--provider', 'local', '--model', 'small', 'private']);
    configure(false);
    const sessionId = onlySession(box);
    const { code, stderr } = await box.run(['run', '--session', sessionId, 'two']);
    assert.notEqual(code, 0);
    assert.match(stderr, /local/);
    const { client } = await box.reopen(sessionId);
    await assert.rejects(client.prompt(sessionId, 'three'), { message: /local/ });
    assert.equal(box.model.requests.length, 0);

    await client.request('session/set_config_option', { sessionId, configId: 'model', value: 'cloud/big' });
    assert.equal((await client.prompt(sessionId, 'four')).text, 'ok');
  });

  test('keeps the mode that it began with', async (t) => {
    const box = await sandbox(t);
    await box.run(['run', '--mode', 'plan', 'one']);
    box.write(join(box.home, '.config/stet/config.json'), '{"mode": "auto"}');
    box.say(touch);
    await box.run(['run', '--session', onlySession(box), 'two']);
    assert.deepEqual([box.model.requests.length, hasRun(box)], [3, false]);
  });

  test('changes nothing under STET_MODE=plan, though it was in auto', async (t) => {
    const box = await sandbox(t);
    const { client, sessionId } = await box.open();
    await client.request('session/set_mode', { sessionId, modeId: 'auto' });
    await client.prompt(sessionId, 'one');
    box.say(touch);
    await box.run(['run', '--session', sessionId, 'two'], { env: { STET_MODE: 'plan' } });
    assert.deepEqual([box.model.requests.length, hasRun(box)], [3, false]);
  });

  test('after kill -9 shows a /steer that had not joined its turn as not sent', async (t) => {
    const box = await sandbox(t);
    const { client, sessionId } = await box.open();
    box.say({ text: 'half', hang: true });
    const turn = client.prompt(sessionId, 'one');
    await client.until(() => textOf(client.updates));
    const lost = Promise.allSettled([turn, client.prompt(sessionId, '/steer use tabs')]);
    await client.request('session/list', {});
    await client.kill();
    await lost;
    const { client: again, updates } = await box.reopen(sessionId);
    assert.match(JSON.stringify(updates), /not sent/i);
    assert.match(JSON.stringify(updates), /use tabs/);
    assert.deepEqual((await again.messages(sessionId)).map(textIn), ['one', 'half']);
  });
});
