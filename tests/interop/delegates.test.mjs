// Tasks in child sessions: their permissions, their end, their results and their undoing.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { ofKind, sandbox, textOf } from '../support/harness.mjs';

const call = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const last = (box) => box.model.requests.at(-1);
const isDelegate = (request) => !request.tools.includes('delegate');

/** A turn has left a background delegate, whose model waits for `answer`. `script` holds the parent's replies. */
async function withBackgroundTask(t) {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const script = [call('delegate', { task: 'dig', background: true })];
  let answer;
  box.model.reply = (request) => {
    const next = isDelegate(request) ? new Promise((resolve) => (answer = resolve)) : (script.shift() ?? 'ok');
    return typeof next === 'function' ? next() : next;
  };
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'go');
  await client.until(() => answer);
  const finish = async (text) => {
    answer(text);
    await client.until(() => box.sql(`SELECT count(*) FROM messages WHERE body LIKE '%${text}%'`) === '1');
  };
  return { box, client, sessionId, script, answer, finish, request: box.model.requests.find(isDelegate) };
}

test("a delegate works in a hidden session under its parent's permissions, and its edits can be undone", async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  box.say(call('delegate', { task: 'write a.txt' }), call('write', { path: 'a.txt', content: 'hi' }), 'REPORT', 'done');
  const { updates, text } = await client.prompt(sessionId, 'go');
  assert.deepEqual([text, box.read('a.txt'), last(box).messages.at(-1).text], ['done', 'hi', 'REPORT']);
  const [{ toolCallId }, ...others] = ofKind(updates, 'tool_call');
  assert.deepEqual(
    [others, client.calls.map(({ params }) => [params.sessionId, params.toolCall.toolCallId])],
    [[], [[sessionId, toolCallId]]],
  );
  assert.ok(
    ofKind(updates, 'tool_call_update').some((u) => !u.status && JSON.stringify(u.content).includes('a.txt')),
    'progress is shown',
  );
  assert.equal((await client.request('session/list', {})).sessions.length, 1);
  assert.match((await client.prompt(sessionId, '/undo')).text, /removed:\n- .*a\.txt/);
  await client.request('session/delete', { sessionId });
  assert.equal(
    box.sql('SELECT (SELECT count(*) FROM sessions) + (SELECT count(*) FROM messages) + (SELECT count(*) FROM blobs)'),
    '0',
  );
});

test('cancelling a turn cancels its delegate', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  box.say(call('delegate', { task: 'think' }), { text: 'hm', hang: true });
  const turn = client.prompt(sessionId, 'go');
  const request = await client.until(() => box.model.requests.find(isDelegate));
  client.notify('session/cancel', { sessionId });
  assert.equal((await turn).stopReason, 'cancelled');
  await request.closed;
  assert.equal((await client.prompt(sessionId, 'next')).text, 'ok');
});

for (const ending of ['finishes', 'finishes before a crash', 'dies in a crash']) {
  test(`a background delegate that ${ending} is reported to its parent exactly once`, async (t) => {
    const { box, client: first, sessionId, finish } = await withBackgroundTask(t);
    if (ending !== 'dies in a crash') await finish('GOLD');
    assert.equal(textOf(first.updates), 'ok', 'nothing is said between turns');
    if (ending !== 'finishes') await first.kill();
    const client = ending === 'finishes' ? first : (await box.reopen(sessionId)).client;
    assert.match((await client.prompt(sessionId, 'news?')).text, /background task "dig" has/);
    await (await box.reopen(sessionId)).client.prompt(sessionId, 'more?');
    assert.equal(last(box).raw.match(ending === 'dies in a crash' ? /stopped before it was done/g : /GOLD/g).length, 1);
    assert.equal(box.model.requests.filter(isDelegate).length, 1);
  });
}

test('undoing the turn that began a background task stops it, and only a redo brings word of it', async (t) => {
  const { box, client, sessionId, request } = await withBackgroundTask(t);
  await client.prompt(sessionId, '/undo');
  await request.closed;
  await client.prompt(sessionId, 'something else');
  assert.doesNotMatch(last(box).raw, /background task/);
  await client.prompt(sessionId, '/restore 4');
  assert.match((await client.prompt(sessionId, 'news?')).text, /"dig" has stopped/);
});

test('a background task whose call another process has set aside makes no more calls', async (t) => {
  const { box, client, sessionId, answer } = await withBackgroundTask(t);
  await (await box.reopen(sessionId)).client.prompt(sessionId, '/undo');
  answer(call('write', { path: 'late.txt', content: 'late' }));
  await client.until(() => box.sql("SELECT count(*) FROM revisions WHERE cause = 'tool'") === '2');
  assert.equal(existsSync(join(box.cwd, 'late.txt')), false);
});

test('a background result that came in mid-turn is still there after a retry of that turn', async (t) => {
  const { box, client, sessionId, script, finish } = await withBackgroundTask(t);
  script.push(() => finish('GOLD').then(() => call('glob', { pattern: '*' })));
  for (const prompt of ['meanwhile', '/retry', 'next']) {
    await client.prompt(sessionId, prompt);
    assert.equal(last(box).raw.match(/GOLD/g)?.length, 1, prompt);
  }
  assert.equal((await box.run(['check'])).code, 0);
});

test("a turn that is cancelled by its request's id takes its background task with it", async (t) => {
  const { client, sessionId, script, request } = await withBackgroundTask(t);
  script.push({ text: 'hm', hang: true });
  const turn = client.prompt(sessionId, 'more');
  client.notify('$/cancel_request', { requestId: client.lastId });
  assert.equal((await turn).stopReason, 'cancelled');
  await request.closed;
});

test("an undo, in a fork too, counts a delegate's commands and spares a change between two of its edits", async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const { client, sessionId } = await box.open();
  const write = (path, content) => call('write', { path, content });
  box.write('a.txt', 'one');
  box.say(
    call('delegate', { task: 'work' }),
    call('edit', { path: 'a.txt', old_text: 'one', new_text: 'two' }),
    write('b.txt', '1'),
    () => box.write('a.txt', 'two mine') && call('shell', { command: 'true' }),
    call('read', { path: 'a.txt' }),
    call('edit', { path: 'a.txt', old_text: 'two', new_text: 'three' }),
    write('b.txt', '2'),
    'REPORT',
  );
  await client.prompt(sessionId, 'go');
  const fork = (await client.request('session/fork', { sessionId, cwd: box.cwd })).sessionId;
  assert.match(
    (await client.prompt(fork, '/undo')).text,
    /removed:\n- .*b\.txt\s+Files left alone:\n- .*a\.txt[^]*ran 1 command,/,
  );
  assert.equal(box.read('a.txt'), 'three mine');
  await client.prompt(fork, '/redo');
  assert.equal(box.read('b.txt'), '2');
});

test('loading its parent again leaves a background delegate running', async (t) => {
  const { box, client, sessionId, finish } = await withBackgroundTask(t);
  await client.load(sessionId);
  await finish('TREASURE');
  await client.prompt(sessionId, 'next');
  assert.match(last(box).raw, /TREASURE/);
});
