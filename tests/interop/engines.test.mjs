// What holds for every turn, whichever engine takes it.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { KEY, engines } from '../support/engines.mjs';
import { textOf } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';
import { outline } from '../support/wrapping.mjs';

const words = (text) => [{ type: 'text', text }];
const exchanges = (...prompts) => prompts.flatMap((prompt) => [`user: ${prompt}`, `assistant: re: ${prompt}`]);
const stopReasons = async (...turns) => (await Promise.all(turns)).map(({ stopReason }) => stopReason);

/** A new session that has taken these prompts. `transcript()` is what the store holds of it. */
async function begin(t, makeBox, ...prompts) {
  const box = await makeBox(t);
  const { client, sessionId } = await box.open(box.options());
  const prompt = (content) => client.prompt(sessionId, content);
  for (const content of prompts) await prompt(content);
  return {
    box,
    client,
    sessionId,
    prompt,
    cancel: () => client.notify('session/cancel', { sessionId }),
    transcript: async (id = sessionId, reader = client) => outline(await reader.messages(id)),
    lockStore: () => holders['another SQLite program'](t, box),
    shows: (text) => client.until(() => textOf(client.updates).includes(text)),
    /** Requests are read in order, so by this answer every earlier one has been. */
    hasRead: () => client.request('session/list', {}),
  };
}

function turns(makeBox) {
  test('a prompt is stored with its reply, and gives the session its title', async (t) => {
    const { client, prompt, transcript } = await begin(t, makeBox);
    const { stopReason, text } = await prompt('Why is the build red?');
    assert.deepEqual([stopReason, text], ['end_turn', 're: Why is the build red?']);
    assert.deepEqual(await transcript(), exchanges('Why is the build red?'));
    assert.equal((await client.request('session/list', {})).sessions[0].title, 'Why is the build red?');
  });

  test('prompts and commands that arrive during a turn take theirs in order', async (t) => {
    const { box, client, prompt, transcript } = await begin(t, makeBox);
    box.script({ text: 're: one', holds: 'go' });
    const all = ['one', 'two', '/undo', 'three'].map(prompt);
    await client.until(() => box.sent().length);
    box.go();
    assert.deepEqual(await stopReasons(...all), Array(4).fill('end_turn'));
    assert.deepEqual(await transcript(), exchanges('one', 'three'));
  });

  test('a turn that fails keeps its prompt, and the next one goes on', async (t) => {
    const { box, prompt, transcript } = await begin(t, makeBox);
    box.script({ fails: true });
    await assert.rejects(prompt('one'), { message: /The model is unwell/ });
    assert.match((await prompt('two')).text, /two$/);
    assert.deepEqual((await transcript()).slice(0, 2), ['user: one', 'user: two']);
  });

  test('a busy store delays the prompt and the answer, and loses neither', async (t) => {
    const { box, client, prompt, transcript, lockStore, shows, hasRead } = await begin(t, makeBox);
    box.script({ text: 'said', holds: 'go' });
    let unlock = await lockStore();
    let isAnswered = false;
    const turn = prompt('one').then(() => (isAnswered = true));
    await hasRead();
    assert.deepEqual(box.sent(), []);
    await unlock();
    await client.until(() => box.sent().length);
    unlock = await lockStore();
    box.go();
    await shows('said');
    await hasRead();
    assert.ok(!isAnswered);
    await unlock();
    await turn;
    assert.deepEqual(await transcript(), ['user: one', 'assistant: said']);
  });
}

/** Each brings a turn to one phase, and resolves to the turn, what the store must hold of it, and a way on. */
const phases = {
  async 'waits for the store'({ prompt, lockStore, hasRead }) {
    const unlock = await lockStore();
    const turn = prompt('one');
    await hasRead();
    return { turn, kept: [], unlock };
  },
  async 'has drawn no word yet'({ box, client, prompt }) {
    box.script({ holds: 'cancel' });
    const turn = prompt('one');
    await client.until(() => box.sent().includes('one'));
    return { turn, kept: ['user: one'] };
  },
  async 'is in mid-reply'({ box, prompt, shows }) {
    box.script({ text: 'half', holds: 'cancel' });
    const turn = prompt('one');
    await shows('half');
    return { turn, kept: ['user: one', 'assistant: half'] };
  },
  async 'is in mid-reply, with the store busy'(session) {
    return { ...(await phases['is in mid-reply'](session)), unlock: await session.lockStore() };
  },
};

