// The process as a whole: many sessions, a slow reader, its end, and the shell.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { isAlive, sandbox, stetBin } from '../support/harness.mjs';
import {
  CANCELLED,
  assertOrder,
  calling,
  hanging,
  longHistory,
  opened,
  refused,
  shownTexts,
  text,
  user,
} from '../support/wire.mjs';

const MIB = 1024 * 1024;
const number = (box, sql) => Number(box.sql(sql));

/** Resolves to the value of `measure` once it is not zero and ten looks in a row agree. */
async function settled(client, measure) {
  const looks = [];
  await client.until(() => looks.push(measure()) >= 10 && looks.at(-1) && new Set(looks.slice(-10)).size === 1);
  return looks.at(-1);
}

test('the list comes in pages, newest activity first', async (t) => {
  const { client, session } = await opened(t);
  await session.ask('_stet/session/append', { messages: [user('a')] });
  await Promise.all(Array.from({ length: 204 }, () => session.fork()));
  await session.turn('newest');
  const first = await client.request('session/list', {});
  const second = await client.request('session/list', { cursor: first.nextCursor });
  const all = [...first.sessions, ...second.sessions];
  assert.deepEqual([first.sessions.length, second.nextCursor, all[0].sessionId], [200, undefined, session.sessionId]);
  assert.deepEqual([all.length, new Set(all.map(({ sessionId }) => sessionId)).size], [205, 205]);
  const times = all.map(({ updatedAt }) => Date.parse(updatedAt));
  assert.deepEqual(
    times,
    [...times].sort((a, b) => b - a),
  );
});

test('fifty sessions are in a turn at once, each with its own reply', async (t) => {
  const { box, client } = await opened(t);
  const waiting = [];
  box.model.reply = ({ prompt }) =>
    new Promise((resolve) => waiting.push(() => resolve({ text: `to ${prompt.split('\n').at(-1)}`, chunks: 4 })));
  const sessions = await Promise.all(Array.from({ length: 50 }, () => client.open()));
  const turns = sessions.map(({ sessionId }) => client.prompt(sessionId, sessionId));
  await client.until(() => waiting.length === sessions.length);
  for (const answer of waiting) answer();
  assert.deepEqual(
    (await Promise.all(turns)).map((turn) => turn.text),
    sessions.map(({ sessionId }) => `to ${sessionId}`),
  );
});

test('a reader that stops holds back the model, and can still cancel', async (t) => {
  const { box, client, session } = await opened(t);
  const event = `data: ${JSON.stringify({ choices: [{ delta: { content: 'word '.repeat(4000) } }] })}\n\n`;
  box.say({ events: Array(5000).fill(event), hang: true }); // 100 MB
  client.child.stdout.pause();
  const turn = session.turn('flood');
  await client.until(() => client.child.stdout.readableLength);
  const taken = await settled(client, () => number(box, 'SELECT total(length(data)) FROM drafts'));
  assert.ok(taken < 8 * MIB, `${taken} bytes were taken from the model`);
  session.cancel();
  await box.model.requests[0].closed;
  client.child.stdout.resume();
  assert.equal(await turn, 'cancelled');
  assert.ok(shownTexts(client.seen())[0] === (await session.texts())[1], 'what was shown is what was stored');
});

test('a reader that stops is not buried by a command that prints without end', async (t) => {
  const { box, client, session } = await opened(t, { env: { STET_MODE: 'auto' } });
  box.say(
    calling('shell', {
      command:
        'i=0; while [ $i -lt 20000 ]; do echo "line $i"; i=$((i + 1)); done; head -c 8000000 /dev/zero | tr "\\0" x',
    }),
  );
  client.child.stdout.pause();
  const turn = session.turn('flood');
  await client.until(() => number(box, "SELECT count(*) FROM messages WHERE role = 'tool'"));
  client.child.stdout.resume();
  await turn;
  assert.ok(client.child.stdout.bytesRead < MIB, `${client.child.stdout.bytesRead} bytes waited for the reader`);
});

