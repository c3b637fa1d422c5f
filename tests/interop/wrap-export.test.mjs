// A wrapped session that moves to another store goes on in the agent's own session.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { repository } from '../support/harness.mjs';
import { contextOf, keeping } from '../support/wrapping.mjs';

const recordsOf = (text) => text.trim().split('\n').map((line) => JSON.parse(line));
const linesOf = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
const schema = (name) => JSON.parse(readFileSync(join(repository, 'schema', name), 'utf8'));

/** A wrapped session with these prompts, and a second store beside its own. */
async function begin(t, ...prompts) {
  const box = await keeping(t, { fork: 'point' });
  const other = join(box.root, 'other.db');
  const wrappedThere = { ...box.wrapped, env: { ...box.wrapped.env, STET_DB: other } };
  const { client, sessionId } = await box.open(box.wrapped);
  for (const prompt of prompts) await client.prompt(sessionId, prompt);
  const output = async (args, input) => {
    const { code, stdout, stderr } = await box.run(args, { input });
    assert.equal(code, 0, stderr);
    return stdout;
  };
  return {
    box,
    client,
    sessionId,
    other,
    exportHere: () => output(['export', sessionId]),
    exportThere: (id = sessionId) => output(['export', id, '--db', other]),
    importThere: async (text) => recordsOf(await output(['import', '-', '--json', '--db', other], text)),
    /** Resolves to what the agent's model has at the last prompt. */
    async sayThere(id, ...words) {
      const { client: there } = await box.reopen(id, wrappedThere);
      let context;
      for (const prompt of words) context = await contextOf(there, id, prompt);
      await there.close();
      return context;
    },
  };
}

describe("the agent's own ids", { concurrency: 4 }, () => {
  test('follow an export, also the one that an undo left', async (t) => {
    const prompts = ['one', 'two', '/undo', 'three'];
    const { sessionId, exportHere, exportThere, importThere, sayThere } = await begin(t, ...prompts);
    const exported = await exportHere();
    assert.equal(recordsOf(exported)[1].natives.length, 2);
    const ajv = new Ajv({ strict: false, validateFormats: false });
    ajv.addSchema(schema('message.schema.json'), 'message.schema.json');
    assert.ok(ajv.validate(schema('export.schema.json'), recordsOf(exported)[1]), ajv.errorsText());
    await importThere(exported);
    assert.equal(await exportThere(), exported);
    assert.deepEqual(await sayThere(sessionId, 'four'), ['one', 'three', 'four']);
  });

  test('follow a longer copy', async (t) => {
    const { client, sessionId, exportHere, exportThere, importThere, sayThere } = await begin(t, 'one');
    await importThere(await exportHere());
    await client.prompt(sessionId, 'two');
    const longer = await exportHere();
    assert.equal((await importThere(longer))[0].outcome, 'extended');
    assert.equal(await exportThere(), longer);
    assert.deepEqual(await sayThere(sessionId, 'three'), ['one', 'two', 'three']);
  });

  test('are read from the settings in an export of release 1', async (t) => {
    const { sessionId, exportHere, exportThere, importThere, sayThere } = await begin(t, 'one');
    const records = recordsOf(await exportHere());
    const [{ nativeId, agent, revision }] = records[1].natives;
    delete records[1].natives;
    records[1].settings = { inner: { agent, sessionId: nativeId, revision, handedOver: false } };
    await importThere(linesOf(records));
    assert.deepEqual(recordsOf(await exportThere()), records);
    assert.deepEqual(await sayThere(sessionId, 'two'), ['one', 'two']);
  });

  test('stay with the session that holds them when a copy becomes a fork', async (t) => {
    const { client, sessionId, exportHere, exportThere, importThere, sayThere } = await begin(t, 'one');
    await importThere(await exportHere());
    await client.prompt(sessionId, 'here');
    await sayThere(sessionId, '/undo');
    await sayThere(sessionId, 'there');
    const before = await exportThere();
    const [fork] = await importThere(await exportHere());
    assert.deepEqual([fork.outcome, await exportThere()], ['forked', before]);
    assert.equal(recordsOf(await exportThere(fork.sessionId))[1].natives, undefined);
    assert.deepEqual(await sayThere(fork.sessionId, 'on'), ['one', ['here'], 'on']);
  });

  for (const [damage, isLost] of Object.entries({
    'a message': ({ position }) => position === 1,
    'its last turn': ({ position, revision }) => position >= 2 || revision > 2,
  })) {
    test(`are left out of a file that has lost ${damage}`, async (t) => {
      const { exportHere, exportThere, importThere } = await begin(t, 'one', 'two');
      await importThere(linesOf(recordsOf(await exportHere()).filter((record) => !isLost(record))));
      assert.equal(recordsOf(await exportThere())[1].natives, undefined);
    });
  }

  test('are reported if malformed, and one that the agent lacks gives a hand-over', async (t) => {
    const { sessionId, exportHere, importThere, sayThere } = await begin(t, 'one');
    const records = recordsOf(await exportHere());
    records[1].natives = [{ agent: 7 }, { ...records[1].natives[0], nativeId: 'on-another-machine' }];
    const [skipped, session] = await importThere(linesOf(records));
    assert.deepEqual([skipped.type, skipped.line, session.outcome], ['skipped', 2, 'added']);
    assert.deepEqual(await sayThere(sessionId, 'two'), [['one'], 'two']);
  });

  test('are kept by stet recover', async (t) => {
    const { box, client, sessionId, other, exportHere, exportThere, sayThere } = await begin(t, 'one');
    await client.close();
    assert.equal((await box.run(['recover', other])).code, 0);
    assert.equal(await exportThere(), await exportHere());
    assert.deepEqual(await sayThere(sessionId, 'two'), ['one', 'two']);
  });
});