function endings(makeBox) {
  for (const [phase, reach] of Object.entries(phases)) {
    for (const ending of ['cancel', 'close']) {
      test(`a ${ending} ends a turn that ${phase}, and the prompt behind it`, async (t) => {
        const session = await begin(t, makeBox, 'zero');
        const { box, client, sessionId, prompt, transcript } = session;
        const { turn, kept, unlock } = await reach(session);
        const queued = prompt('queued');
        const ended = ending === 'cancel' ? session.cancel() : client.request('session/close', { sessionId });
        if (ending === 'cancel') await session.hasRead();
        // A close may wait for the store, and until then stet reads nothing else.
        else if (!kept.length) await turn;
        await unlock?.();
        await ended;
        assert.deepEqual(await stopReasons(turn, queued), ['cancelled', 'cancelled']);

        if (ending === 'close') await client.load(sessionId);
        assert.deepEqual(await transcript(), [...exchanges('zero'), ...kept]);
        assert.equal((await prompt('next')).stopReason, 'end_turn');
        assert.ok(!box.sent().some((sent) => sent.includes('queued')));
      });
    }
  }

  test('a waiting prompt that is cancelled by its id leaves the others alone', async (t) => {
    const { box, client, prompt, transcript } = await begin(t, makeBox);
    box.script({ text: 're: one', holds: 'go' });
    const [one, two] = ['one', 'two'].map(prompt);
    const requestId = client.lastId;
    const three = prompt('three');
    client.notify('$/cancel_request', { requestId });
    await two;
    box.go();
    assert.deepEqual(await stopReasons(one, two, three), ['end_turn', 'cancelled', 'end_turn']);
    assert.deepEqual(await transcript(), exchanges('one', 'three'));
  });

  test('after kill -9 a load shows the prompt that waited as not sent, outside the transcript', async (t) => {
    const session = await begin(t, makeBox);
    const { box, client, sessionId } = session;
    const { turn, kept } = await phases['is in mid-reply'](session);
    const lost = Promise.allSettled([turn, session.prompt('and mend the tests')]);
    await session.hasRead();
    await client.kill();
    await lost;
    const { client: again, updates } = await box.reopen(sessionId, box.options());
    assert.match(JSON.stringify(updates), /not sent/i);
    assert.match(JSON.stringify(updates), /and mend the tests/);
    assert.deepEqual(await session.transcript(sessionId, again), kept);
  });

  test('a prompt that waited and was then taken or cancelled is not shown as not sent', async (t) => {
    const session = await begin(t, makeBox);
    const { box, client, sessionId, prompt } = session;
    const { turn } = await phases['is in mid-reply'](session);
    const cancelled = prompt('cancelled');
    session.cancel();
    await Promise.all([turn, cancelled]);
    await Promise.all(['two', 'three'].map(prompt));
    await client.kill();
    assert.doesNotMatch(JSON.stringify((await box.reopen(sessionId, box.options())).updates), /not sent/i);
  });
}