test("a replay goes at the reader's pace, at one revision, and holds up no other process", async (t) => {
  const { box, session } = await opened(t);
  await session.ask('_stet/session/save', { messages: longHistory() });
  const slow = await box.connect();
  const again = slow.on(session.sessionId);
  const startReplay = async () => {
    slow.child.stdout.pause();
    const replay = again.replay();
    await slow.until(() => slow.child.stdout.readableLength);
    return { replay };
  };
  const cancelled = await startReplay();
  slow.notify('$/cancel_request', { requestId: slow.lastId });
  slow.child.stdout.resume();
  await refused(cancelled.replay, CANCELLED);
  assert.ok(slow.seen().length < 400);

  const { replay } = await startReplay();
  const queued = again.turn('queued');
  assert.match(box.sql('PRAGMA wal_checkpoint(TRUNCATE)'), /^0\|/, 'no transaction is open');
  slow.child.stdout.resume();
  assert.equal(shownTexts(await replay).length, 400);
  assert.equal(await queued, 'end_turn');
  assertOrder(slow.trace(), 'answer session/load', 'agent_message_chunk', 'answer session/prompt');
});

test('piped input gets all its answers, even from a model that is long silent', async (t) => {
  const {
    box,
    client,
    session: { sessionId },
  } = await opened(t);
  await client.close();
  box.say({ text: 'slow', delayMs: 2300 });
  const prompt = ['session/prompt', { sessionId, prompt: [text('hi')] }];
  const requests = [
    ['initialize', { protocolVersion: 1 }],
    ['session/load', { sessionId, cwd: box.cwd, mcpServers: [] }],
    prompt,
    prompt,
  ];
  const { code, stdout } = await box.run([], {
    input: requests.map(([method, params], id) => JSON.stringify({ jsonrpc: '2.0', id, method, params })).join('\n'),
  });
  const answers = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ result }) => result);
  assert.deepEqual(
    [code, answers.map(({ id, result }) => result.stopReason ?? id)],
    [0, [0, 1, 'end_turn', 'end_turn']],
  );
});

const endings = {
  'the end of input': (child) => child.stdin.end(),
  SIGTERM: (child) => child.kill('SIGTERM'),
  'an editor that is gone': (child) => [child.stdin, child.stdout].forEach((pipe) => pipe.destroy()),
};
for (const [name, end] of Object.entries(endings)) {
  test(`${name} saves a reply, ends a command, and exits with 0`, async (t) => {
    const { box, client, session } = await opened(t);
    const other = await client.open();
    box.say(hanging('so far'), calling('shell', { command: 'sleep 600 & echo $! > pid.new; mv pid.new pid; wait' }));
    const turns = [session.turn('talk').catch(() => 'unheard')];
    await client.shows('so far');
    turns.push(other.turn('run').catch(() => 'unheard'));
    await client.until(() => existsSync(join(box.cwd, 'pid')));
    end(client.child);
    assert.deepEqual(await client.exited, { code: 0, signal: null });
    assert.deepEqual(await Promise.all(turns), Array(2).fill(name.includes('gone') ? 'unheard' : 'cancelled'));
    assert.equal(box.sql('SELECT count(*) FROM drafts'), '0');
    assert.equal((await box.run(['export', '--all'])).stdout.match(/"stopReason":"cancelled"/g).length, 2);
    await (await box.connect()).until(() => !isAlive(Number(box.read('pid'))));
  });
}

test('stet run prints the reply, and goes on in a session by a prefix of its id', async (t) => {
  const box = await sandbox(t);
  box.say('first \x1b[2Janswer', 'second answer\n');
  const first = await box.run(['run', 'a', 'question']);
  assert.deepEqual([first.code, first.stdout], [0, 'first \ufffd[2Janswer\n']);
  const [, id] = /^session (\S+)$/m.exec(first.stderr);
  assert.deepEqual(await box.run(['run', '--session', id.slice(0, 6), '-'], { input: 'from stdin' }), {
    code: 0,
    stdout: 'second answer\n',
    stderr: '',
  });
  const { updates } = await box.reopen(id);
  assert.deepEqual(shownTexts(updates.map(({ update }) => update)), [
    'a question',
    'first \x1b[2Janswer',
    'from stdin',
    'second answer\n',
  ]);
});

