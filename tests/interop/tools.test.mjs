// The built-in tools, from the model's call to what the editor shows.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import http from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { KEY, call, choose, openBench, shell } from '../support/workbench.mjs';

const edit = (path, old_text, new_text) => call('edit', { path, old_text, new_text });
const buffers = { fs: { readTextFile: true, writeTextFile: true } };

/** A command that never ends by itself, and a promise that resolves once none of its processes is left. */
function endless(bench) {
  execFileSync('mkfifo', [join(bench.cwd, 'alive')]);
  const command = 'exec 3>alive; echo run >>runs; sleep 600 & echo begun; sleep 600 | cat';
  return { command, gone: readFile(join(bench.cwd, 'alive')) };
}

async function serve(t, handle) {
  const server = http.createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

describe('files', { timeout: 60_000 }, () => {
  test('each call shows its kind, title, place and diff, live and in replay', async (t) => {
    const bench = await openBench(t, { files: { 'src/a.c': 'int a = 1;\n' } });
    const entries = [{ content: 'Fix a', priority: 'high', status: 'completed' }];
    const results = await bench.run(
      call('glob', { pattern: '*.c' }),
      call('grep', { pattern: 'a = ' }),
      call('read', { path: 'src/a.c' }),
      edit('src/a.c', '1', '2'),
      shell('cat src/a.c; false'),
      call('plan', { entries }),
    );
    assert.deepEqual(results.slice(0, 3), ['src/a.c\n', 'src/a.c:1:int a = 1;\n', '1\tint a = 1;\n']);
    assert.match(results[4], /int a = 2;\n\[Exit code 1/);

    const path = join(bench.cwd, 'src/a.c');
    const check = () => {
      const shown = bench.shown();
      assert.deepEqual(
        shown.slice(0, 5).map(({ kind, title, status }) => [kind, title, status]),
        [
          ['search', 'Find *.c', 'completed'],
          ['search', 'Search for a =', 'completed'],
          ['read', 'Read src/a.c', 'completed'],
          ['edit', 'Edit src/a.c', 'completed'],
          ['execute', 'cat src/a.c; false', 'failed'],
        ],
      );
      assert.deepEqual(shown[3].content, [{ type: 'diff', path, oldText: 'int a = 1;\n', newText: 'int a = 2;\n' }]);
      assert.deepEqual(shown[3].locations, [{ path, line: 1 }]);
      assert.match(JSON.stringify(shown[4].content), /int a = 2;/);
      assert.deepEqual(bench.updates().findLast((u) => u.sessionUpdate === 'plan').entries, entries);
    };
    check();
    await bench.reload();
    check();
  });

  test('broken calls run nothing, and the session goes on', async (t) => {
    const bench = await openBench(t);
    const results = await bench.run(
      call('shell', '{"command":"touch ran'),
      call('shell', ''),
      call('shell', '[]'),
      call('nope', {}),
    );
    for (const result of results) assert.match(result, /nothing was run|no tool named/);
    assert.equal(bench.read('ran'), undefined);
  });

  test("an edit starts from the editor's unsaved text, and the editor saves it", async (t) => {
    let buffer = 'one\nunsaved\n';
    const handlers = {
      'fs/read_text_file': () => ({ content: buffer }),
      'fs/write_text_file': ({ path, content }) => writeFileSync(path, (buffer = content)),
    };
    const bench = await openBench(t, { files: { f: 'one\n' }, capabilities: buffers, handlers });
    await bench.run(edit('f', 'one', '1'));
    assert.equal(buffer, '1\nunsaved\n');
    assert.deepEqual(Object.keys(bench.asked()[0]).sort(), ['method', 'path', 'sessionId']);
  });

  test('a false empty read overwrites nothing', async (t) => {
    const handlers = { 'fs/read_text_file': () => ({ content: '' }) };
    const bench = await openBench(t, { files: { f: 'one two\n' }, capabilities: buffers, handlers });
    const [missing] = await bench.run(call('read', { path: 'missing' }), edit('f', 'one', '1'));
    assert.match(missing, /does not exist/);
    assert.equal(bench.read('f'), '1 two\n');
  });

  test("Neovim's buffers are not used", async (t) => {
    const bench = await openBench(t, { files: { f: 'one\n' }, capabilities: buffers, name: 'CodeCompanion.nvim' });
    await bench.run(edit('f', 'one', '1'));
    assert.equal(bench.read('f'), '1\n');
    assert.deepEqual(bench.asked(), []);
  });

  test("the live store's files cannot be read", async (t) => {
    const bench = await openBench(t);
    const reads = ['', '-wal', '-shm'].map((end) => call('read', { path: bench.db + end }));
    for (const result of await bench.run(...reads)) assert.match(result, /live store/);
  });
});

describe('shell', { timeout: 120_000 }, () => {
  test('a command gets no key, and silence or odd bytes leave the session usable', async (t) => {
    const bench = await openBench(t, { files: { key: KEY } });
    const [variable, file, silent, cut] = await bench.run(
      shell('echo "[$STET_API_KEY]"'),
      shell('cat key'),
      shell('true'),
      shell("printf 'a\\377\\0'; yes 😀 | tr -d '\\n' | head -c 100002"),
    );
    assert.deepEqual([variable, file, silent], ['[]\n', '[redacted]', '(no output)']);
    assert.match(cut, /😀\n\[\d+ bytes left out.*\]\n😀/u);
    assert.ok(!JSON.stringify(bench.updates()).includes(KEY));
  });

  test('a timeout ends the whole group, and the model is told', async (t) => {
    const bench = await openBench(t);
    const { command, gone } = endless(bench);
    assert.match((await bench.run(shell(command, { timeout_s: 0.5 })))[0], /Timed out/);
    await gone;
  });

  test('a cancel ends the whole group, and the next prompt runs', async (t) => {
    const bench = await openBench(t);
    const { command, gone } = endless(bench);
    const turn = bench.turn(shell(command));
    await bench.until(() => bench.read('runs'));
    bench.agent.notify('session/cancel', { sessionId: bench.sessionId });
    assert.equal((await turn).stopReason, 'cancelled');
    await gone;
    assert.match((await bench.run())[0], /cancelled/);
  });

  test('a cancel answers every waiting call, though their results congest the output', async (t) => {
    const bench = await openBench(t);
    const { command, gone } = endless(bench);
    const waiting = Array.from({ length: 1500 }, () => shell('true'));
    const turn = bench.turn(shell(command), ...waiting);
    await bench.until(() => bench.read('runs'));
    bench.agent.notify('session/cancel', { sessionId: bench.sessionId });
    assert.equal((await turn).stopReason, 'cancelled');
    await gone;
    assert.equal(bench.shown().filter(({ status }) => status === 'failed').length, waiting.length + 1);
  });

  test('the end of input ends the whole group, and stet exits', async (t) => {
    const bench = await openBench(t);
    const { command, gone } = endless(bench);
    bench.turn(shell(command)).catch(() => {});
    await bench.until(() => bench.read('runs'));
    bench.agent.child.stdin.end();
    await Promise.all([gone, bench.agent.exited]);
    await bench.reload();
    assert.equal(bench.shown()[0].status, 'failed');
  });

  test('kill -9 leaves no child, and the call is interrupted and never run again', async (t) => {
    const bench = await openBench(t);
    const { command, gone } = endless(bench);
    bench.turn(shell('echo finished'), shell(command)).catch(() => {});
    await bench.until(() => bench.read('runs'));
    await bench.kill();
    await gone;
    await bench.reload();
    assert.deepEqual(
      bench.shown().map((shown) => shown.status),
      ['completed', 'failed'],
    );
    const [finished, open] = await bench.run();
    assert.equal(finished, 'finished\n');
    assert.match(open, /interrupted.*unknown/s);
    assert.equal(bench.read('runs'), 'run\n');
  });

  test('background work holds up no turn, and says nothing after it', async (t) => {
    const bench = await openBench(t);
    const late = '(until [ -e go ]; do sleep 0.02; done; echo LA""TE; echo yes >wrote) & echo hi';
    assert.deepEqual(await bench.run(shell(late)), ['hi\n']);
    bench.write('go', '');
    await bench.until(() => bench.read('wrote'));
    await bench.request('session/list', {});
    assert.doesNotMatch(JSON.stringify(bench.updates()), /LATE/);
  });

  test('the model hears once that a job has ended', async (t) => {
    const bench = await openBench(t);
    await bench.run(shell('echo $$ >pid; until [ -e go ]; do sleep 0.02; done; exit 3', { background: true }));
    await bench.until(() => bench.read('pid'));
    await bench.run(shell('touch go; while kill -0 "$(cat pid)"; do sleep 0.02; done'));
    await bench.run();
    const sent = JSON.stringify(bench.model.requests.at(-1).messages);
    assert.equal(sent.match(/Job 1 ended with exit code 3: echo/g).length, 1);
  });

  test('a gigabyte of output takes little memory', async (t) => {
    const bench = await openBench(t);
    const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${bench.agent.child.pid}/status`, 'utf8'))[1]);
    await bench.run(shell('yes | head -c 1000000'));
    const before = peak();
    const [result] = await bench.run(shell('yes | head -c 1000000000; echo end'));
    assert.match(result, /\[999\d{6} bytes left out[^]*end\n$/);
    assert.ok(peak() - before < 64 * 1024, `it grew by ${peak() - before} KiB`);
  });

  test('Zed gets a live terminal, and plain text in replay', async (t) => {
    const bench = await openBench(t, { capabilities: { terminal: true, _meta: { terminal_output: true } } });
    await bench.run(shell('echo "a""b"; exit 3'));
    const [first, ...rest] = bench.updates().filter((update) => update.toolCallId);
    const { terminal_id } = first._meta.terminal_info;
    assert.deepEqual(first.content, [{ type: 'terminal', terminalId: terminal_id }]);
    assert.match(rest.map((update) => update._meta?.terminal_output?.data ?? '').join(''), /^ab\r?\n/);
    assert.equal(rest.at(-1)._meta.terminal_exit.exit_code, 3);
    await bench.reload();
    assert.doesNotMatch(JSON.stringify(bench.shown()), /terminal/);
    assert.match(JSON.stringify(bench.shown()[0].content), /ab\\n/);
  });

  test("the editor's terminal runs the command without the key, and is released", async (t) => {
    let ran;
    const handlers = {
      'terminal/create': ({ command, args, cwd }) => {
        ran = spawnSync(command, args, { cwd, encoding: 'utf8', env: { PATH: process.env.PATH, STET_API_KEY: KEY } });
        return { terminalId: 'editor-terminal' };
      },
      'terminal/wait_for_exit': () => ({ exitCode: ran.status }),
      'terminal/output': () => ({ output: ran.stdout, truncated: false, exitStatus: { exitCode: ran.status } }),
      'terminal/release': () => {},
    };
    const bench = await openBench(t, { capabilities: { terminal: true }, handlers });
    assert.match((await bench.run(shell('echo "<$STET_API_KEY>"; exit 2')))[0], /<>\n\[Exit code 2/);
    assert.equal(bench.asked().at(-1).method, 'terminal/release');
    await bench.reload();
    assert.doesNotMatch(JSON.stringify(bench.shown()), /editor-terminal/);
    assert.match(JSON.stringify(bench.shown()[0].content), /<>/);
  });

  test("a timeout or a cancel also ends a command in the editor's terminal", async (t) => {
    let end;
    const handlers = {
      'terminal/create': () => ({ terminalId: 'stuck' }),
      'terminal/wait_for_exit': () => new Promise((resolve) => (end = resolve)),
      'terminal/kill': () => end({ signal: 'SIGKILL' }),
      'terminal/output': () => ({ output: 'so far', truncated: false }),
      'terminal/release': () => {},
    };
    const bench = await openBench(t, { capabilities: { terminal: true }, handlers });
    const wasAsked = (method) => bench.asked().some((request) => request.method === method);
    assert.match((await bench.run(shell('sleep 600', { timeout_s: 0.2 })))[0], /so far\n\[Timed out/);
    assert.ok(wasAsked('terminal/kill'));

    const turn = bench.turn(shell('sleep 600'));
    await bench.until(() => wasAsked('terminal/wait_for_exit'));
    bench.agent.notify('session/cancel', { sessionId: bench.sessionId });
    assert.equal((await turn).stopReason, 'cancelled');
    await bench.until(() => wasAsked('terminal/release'));
  });

  test('finished commands leave no process, zombie or descriptor behind', async (t) => {
    const bench = await openBench(t);
    const descriptors = () => readdirSync(`/proc/${bench.agent.child.pid}/fd`).length;
    await bench.run(shell('true'));
    await bench.until(() => bench.agent.usage().processes === 1);
    const before = descriptors();
    await bench.run(...Array.from({ length: 40 }, (_, i) => (i % 2 ? shell('true') : call('grep', { pattern: 'a' }))));
    await bench.until(() => bench.agent.usage().processes === 1);
    assert.equal(descriptors(), before);
  });
});

describe('fetch', { timeout: 60_000 }, () => {
  const get = (url, rest) => call('fetch', { url, ...rest });

  test('read-only calls of one reply run side by side', async (t) => {
    const held = [];
    const url = await serve(t, (req, res) => {
      if (held.push(() => res.end(req.url)) === 3) for (const answer of held.reverse()) answer();
    });
    const bench = await openBench(t);
    assert.deepEqual(await bench.run(get(`${url}/a`), get(`${url}/b`), get(`${url}/c`)), ['/a', '/b', '/c']);
  });

  test('a page comes as text, in parts, and anything else is explained', async (t) => {
    const url = await serve(t, (req, res) =>
      ({
        '/page': () =>
          res
            .writeHead(200, { 'content-type': 'text/html; charset="ISO-8859-1"' })
            .end(Buffer.from('<h1>Café</h1>', 'latin1')),
        '/long': () => res.end(`${'a'.repeat(32768)}rest`),
        '/endless': () => res.write('a'.repeat(6 << 20)),
        '/binary': () => res.end('\0\0'),
        '/gone': () => res.writeHead(404).end('Not here'),
        '/loop': () => res.writeHead(302, { location: 'loop' }).end(),
        '/local': () => res.writeHead(302, { location: 'file:///nothing' }).end(),
      })[req.url](),
    );
    const bench = await openBench(t);
    const expected = {
      page: /^# Café$/,
      long: /offset 32768/,
      endless: /more bytes/,
      binary: /not text/,
      gone: /404\.\nNot here/,
      loop: /more than 10 times/,
      local: /not followed/,
    };
    const results = await bench.run(...Object.keys(expected).map((path) => get(`${url}/${path}`)));
    Object.values(expected).forEach((pattern, i) => assert.match(results[i], pattern));
    assert.deepEqual(await bench.run(get(`${url}/long`, { offset: 32768 })), ['rest']);
  });

  test('a redirect to another host needs permission of its own', async (t) => {
    let visits = 0;
    const other = await serve(t, (req, res) => res.end(`visit ${++visits}`));
    const url = await serve(t, (req, res) => res.writeHead(302, { location: req.url === '/' ? '/on' : other }).end());
    const config = { permissions: { allow: [`fetch(${new URL(url).host})`] } };
    const bench = await openBench(t, {
      mode: 'ask',
      config,
      handlers: { 'session/request_permission': choose('reject_once') },
    });
    assert.match((await bench.run(get(url)))[0], /refused/);
    assert.deepEqual(
      bench.asked().map(({ toolCall }) => toolCall.title.includes(other)),
      [true],
    );
    bench.handlers['session/request_permission'] = choose('allow_once');
    assert.match((await bench.run(get(url)))[0], /visit 1$/);
  });
});