function history(makeBox) {
  test('/undo, /redo, /rewind, /retry and /restore move the transcript, and are not stored', async (t) => {
    const { client, sessionId, prompt, transcript } = await begin(t, makeBox, 'one', 'two', 'three');
    const { revision } = await client.request('_stet/session/messages', { sessionId });
    const after = async (command) => (await prompt(command)) && transcript();
    assert.deepEqual(await after('/undo 2'), exchanges('one'));
    assert.deepEqual(await after('/redo'), exchanges('one', 'two', 'three'));
    assert.deepEqual(await after('/rewind 3'), exchanges('one', 'two'));
    assert.match((await prompt('/retry')).text, /re: two$/);
    assert.deepEqual(await transcript(), exchanges('one', 'two'));
    assert.deepEqual(await after(`/restore ${revision}`), exchanges('one', 'two', 'three'));
  });

  test('a /retry that fails names a way back, which works', async (t) => {
    const { box, client, prompt, transcript } = await begin(t, makeBox, 'one', 'two');
    box.script({ fails: true });
    const from = client.updates.length;
    const { message } = await prompt('/retry').then(assert.fail, (error) => error);
    const [wayBack] = /\/redo|\/restore \d+/.exec(`${textOf(client.updates.slice(from))} ${message}`) ?? [];
    assert.ok(wayBack);
    await prompt(wayBack);
    assert.deepEqual(await transcript(), exchanges('one', 'two'));
  });

  test("/history has a row for each turn, with the prompt's words and the local time", async (t) => {
    const box = await makeBox(t);
    const { client, sessionId } = await box.open(box.options({ TZ: 'NPT-5:45' }));
    const clock = () => new Date(Date.now() + 345 * 60_000).toISOString().slice(11, 16);
    const times = [clock()];
    for (const prompt of ['paint the fence', 'mow the lawn']) await client.prompt(sessionId, prompt);
    times.push(clock());
    const rows = (await client.prompt(sessionId, '/history')).text.split('\n').filter((row) => /\d\d:\d\d/.test(row));
    assert.deepEqual(rows.map((row) => /paint the fence|mow the lawn/.exec(row)?.[0]).sort(), [
      'mow the lawn',
      'paint the fence',
    ]);
    for (const row of rows)
      assert.ok(
        times.some((time) => row.includes(time)),
        row,
      );
  });

  test("/search and /history answer during another process's turn, and /undo says who has it", async (t) => {
    const session = await begin(t, makeBox, 'zebra');
    const { box, client, sessionId } = session;
    const { client: other } = await box.reopen(sessionId, box.options());
    const { turn } = await phases['is in mid-reply'](session);
    assert.match((await other.prompt(sessionId, '/search zebra')).text, /This session.*zebra/);
    assert.match((await other.prompt(sessionId, '/history')).text, /zebra/);
    await assert.rejects(other.prompt(sessionId, '/undo'), { data: { reason: 'session_busy', pid: client.child.pid } });
    session.cancel();
    await turn;
  });
}

