// stet wrap: whatever an agent keeps by itself, it keeps under stet.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { repository, textOf } from '../support/harness.mjs';
import { seeded } from '../support/random.mjs';
import { contextOf, keeping, outline } from '../support/wrapping.mjs';

const exchanges = (...prompts) => prompts.flatMap((prompt) => [`user: ${prompt}`, `assistant: re: ${prompt}`]);
const warning = /next prompt hands the conversation over/;
const styles = { 'with message ids': { fork: 'point' }, 'with none': { plain: true } };

async function begin(t, options, ...prompts) {
  const box = await keeping(t, options);
  const { client, sessionId } = await box.open(box.wrapped);
  for (const prompt of prompts) await client.prompt(sessionId, prompt);
  return { box, client, sessionId, say: (prompt) => contextOf(client, sessionId, prompt) };
}

/** Takes turns in the agent alone, as its own terminal does. Resolves to the agent's id for the session. */
async function inTerminal(box, id, ...prompts) {
  const { client, sessionId = id } = await (id ? box.reopen(id, box.bare) : box.open(box.bare));
  for (const prompt of prompts) await client.prompt(sessionId, prompt);
  await client.close();
  return sessionId;
}

async function vendorId(box, sessionId) {
  return /^in \S+ it is (\S+)$/m.exec((await box.run(['sessions', 'show', sessionId])).stdout)[1];
}

/** Imports a session of Claude Code's, and gives the agent its own version of it. */
async function importClaudes(box) {
  const file = join(repository, 'tests/fixtures/import/claude.jsonl');
  const ownId = /"sessionId": ?"([^"]+)"/.exec(readFileSync(file, 'utf8'))[1];
  const turn = { prompt: [{ type: 'text', text: 'as the agent has it' }], reply: 'yes', id: 'first' };
  writeFileSync(join(box.folder, `${ownId}.turns`), JSON.stringify([turn]));
  await box.run(['import', file]);
  return { file, ownId };
}

async function listed(client) {
  const ids = [];
  let cursor;
  do {
    const page = await client.request('session/list', { cursor });
    ids.push(...page.sessions.map(({ sessionId }) => sessionId));
    cursor = page.nextCursor;
  } while (cursor);
  return ids.sort();
}

