// A plugin that keeps the whole transcript itself, and saves it after each turn.
import assert from 'node:assert/strict';
import test from 'node:test';
import { sandbox } from '../support/harness.mjs';

test("saving back what the model was sent keeps the turn's own messages, and its undo", async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const { client, sessionId } = await box.open();
  box.write('a.txt', 'old');
  const edit = { name: 'edit', arguments: { path: 'a.txt', old_text: 'old', new_text: 'new' } };
  box.say({ toolCalls: [{ name: 'read', arguments: { path: 'a.txt' } }] }, { toolCalls: [edit] }, 'done');
  await client.prompt(sessionId, 'change it');
  const own = (await client.messages(sessionId)).map(({ id }) => id);
  const chat = [...JSON.parse(box.model.requests.at(-1).raw).messages.slice(1), { role: 'assistant', content: 'done' }];

  for (const day of ['Monday', 'Tuesday']) {
    const messages = [{ role: 'developer', content: `It is ${day}.` }, ...chat];
    const { ids } = await client.request('_stet/session/save', { sessionId, format: 'openai', messages });
    assert.deepEqual(ids.slice(1), own);
  }
  assert.equal((await client.request('_stet/search', { query: 'change' })).hits.length, 1);
  await client.prompt(sessionId, '/undo');
  assert.equal(box.read('a.txt'), 'old');

  const append = (params) => client.request('_stet/session/append', { sessionId, messages: chat, ...params });
  await assert.rejects(append({ format: 'gemini' }), /`format` must be/);
  await assert.rejects(append({}), /bad `tool_calls`/);
  assert.equal((await append({ format: 'openai' })).ids.length, chat.length);
});