function sessions(makeBox) {
  test('a load replays, a resume does not, and both go on', async (t) => {
    const { box, sessionId, transcript } = await begin(t, makeBox, 'one');
    const { client: loader, updates } = await box.reopen(sessionId, box.options());
    assert.deepEqual([textOf(updates, 'user_message_chunk'), textOf(updates)], ['one', 're: one']);
    await loader.prompt(sessionId, 'two');

    const resumer = await box.start(box.options());
    await resumer.request('session/resume', { sessionId, cwd: box.cwd, mcpServers: [] });
    assert.equal(textOf(resumer.updates), '');
    await resumer.prompt(sessionId, 'three');
    assert.deepEqual(await transcript(), exchanges('one', 'two', 'three'));
  });

  test('a fork, whole or before a message, goes its own way', async (t) => {
    const { box, client, sessionId, transcript } = await begin(t, makeBox, 'one', 'two');
    const beforeMessageId = (await client.messages(sessionId))[2].id;
    const fork = async (_meta) => (await client.request('session/fork', { sessionId, cwd: box.cwd, _meta })).sessionId;
    const [whole, part] = [await fork(), await fork({ stet: { beforeMessageId } })];
    for (const id of [whole, part]) await client.prompt(id, 'three');
    assert.deepEqual(await transcript(whole), exchanges('one', 'two', 'three'));
    assert.deepEqual(await transcript(part), exchanges('one', 'three'));
    assert.deepEqual(await transcript(), exchanges('one', 'two'));
  });

  test('an id that was never issued is not found, by any way of opening it', async (t) => {
    const { box, client } = await begin(t, makeBox);
    for (const method of ['session/load', 'session/resume', 'session/fork'])
      await assert.rejects(client.request(method, { sessionId: 'never', cwd: box.cwd, mcpServers: [] }), {
        code: -32002,
      });
  });

  test('a session is filed under the folder of its last prompt', async (t) => {
    const { box, sessionId } = await begin(t, makeBox, 'one');
    const moved = join(box.root, 'moved');
    mkdirSync(moved);
    const { client } = await box.reopen(sessionId, { ...box.options(), params: { cwd: moved } });
    const listed = async (cwd) => (await client.request('session/list', { cwd })).sessions.map((s) => s.sessionId);
    assert.deepEqual([await listed(box.cwd), await listed(moved)], [[sessionId], []]);
    await client.prompt(sessionId, 'two');
    assert.deepEqual([await listed(box.cwd), await listed(moved)], [[], [sessionId]]);
  });

  test("stet's key reaches the store by no route", async (t) => {
    const session = await begin(t, makeBox, `my key is ${KEY}`);
    const { box, client, sessionId, prompt } = session;
    const ask = (method, params) => client.request(method, { sessionId, ...params });
    await prompt([
      { type: 'resource_link', name: 'link', uri: `https://example.com/?key=${KEY}` },
      { type: 'resource', resource: { uri: 'file:///env', text: `KEY=${KEY}` } },
      ...words('see these'),
    ]);
    await ask('_stet/session/append', { messages: [{ role: 'user', content: `appended ${KEY}` }] });
    await ask('_stet/session/save', { messages: [{ role: 'user', content: `saved ${KEY}` }] });
    await prompt(`/title named ${KEY}`);
    await ask('session/set_title', { title: `set ${KEY}` });
    const { turn } = await phases['is in mid-reply'](session);
    const steered = ask('_session/steering', { prompt: words(`steered ${KEY}`) });
    const lost = Promise.allSettled([turn, steered, prompt(`waiting ${KEY}`)]);
    await session.hasRead();
    await client.kill();
    await lost;

    const files = readdirSync(box.home).filter((name) => /^stet\.db(-wal)?$/.test(name));
    assert.ok(files.length && files.every((name) => !readFileSync(join(box.home, name)).includes(KEY)));
    // Bodies may be compressed, so they are also read through stet.
    const { client: reader, updates } = await box.reopen(sessionId, box.options({ STET_API_KEY: 'another' }));
    const held = JSON.stringify([updates, await reader.messages(sessionId, { view: 'audit' })]);
    for (const route of ['my key is', '?key=', 'KEY=', 'appended', 'saved']) assert.ok(held.includes(route), route);
    assert.ok(!held.includes(KEY));
  });
}

function steering(makeBox) {
  test('a steering message joins the running turn, and is stored in it', async (t) => {
    const { box, client, sessionId, prompt, transcript, hasRead } = await begin(t, makeBox);
    assert.equal(client.agent._meta.steering.supported, true);
    box.script({ text: 'working', holds: 'go' });
    const turn = prompt('one');
    await client.until(() => box.sent().length);
    const steered = client.request('_session/steering', { sessionId, prompt: words('use tabs') });
    // A wrapped agent must have it too before its turn may end.
    await (box.heard ? client.until(() => box.heard('_session/steering').length) : hasRead());
    box.go();
    assert.deepEqual([await steered, (await turn).stopReason], [{ outcome: 'injected' }, 'end_turn']);
    assert.deepEqual(
      (await transcript()).filter((line) => line.startsWith('user')),
      ['user: one', 'user: use tabs'],
    );
    const heard = box.heard?.('_session/steering')[0].prompt[0].text ?? box.sent().at(-1);
    assert.equal(heard, 'use tabs');
  });

  test('with no turn running it begins one, unless the editor wants to prompt by itself', async (t) => {
    const { client, sessionId, prompt, transcript, shows } = await begin(t, makeBox, 'one');
    const steer = (text, _meta) => client.request('_session/steering', { sessionId, prompt: words(text), _meta });
    assert.equal((await steer('never', { steering: { idleBehavior: 'promptRequired' } })).outcome, 'promptRequired');
    assert.equal((await steer('two')).outcome, 'startedNewTurn');
    await shows('re: two');
    await prompt('three');
    assert.deepEqual(await transcript(), exchanges('one', 'two', 'three'));
  });
}

for (const [engine, makeBox] of Object.entries(engines)) {
  describe(engine, { concurrency: 4 }, () => {
    for (const scenarios of [turns, endings, history, sessions, steering]) scenarios(makeBox);
  });
}