describe("the agent's own sessions", { concurrency: 4 }, () => {
  test('are listed once each, through every page, and one that is deleted stays away', async (t) => {
    const { box, client, sessionId, say } = await begin(t, { fork: 'point', pageSize: 2 }, 'one', 'two', '/undo');
    await say('three');
    const [loaded, unloaded] = [await inTerminal(box, null, 'a'), await inTerminal(box, null, 'b')];
    const all = [sessionId, loaded, unloaded].sort();
    assert.deepEqual(await listed(client), all);
    await client.load(loaded);
    assert.deepEqual(await listed(client), all);
    assert.equal(box.sql(`SELECT title FROM sessions WHERE id = '${loaded}'`), 'On a');

    for (const id of all) await client.request('session/delete', { sessionId: id });
    assert.deepEqual(await listed(client), []);
    assert.deepEqual(box.heard('session/delete'), [{ sessionId: unloaded }]);
    await assert.rejects(client.load(loaded), { code: -32002 });
  });

  for (const [style, options] of Object.entries(styles)) {
    test(`of an agent ${style} load under their own ids, are recorded once, and go on`, async (t) => {
      const box = await keeping(t, options);
      const sessionId = await inTerminal(box, null, 'one', 'one');
      const { client, updates } = await box.reopen(sessionId, box.wrapped);
      assert.deepEqual([textOf(updates, 'user_message_chunk'), textOf(updates)], ['oneone', 're: onere: one']);
      assert.deepEqual(await contextOf(client, sessionId, 'two'), ['one', 'one', 'two']);
      await client.close();
      const { client: again } = await box.reopen(sessionId, box.wrapped);
      assert.deepEqual(outline(await again.messages(sessionId)), exchanges('one', 'one', 'two'));
    });
  }

  test('one that was only listed is forked by the agent', async (t) => {
    const box = await keeping(t, { fork: 'whole' });
    await inTerminal(box, null, 'one');
    const client = await box.start(box.wrapped);
    const [listedId] = await listed(client);
    const { sessionId } = await client.request('session/fork', { sessionId: listedId, cwd: box.cwd });
    await client.load(sessionId);
    assert.deepEqual(await contextOf(client, sessionId, 'two'), ['one', 'two']);
    assert.deepEqual(await listed(client), [listedId, sessionId].sort());
  });

  test('one that is resumed is recorded and not shown, and one that cannot be opened leaves nothing', async (t) => {
    const box = await keeping(t, { exclusive: true });
    const { client: terminal, sessionId } = await box.open(box.bare);
    await terminal.prompt(sessionId, 'one');
    const client = await box.start(box.wrapped);
    const resume = (id) => client.request('session/resume', { sessionId: id, cwd: box.cwd, mcpServers: [] });
    await assert.rejects(resume(sessionId), { message: /in use by another client/ });
    await assert.rejects(resume('never-issued'), { code: -32002 });
    assert.deepEqual([box.sql('SELECT count(*) FROM sessions'), await listed(client)], ['0', [sessionId]]);

    await terminal.close();
    await resume(sessionId);
    await client.prompt(sessionId, 'two');
    assert.equal(textOf(client.updates), 're: two');
    assert.deepEqual(outline(await client.messages(sessionId)), exchanges('one', 'two'));
  });

  test("one that was imported goes on in the agent's own session, under either id", async (t) => {
    const box = await keeping(t, { name: 'claude-agent-acp' });
    const { ownId } = await importClaudes(box);
    const { client } = await box.reopen(ownId, box.wrapped);
    const [sessionId, ...others] = await listed(client);
    assert.deepEqual([await contextOf(client, ownId, 'two'), others], [['as the agent has it', 'two'], []]);
    assert.deepEqual(new Set(client.updates.map((update) => update.sessionId)), new Set([ownId]));
    await client.load(sessionId);
    assert.deepEqual(await contextOf(client, sessionId, 'three'), ['as the agent has it', 'two', 'three']);
  });

  test('one that was deleted after an undo is imported as one, and the undone copy is archived', async (t) => {
    const { box, client, sessionId } = await begin(t, { fork: 'point' }, 'one', 'two');
    const ids = [await vendorId(box, sessionId)];
    for (const prompt of ['/undo', 'three']) await client.prompt(sessionId, prompt);
    ids.push(await vendorId(box, sessionId));
    await client.request('session/delete', { sessionId });
    for (const id of ids) {
      const message = { role: 'user', content: id };
      const record = { type: 'user', sessionId: id, uuid: id, parentUuid: null, message };
      await box.run(['import', box.write(`${id}.jsonl`, JSON.stringify(record))]);
    }
    assert.equal(box.sql("SELECT archived || ' ' || title FROM sessions ORDER BY key"), `1 ${ids[0]}\n0 ${ids[1]}`);
  });

  test('one that release 1 imported goes on there too, and an import leaves it alone from then on', async (t) => {
    const box = await keeping(t, { name: 'claude-agent-acp' });
    const { file, ownId } = await importClaudes(box);
    box.sql('UPDATE natives SET revision = NULL');
    const { client } = await box.reopen(ownId, box.wrapped);
    assert.deepEqual(await contextOf(client, ownId, 'two'), ['as the agent has it', 'two']);
    const before = await client.messages(ownId);
    await box.run(['import', file]);
    assert.deepEqual([(await listed(client)).length, await client.messages(ownId)], [1, before]);
  });
});