test('stet run refuses a tool that needs permission, unless the mode allows it', async (t) => {
  const box = await sandbox(t);
  for (const flags of [[], ['--mode', 'edit']]) {
    box.say(calling('write', { path: 'a', content: 'a' }));
    const { code, stderr } = await box.run(['run', ...flags, 'write']);
    assert.deepEqual([code, /--mode/.test(stderr), existsSync(join(box.cwd, 'a'))], [0, !flags.length, !!flags.length]);
  }
});

test('stet run fails aloud', async (t) => {
  const box = await sandbox(t);
  box.say({ status: 404, error: 'no such model' }, { text: 'long', finish: 'length' });
  const failures = [
    [['hi'], 1, /no such model/],
    [['hi'], 1, /max_tokens/],
    [['--session', 'zz', 'hi'], 1, /zz/],
    [[], 2, /needs a prompt/],
    [[' '], 2, /needs a prompt/],
  ];
  for (const [args, expected, advice] of failures) {
    const { code, stderr } = await box.run(['run', ...args]);
    assert.deepEqual([code, advice.test(stderr)], [expected, true], stderr);
  }
  const env = { STET_PROVIDER: undefined, STET_BASE_URL: undefined, STET_MODEL: undefined, STET_API_KEY: undefined };
  assert.match((await box.run(['run', 'hi'], { env })).stderr, /stet setup/);
});

test('Ctrl-C ends stet run, and keeps what it printed', async (t) => {
  const box = await sandbox(t);
  box.say(hanging('so far'));
  const child = spawn(stetBin, ['run', 'talk'], { cwd: box.cwd, env: box.environment() });
  await once(child.stdout, 'data');
  child.kill('SIGINT');
  assert.deepEqual(await once(child, 'exit'), [1, null]);
  assert.equal(box.sql("SELECT body ->> '$.content[0].text' FROM messages WHERE role = 'assistant'"), 'so far');
});

test('on a terminal stet run asks, and Ctrl-C at the question ends it', async (t) => {
  const box = await sandbox(t);
  for (const [keys, path] of [
    ['y\n', 'allowed'],
    ['\x03', 'interrupted'],
  ]) {
    box.say(calling('write', { path, content: 'a' }));
    const terminal = spawn('script', ['-qec', 'exec "$STET" run write', '/dev/null'], {
      cwd: box.cwd,
      env: box.environment({ STET: stetBin }),
    });
    t.after(() => terminal.kill());
    terminal.stdout.on('data', (shown) => shown.includes('[y/N]') && terminal.stdin.write(keys));
    const [code] = await once(terminal, 'exit');
    assert.deepEqual([code, existsSync(join(box.cwd, path))], path === 'allowed' ? [0, true] : [130, false]);
  }
});

test('--help and --version print and touch nothing, and a slip is named', async (t) => {
  const box = await sandbox(t);
  assert.match((await box.run(['--version'])).stdout, /^stet \d+\.\d+\.\d+\n$/);
  for (const args of [['--help'], ['-h'], ['help'], ['run', '--help']]) {
    const { code, stdout, stderr } = await box.run(args);
    assert.deepEqual([code, /Usage: stet/.test(stdout), stderr], [0, true, '']);
  }
  for (const [args, advice] of [
    [['sesions'], /sessions/],
    [['--provder', 'a'], /--provider/],
    [['--db'], /--db/],
  ]) {
    const { code, stdout, stderr } = await box.run(args);
    assert.deepEqual([code, stdout, advice.test(stderr)], [2, '', true], stderr);
  }
  assert.ok(!existsSync(box.db));
});
