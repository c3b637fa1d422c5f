// Undo, files, forks, search and reactions, as a user meets them.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { ofKind, sandbox, textIn, textOf } from '../support/harness.mjs';

const call = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const sentText = (box) =>
  box.model.requests
    .at(-1)
    .messages.filter((m) => m.role !== 'system')
    .map((m) => m.text);

async function withTurns(t, prompts, options) {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const { client, sessionId } = await box.open(options);
  for (const prompt of prompts) {
    box.say(`re ${prompt}`);
    await client.prompt(sessionId, prompt);
  }
  const send = async (text) => (await client.prompt(sessionId, text)).text;
  const texts = async (params) => (await client.messages(sessionId, params)).map(textIn);
  const request = (method, params) => client.request(method, { sessionId, ...params });
  return { box, client, sessionId, send, texts, request };
}

test('undo and redo walk a stack, and neither they nor their replies reach the model', async (t) => {
  const { box, send, texts } = await withTurns(t, ['a', 'b', 'c']);
  assert.match(await send('/undo'), /before "c"\. 2 messages are set aside/);
  await send('/undo 2');
  assert.deepEqual(await texts(), []);
  assert.equal((await texts({ view: 'audit' })).length, 6);
  await send('/redo');
  assert.deepEqual(await texts(), ['a', 're a', 'b', 're b']);
  await send('/redo');
  assert.equal((await texts()).length, 6);
  assert.match(await send('/redo'), /nothing to redo/);
  await send('/undo');
  await send('d');
  assert.deepEqual(sentText(box), ['a', 're a', 'b', 're b', 'd']);
  assert.match(await send('/redo'), /nothing to redo/);
});

test('a command that cannot be carried out says why and changes nothing', async (t) => {
  const { send, request } = await withTurns(t, ['a']);
  const answers = {
    '/undo 2': /only 1 turn/,
    '/undo 0': /from 1 up/,
    '/undo two': /neither a number/,
    '/rewind 9': /1 to 1/,
    '/restore 99': /no revision 99/,
    '/restore': /takes a revision/,
    '/search': /takes the words/,
    '/fork 5': /1 to 1/,
    '/react': /takes an emoji/,
    '/steer': /takes the words/,
    '/mode loud': /no mode/,
    '/undoo': /Unknown command/,
    '/reset the counter': /takes no words/,
    '/redo 2': /takes no number/,
    '/retry 2': /takes no number/,
    '/search --here': /takes the words/,
  };
  for (const [command, answer] of Object.entries(answers)) assert.match(await send(command), answer);
  assert.equal((await request('_stet/session/messages')).revision, 2);
});

test('rewind lists the prompts and goes back to one, and history shows the way back', async (t) => {
  const { send, texts } = await withTurns(t, ['a', 'b', 'c']);
  assert.match(await send('/rewind'), /1\. a\n2\. b\n3\. c/);
  await send('/rewind 2');
  assert.deepEqual(await texts(), ['a', 're a']);
  assert.match(await send('/history'), /- 7: rewind, 2 messages.*\n- 6: "c", 6 messages/);
  await send('/restore 6');
  assert.equal((await texts()).length, 6);
});

test('retry asks again once, and keeps the first answer set aside', async (t) => {
  const { box, send, texts } = await withTurns(t, ['a', 'b']);
  box.say('better');
  assert.match(await send('/retry'), /better$/);
  assert.deepEqual(sentText(box), ['a', 're a', 'b']);
  assert.deepEqual(await texts(), ['a', 're a', 'b', 'better']);
  assert.ok((await texts({ view: 'audit' })).includes('re b'));
});

test('reset gives a clean context in the same session', async (t) => {
  const { box, sessionId, send } = await withTurns(t, ['a']);
  assert.match(await send('/reset'), /\/restore 2/);
  await send('b');
  assert.deepEqual(sentText(box), ['b']);
  assert.equal(textOf((await box.reopen(sessionId)).updates), 're aok');
});

test('the extension methods rewind, check the revision, and restore', async (t) => {
  const { client, sessionId, texts, request } = await withTurns(t, ['a', 'b'], {
    capabilities: { _meta: { stet: {} } },
  });
  const [, reply, second] = await client.messages(sessionId);
  await assert.rejects(request('_stet/session/rewind', { messageId: reply.id }), { code: -32602 });
  await assert.rejects(request('_stet/session/rewind', { messageId: second.id, expectedRevision: 3 }), {
    data: { reason: 'conflict', revision: 4 },
  });
  const { revision, count, message } = await request('_stet/session/rewind', {
    messageId: second.id,
    expectedRevision: 4,
  });
  assert.deepEqual([revision, count, message.id], [5, 2, second.id]);
  assert.deepEqual(
    client.strays.map((line) => JSON.parse(line).params),
    [{ sessionId, revision: 5 }],
  );
  assert.deepEqual(await request('_stet/session/restore', { revision: 4 }), { revision: 6 });
  assert.deepEqual(await texts(), ['a', 're a', 'b', 're b']);
  const page = await request('_stet/session/revisions', { limit: 2 });
  assert.deepEqual([page.revisions.map((r) => r.cause), page.hasMore], [['restore', 'rewind'], true]);
  assert.equal((await request('_stet/session/revisions', { before: 2 })).hasMore, false);
});