describe('going on in the same session', { concurrency: 4 }, () => {
  for (const ending of ['kill', 'close']) {
    test(`after a ${ending} in mid-turn`, async (t) => {
      const { box, client, sessionId } = await begin(t, {}, 'one');
      client.prompt(sessionId, 'hang').catch(() => {});
      await client.until(() => textOf(client.updates).endsWith('half'));
      await (ending === 'kill' ? client.kill() : client.request('session/close', { sessionId }));
      const { client: again } = await box.reopen(sessionId, box.wrapped);
      assert.deepEqual(await contextOf(again, sessionId, 'two'), ['one', 'hang', 'two']);
      assert.deepEqual(outline(await again.messages(sessionId)).slice(2, 5), [
        'user: hang',
        'assistant: half',
        'user: two',
      ]);
    });
  }

  test('a prompt that never reached the agent is passed on after a restart', async (t) => {
    const { box, client, sessionId, say } = await begin(t, {}, 'one');
    await assert.rejects(say('refuse'));
    await client.close();
    const { client: again } = await box.reopen(sessionId, box.wrapped);
    assert.deepEqual(await contextOf(again, sessionId, 'two'), ['one', ['refuse'], 'two']);
  });

  for (const [style, options] of Object.entries(styles)) {
    test(`turns from the terminal of an agent ${style} are caught up on load, even repeated ones`, async (t) => {
      const { box, client, sessionId } = await begin(t, options, 'go on', 'hang on', 'go on');
      await client.close();
      await inTerminal(box, await vendorId(box, sessionId), 'go on', 'there');
      const { client: again, updates } = await box.reopen(sessionId, box.wrapped);
      const all = ['go on', 'hang on', 'go on', 'go on', 'there'];
      assert.equal(textOf(updates, 'user_message_chunk'), all.join(''));
      assert.deepEqual(outline(await again.messages(sessionId)), exchanges(...all));
      for (const prompt of ['oops', '/undo']) await again.prompt(sessionId, prompt);
      assert.deepEqual((await contextOf(again, sessionId, 'last')).flat(), [...all, 'last']);
    });

    test(`two windows on an agent ${style} share its session`, async (t) => {
      const { box, sessionId, say } = await begin(t, options, 'one');
      const { client: second } = await box.reopen(sessionId, box.wrapped);
      await second.prompt(sessionId, 'two');
      assert.deepEqual(await say('three'), ['one', 'two', 'three']);
      assert.deepEqual(await contextOf(second, sessionId, 'four'), ['one', 'two', 'three', 'four']);
    });
  }

  test('two windows on an agent that shares no session pass on only the missing turns', async (t) => {
    const { box, sessionId, say } = await begin(t, { exclusive: true, fork: 'whole' }, 'one');
    const { client: second } = await box.reopen(sessionId, box.wrapped);
    assert.deepEqual(await contextOf(second, sessionId, 'two'), ['one', 'two']);
    assert.deepEqual(await say('three'), ['one', ['two'], 'three']);
    assert.deepEqual(await contextOf(second, sessionId, 'four'), ['one', 'two', ['three'], 'four']);
  });

  test("they are caught up on a resume too, and the agent's id names the session on the command line", async (t) => {
    const { box, client, sessionId } = await begin(t, {}, 'one');
    await client.close();
    const id = await inTerminal(box, await vendorId(box, sessionId), 'there');
    const again = await box.start(box.wrapped);
    await again.request('session/resume', { sessionId, cwd: box.cwd, mcpServers: [] });
    await again.prompt(sessionId, 'two');
    assert.deepEqual(outline(await again.messages(sessionId)), exchanges('one', 'there', 'two'));
    assert.equal(await vendorId(box, id), id);
  });

  test('turns from the terminal are caught up once after a compaction there, or after an undo here', async (t) => {
    const { box, client, sessionId } = await begin(t, { fork: 'point' }, 'one', 'two', '/undo');
    await client.close();
    const id = await vendorId(box, sessionId);
    const afterLoad = async () => {
      const { client: again } = await box.reopen(sessionId, box.wrapped);
      const lines = outline(await again.messages(sessionId));
      await again.close();
      return lines.map((line) => line.replace(/^(summary).*/, '$1'));
    };
    await inTerminal(box, id, 'three');
    assert.deepEqual(await afterLoad(), exchanges('one', 'three'));
    await inTerminal(box, id, '/compact', 'four');
    const all = [...exchanges('one', 'three'), 'summary', ...exchanges('four')];
    assert.deepEqual([await afterLoad(), await afterLoad()], [all, all]);
  });

  test('/clear outlasts a restart, and can be undone', async (t) => {
    const { box, client, sessionId, say } = await begin(t, {}, 'old');
    const [wayBack] = /\/restore \d+/.exec((await client.prompt(sessionId, '/clear')).text);
    assert.deepEqual(await say('new'), ['new']);
    await client.close();
    const { client: again } = await box.reopen(sessionId, box.wrapped);
    assert.deepEqual(await contextOf(again, sessionId, 'more'), ['new', 'more']);
    await again.prompt(sessionId, wayBack);
    assert.deepEqual(await contextOf(again, sessionId, 'back'), ['old', 'back']);
    assert.doesNotMatch(textOf([...client.updates, ...again.updates]), warning);
  });
});

