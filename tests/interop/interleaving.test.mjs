// Requests in a seeded random order, from two processes, without waiting for answers. STET_TEST_SEED picks
// another order, and STET_TEST_LONG a longer one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as pass } from 'node:timers/promises';
import { holders } from '../support/locks.mjs';
import { calling, hanging, longHistory, never, opened, shownTexts, user } from '../support/wire.mjs';

const STEPS = process.env.STET_TEST_LONG ? 6000 : 200;
const EXPECTED = ['not_found', 'cancelled', 'session_busy', 'provider', 'invalid_params'];

function picker(seed) {
  let state = seed;
  return (choices) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
}

const replies = [
  'ok',
  'ok',
  { reasoning: 'hm', text: 'a b c d', chunks: 4, chunkDelayMs: 1 },
  hanging('wait'),
  { status: 404 },
  calling('shell', { command: 'echo a' }),
  calling('write', { path: 'a', content: 'a' }),
  calling('read', { path: 'a' }),
  calling('delegate', { task: 'look' }),
  calling('delegate', { task: 'look', background: true }),
];
const prompts = ['go', 'go', 'go', 'go', '/undo', '/redo', '/retry', '/compact', '/reset', '/steer left'];
const editorAnswers = {
  'session/request_permission': { outcome: { outcome: 'selected', optionId: 'allow_once' } },
  'fs/read_text_file': { content: 'a' },
  'fs/write_text_file': {},
  'terminal/create': { terminalId: 't' },
  'terminal/wait_for_exit': { exitCode: 0 },
  'terminal/output': { output: 'a', truncated: false },
  'terminal/release': {},
  'terminal/kill': {},
};

for (const version of [1, 2]) {
  test(`in version ${version}, every request gets one answer in any order, and the store stays sound`, async (t) => {
    const seed = Number(process.env.STET_TEST_SEED ?? 0) * 2 + version;
    const [pick, pickForPeers] = [picker(seed), picker(~seed)];
    const capabilities = { terminal: true, fs: { readTextFile: true, writeTextFile: true }, _meta: { stet: {} } };
    const {
      box,
      client: first,
      session: { sessionId },
    } = await opened(t, { version, capabilities });
    const clients = [first, await box.connect()];
    const ids = [sessionId, (await first.open()).sessionId, (await first.open()).sessionId];
    box.model.reply = () => pickForPeers(replies);
    for (const client of clients) {
      for (const [method, answer] of Object.entries(editorAnswers))
        client.handlers[method] = pickForPeers.bind(null, [answer, answer, answer, never()]);
    }

    let release;
    const actions = [
      ...Array(6).fill((session) =>
        session.submit(pick(prompts), { idempotencyKey: pick([undefined, undefined, 'a', 'b']) }),
      ),
      ...Array(3).fill((session) => session.replay()),
      ...Array(2).fill((session) => session.resume()),
      ...Array(2).fill((session) => session.cancel()),
      (_, client) => client.notify('$/cancel_request', { requestId: client.lastId - pick([0, 1, 2, 3]) }),
      (session) => session.ask(pick(['session/close', 'session/archive', 'session/unarchive'])),
      (session) => session.fork().then(({ sessionId: fork }) => void (ids[3] = fork)),
      (_, client) => client.on(ids[3] ?? 'none').ask('session/delete'),
      (session) => session.ask('session/set_config_option', { configId: 'mode', value: pick(['ask', 'auto']) }),
      (session) => session.ask('_stet/session/compact'),
      (session) => session.ask('_stet/session/save', { messages: longHistory(pick([0, 2, 120])) }),
      (session) => session.ask('_stet/session/append', { messages: [user('added')] }),
      (_, client) => client.request(version === 1 ? 'authenticate' : 'auth/login', { methodId: 'configured' }),
      (_, client) => void client.child.stdout.pause(),
    ];
    const failures = [];
    const pending = [];
    for (let step = 1; step <= STEPS; step++) {
      const client = pick([...clients, first]);
      const outcome = pick(actions)(client.on(pick(ids)), client);
      pending.push(outcome?.catch((error) => EXPECTED.includes(error.data?.reason) || failures.push(error.message)));
      if (step % 100 === 50) release = await holders['another stet'](t, box);
      if (step % 100 === 65) await release();
      if (pick([true, false, false])) await (client.child.stdout.resume() && client.sync());
      await pass();
    }
    await release();
    let isDone = false;
    Promise.all(pending).then(() => (isDone = true));
    while (!isDone) {
      for (const client of clients) {
        client.child.stdout.resume();
        for (const id of new Set(client.updates.map((update) => update.sessionId).concat(ids))) client.on(id).cancel();
        await client.sync();
      }
    }

    assert.deepEqual(failures, []);
    for (const client of clients) {
      assert.deepEqual(
        client.strays.filter((line) => !JSON.parse(line).method),
        [],
        'no second answer',
      );
      client.child.kill('SIGTERM');
      assert.deepEqual(await client.exited, { code: 0, signal: null }, client.stderr);
    }
    assert.equal((await box.run(['check'])).code, 0);
    box.model.reply = () => 'still usable';
    const last = await box.connect();
    for (const id of ids.slice(0, 3)) {
      await last.on(id).replay();
      await last.on(id).turn('and now?');
      assert.equal(shownTexts(last.seen()).at(-1), 'still usable');
    }
  });
}