test('files go back with undo and forward with redo, in another process too', async (t) => {
  const { box, sessionId, send } = await withTurns(t, []);
  box.write('a.txt', 'one\n');
  box.say(
    call('edit', { path: 'a.txt', old_text: 'one', new_text: 'two' }),
    call('edit', { path: 'a.txt', old_text: 'two', new_text: 'three' }),
    call('write', { path: 'new/b.txt', content: 'b' }),
    call('shell', { command: 'true' }),
  );
  await send('change them');
  const { client } = await box.reopen(sessionId);
  assert.match(
    (await client.prompt(sessionId, '/undo')).text,
    /Files put back:[^]*a\.txt[^]*ran 1 command, whose effects are not undone/,
  );
  assert.deepEqual([box.read('a.txt'), existsSync(join(box.cwd, 'new/b.txt'))], ['one\n', false]);
  await client.prompt(sessionId, '/redo');
  assert.deepEqual([box.read('a.txt'), box.read('new/b.txt')], ['three\n', 'b']);
  await client.prompt(sessionId, '/undo --keep-files');
  assert.equal(box.read('a.txt'), 'three\n');
});

test('a command that was not allowed is not said to have run', async (t) => {
  const { box, client, send } = await withTurns(t, []);
  client.handlers['session/request_permission'] = () => ({ outcome: { outcome: 'selected', optionId: 'reject_once' } });
  box.say(call('shell', { command: 'false' }), 'ok', call('shell', { command: 'true' }));
  for (const prompt of ['fails', '/mode ask', 'is refused']) await send(prompt);
  assert.match(await send('/undo 2'), /ran 1 command,/);
});

test('a file that has changed since is left alone and named', async (t) => {
  const { box, send } = await withTurns(t, []);
  box.say(call('write', { path: 'a.txt', content: 'agent' }), call('write', { path: 'b.txt', content: 'agent' }));
  await send('write');
  box.write('a.txt', 'mine');
  assert.match(await send('/undo'), /left alone:\n- .*a\.txt \(it has changed since\)/);
  assert.deepEqual([box.read('a.txt'), existsSync(join(box.cwd, 'b.txt'))], ['mine', false]);
});