describe('going back', { concurrency: 4 }, () => {
  test('undo, retry and rewind fork the agent at that reply, with no warning', async (t) => {
    const { client, say } = await begin(t, { fork: 'point' }, 'one', 'two', 'three', '/undo');
    assert.deepEqual(await say('four'), ['one', 'two', 'four']);
    assert.deepEqual(await say('/retry'), ['one', 'two', 'four']);
    await say('/rewind 2');
    assert.deepEqual(await say('five'), ['one', 'five']);
    assert.doesNotMatch(textOf(client.updates), /hand/);
  });

  for (const options of [{ plain: true }, { name: 'OpenCode', fork: 'whole' }]) {
    test(`with ${JSON.stringify(options)} an undo warns of its cost, and a way back costs nothing`, async (t) => {
      const { box, client, sessionId, say } = await begin(t, options, 'one', 'two');
      const { revision } = await client.request('_stet/session/messages', { sessionId });
      assert.match((await client.prompt(sessionId, '/undo')).text, warning);
      assert.doesNotMatch((await client.prompt(sessionId, '/redo')).text, warning);
      assert.deepEqual(await say('three'), ['one', 'two', 'three']);
      await say('/undo 2');
      assert.deepEqual(await say('four'), [['one'], 'four']);
      await say(`/restore ${revision + 4}`);
      assert.deepEqual(await say('five'), ['one', 'two', 'three', 'five']);
      assert.deepEqual(box.heard('session/fork'), []);
    });
  }

  test('a fork that ignores its point is not used, and not listed', async (t) => {
    const { client, sessionId, say } = await begin(t, { fork: 'whole' }, 'one', 'secret', '/undo');
    assert.deepEqual(await say('two'), [['one'], 'two']);
    assert.deepEqual(await listed(client), [sessionId]);
  });

  test('what a save took out of the middle is not brought back by a fork at a later reply', async (t) => {
    const { client, sessionId, say } = await begin(t, { fork: 'point' }, 'one', 'secret', 'three');
    const messages = await client.messages(sessionId);
    messages.splice(2, 2);
    await client.request('_stet/session/save', { sessionId, messages });
    assert.deepEqual(await say('four'), ['one', ['three'], 'four']);
  });

  test("the editor's fork, at the tip or at a reply, is the agent's own", async (t) => {
    const { box, client, sessionId, say } = await begin(t, { fork: 'point' }, 'one', 'two');
    const fork = async (_meta) => (await client.request('session/fork', { sessionId, cwd: box.cwd, _meta })).sessionId;
    const messageId = (await client.messages(sessionId))[1].id;
    const [whole, part] = [await fork(), await fork({ jetbrains: { air: { fork: { version: 1, messageId } } } })];
    assert.deepEqual(await listed(client), [sessionId, whole, part].sort());
    assert.deepEqual(await say('three'), ['one', 'two', 'three']);
    assert.deepEqual(await contextOf(client, whole, 'four'), ['one', 'two', 'four']);
    assert.deepEqual(await contextOf(client, part, 'five'), ['one', 'five']);
    assert.deepEqual(outline(await client.messages(part)), exchanges('one', 'five'));
  });

  test("the transcript follows Qwen Code's own rewind", async (t) => {
    const { client, sessionId, say } = await begin(t, {}, 'one', 'two', 'three');
    await client.request('rewindSession', { sessionId, targetTurnIndex: 1 });
    assert.deepEqual(await say('four'), ['one', 'four']);
    assert.deepEqual(outline(await client.messages(sessionId)), exchanges('one', 'four'));
    await say('/undo');
    await assert.rejects(client.request('rewindSession', { sessionId, targetTurnIndex: 0 }), {
      message: /Use \/rewind/,
    });
  });

  for (const options of [{ fork: 'point' }, { fork: 'point', exclusive: true }]) {
    test(`with ${JSON.stringify(options)}, the model has the transcript after any commands`, async (t) => {
      const random = seeded(15);
      const { box, client, sessionId } = await begin(t, options, 'first');
      const windows = [client, (await box.reopen(sessionId, box.wrapped)).client];
      for (let step = 0; step < 24; step++) {
        const window = windows[random(2)];
        const command = ['/undo', '/redo', `/restore ${1 + random(2 * step + 2)}`, '/undo 2'][random(6)];
        if (command) await window.prompt(sessionId, command);
        const context = await contextOf(window, sessionId, `step ${step}`);
        const prompts = outline(await window.messages(sessionId)).filter((line) => line.startsWith('user'));
        assert.deepEqual(
          context.flat().map((words) => `user: ${words}`),
          prompts,
        );
      }
    });
  }
});