test("a file that holds stet's key is not copied into the store, and undo says so", async (t) => {
  const key = 'sk-test-0123456789abcdef';
  const { box, send } = await withTurns(t, [], { env: { STET_API_KEY: key } });
  box.write('.env', `KEY=${key}\nDEBUG=0\n`);
  box.say(call('edit', { path: '.env', old_text: 'DEBUG=0', new_text: 'DEBUG=1' }));
  await send(`turn debugging on; the key is ${key}`);
  assert.match(await send('/undo'), /left alone:\n- .*\.env \(it holds a key/);
  assert.equal(box.read('.env'), `KEY=${key}\nDEBUG=1\n`);
  assert.equal(await send(`/title ${key}`), 'The title is "[redacted]".');
  assert.equal(box.sql(`SELECT count(*) FROM blobs WHERE instr(data, '${key}')`), '0');
  assert.ok(!(await box.run(['export', '--all'])).stdout.includes(key));
});

test('the plan follows the transcript', async (t) => {
  const { box, client, sessionId, send } = await withTurns(t, []);
  const plan = (content) => ({ entries: [{ content, priority: 'high', status: 'pending' }] });
  box.say(call('plan', plan('first')), 'ok', call('plan', plan('second')));
  await send('a');
  await send('b');
  const shownAfter = async (command) =>
    ofKind((await client.prompt(sessionId, command)).updates, 'plan').map((p) => p.entries[0]?.content);
  assert.deepEqual(await shownAfter('/undo'), ['first']);
  assert.deepEqual(await shownAfter('/undo'), [undefined]);
  assert.deepEqual(await shownAfter('/redo'), ['first']);
  assert.deepEqual(await shownAfter('/reset'), [undefined]);
});

test('a fork shares bodies, pins and reactions, and outlives its parent', async (t) => {
  const { box, client, sessionId, request } = await withTurns(t, ['a', 'b']);
  const messages = await client.messages(sessionId);
  await request('_stet/message/react', { messageId: messages[1].id, emoji: '👍' });
  const fork = (await request('session/fork', { cwd: box.cwd, _meta: { stet: { beforeMessageId: messages[2].id } } }))
    .sessionId;
  assert.equal(box.sql('SELECT count(*) FROM messages'), '4');
  assert.equal(box.sql(`SELECT parent, parent_kind FROM sessions WHERE id = '${fork}'`), `${sessionId}|fork`);
  await request('session/delete');
  const kept = await client.messages(fork);
  assert.deepEqual(
    kept.map((m) => [m.id, m.reactions.length]),
    [
      [messages[0].id, 0],
      [messages[1].id, 1],
    ],
  );
  box.write('AGENTS.md', 'written after the pin');
  await client.prompt(fork, 'c');
  const [first, last] = [box.model.requests[0], box.model.requests.at(-1)];
  assert.deepEqual([last.system, last.body.tools], [first.system, first.body.tools]);
});

test('/fork and /title show up in the list', async (t) => {
  const { client, sessionId, send } = await withTurns(t, ['a', 'b']);
  const { updates } = await client.prompt(sessionId, '/title  A better\nname ');
  assert.equal(ofKind(updates, 'session_info_update')[0].title, 'A better name');
  const [, fork] = /session ([0-9a-f-]+)/.exec(await send('/fork 2'));
  assert.deepEqual((await client.messages(fork)).map(textIn), ['a', 're a']);
  assert.deepEqual(
    (await client.request('session/list', {})).sessions.map((s) => s.title),
    ['A better name', 'A better name'],
  );
});

test('search finds set-aside messages, and the tool keeps to its workspace unless told', async (t) => {
  const { box, client, send } = await withTurns(t, ['the Café menu']);
  const other = (await client.newSession({ cwd: box.home })).sessionId;
  await client.prompt(other, 'cafe elsewhere');
  await send('/undo');
  assert.match(await send('/search CAFE'), /elsewhere[^]*This session, .* \(set aside\): .*the Café menu/);
  assert.doesNotMatch(await send('/search --here cafe'), /elsewhere/);
  assert.match(await send('/search NEAR( "x" OR *'), /Nothing in the history/);
  box.say(call('search_history', { query: 'cafe' }), call('search_history', { query: 'cafe', everywhere: true }));
  await send('recall');
  const [here, everywhere] = box.model.requests
    .at(-1)
    .messages.filter((m) => m.role === 'tool')
    .map((m) => m.text);
  assert.deepEqual([/menu/.test(here), /elsewhere/.test(here), /elsewhere/.test(everywhere)], [true, false, true]);
});

test('what is hidden from the model is found by the user, and not by the tool', async (t) => {
  const { box, client, sessionId, send } = await withTurns(t, ['a plain memo']);
  await client.request('_stet/session/append', {
    sessionId,
    messages: [{ role: 'user', content: 'a private memo', audience: ['user'] }],
  });
  assert.match(await send('/search memo'), /private/);
  box.say(call('search_history', { query: 'memo' }));
  await send('recall');
  const { messages, raw } = box.model.requests.at(-1);
  assert.match(messages.at(-1).text, /plain memo/);
  assert.doesNotMatch(raw, /private memo/);
});

test('a reaction is told to the model once, after a restart too, without changing what came before', async (t) => {
  const { box, sessionId, send } = await withTurns(t, ['a']);
  await send('/react 👎');
  await send('/react 👍');
  const { client } = await box.reopen(sessionId);
  await client.prompt(sessionId, 'b');
  await client.prompt(sessionId, 'c');
  const told = () =>
    sentText(box)
      .join('\n')
      .match(/reacted with \S+/g);
  assert.deepEqual(told(), ['reacted with 👍']);
  assert.deepEqual(sentText(box).slice(0, 2), ['a', 're a']);
  const [, reply] = await client.messages(sessionId);
  await client.request('_stet/message/react', { sessionId, messageId: reply.id, emoji: '🎉' });
  await client.prompt(sessionId, 'd');
  assert.deepEqual(told(), ['reacted with 👍', 'reacted with 🎉']);
  assert.equal(textOf((await box.reopen(sessionId)).updates, 'user_message_chunk'), 'abcd');
});

test('the react tool aims at the latest visible prompt, and a message of another session is refused', async (t) => {
  const { box, client, sessionId, send, request } = await withTurns(t, ['a']);
  await send('/react 👍');
  box.say(call('react', { emoji: '🎉' }));
  await send('b');
  const prompt = (await client.messages(sessionId)).find((m) => textIn(m) === 'b');
  assert.deepEqual(prompt.reactions, [{ author: 'agent', emoji: '🎉' }]);
  const other = (await client.newSession()).sessionId;
  await assert.rejects(request('_stet/message/react', { sessionId: other, messageId: prompt.id, emoji: '👍' }), {
    code: -32002,
  });
  await request('_stet/message/react', { messageId: prompt.id, emoji: '👍' });
  assert.deepEqual(
    (await request('_stet/message/react', { messageId: prompt.id, emoji: null })).reactions,
    prompt.reactions,
  );
});
