// Commands in the sandbox. Every file, socket and server that one tries to reach is made by its test.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import test from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofKind, sandbox as makeBox } from '../support/harness.mjs';
import { processesIn } from '../support/processes.mjs';
import { call, choose, openBench, shell } from '../support/workbench.mjs';

// The sandbox has a /tmp of its own, so whatever a test put in the real one would be out of reach anyway.
process.env.TMPDIR = '/var/tmp';

const ASK = 'session/request_permission';
const trial = spawnSync('bwrap', '--unshare-all --ro-bind / / --dev /dev --proc /proc true'.split(' '));
const skip = trial.status !== 0 && `bubblewrap makes no sandbox here: ${trial.error?.code ?? trial.stderr}`;
const open = (t, options) => openBench(t, { mode: 'sandbox', ...options });
const git = (folder, ...args) =>
  execFileSync('git', ['-C', folder, '-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
function commitAll(folder) {
  git(folder, 'init');
  git(folder, 'add', '.');
  git(folder, 'commit', '-m', 'first');
}
/** Runs the lines in one sandbox, and resolves to those that succeeded. */
async function succeeding(bench, lines) {
  const script = lines.map((line, i) => `( ${line} ) >/dev/null 2>&1 && echo "<${i}>"`).join('\n');
  const [output] = await bench.run(shell(`${script}\necho ran`));
  assert.match(output, /^ran$/m);
  return lines.filter((_, i) => output.includes(`<${i}>`));
}
async function eventually(condition) {
  for (const deadline = Date.now() + 30_000; !condition(); await sleep(10)) assert.ok(Date.now() < deadline);
}
const notices = (bench) =>
  ofKind(bench.agent.updates, 'agent_message_chunk').filter(({ content }) => /no sandbox/.test(content.text));

test('a command writes in the workspace and its own /tmp, and nowhere else', { skip }, async (t) => {
  const bench = await open(t, {
    files: { 'a.c': '', '../outside/kept': 'kept', '../home/.cache/tool/old': 'old', '../home/extra/x': '' },
    config: { sandbox: { writable: ['~/extra'] } },
  });
  commitAll(bench.cwd);
  git(bench.cwd, 'worktree', 'add', 'linked');
  symlinkSync('../outside', join(bench.cwd, 'door'));
  const allowed = [
    'echo new > made && mkdir -p d/e && ln made d/e/link && mv d/e d2',
    'echo own > /tmp/own && echo > /dev/shm/x && echo > /dev/stderr',
    'echo > ~/extra/y',
    'mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/tool" && echo > "${XDG_CACHE_HOME:-$HOME/.cache}/tool/new"',
    'git status && git diff && git log && git -C linked status',
    'cat ../outside/kept',
  ];
  const refused = [
    'echo > ../outside/kept',
    'echo > door/new',
    'chmod 600 ../outside/kept',
    'ln ../outside/kept hard',
    'echo > ~/.profile',
    'echo > .git/hooks/pre-commit',
    'git config core.pager x',
    'git add made',
    'mv .git moved',
    'echo > linked/.git',
    'umount .git',
  ];
  assert.deepEqual(await succeeding(bench, [...allowed, ...refused]), allowed);
  assert.deepEqual(bench.asked(), []);
  assert.deepEqual([bench.read('made'), bench.read('../outside/kept')], ['new\n', 'kept']);
  assert.deepEqual(readdirSync(join(bench.home, '.cache/tool')), ['old']);
  assert.deepEqual(await bench.run(shell('cat /tmp/own')), ['own\n']);

  await bench.request('session/close');
  await eventually(() => !readdirSync(join(bench.home, '.cache/stet/sandbox')).length);
});

test('it reads neither the store, nor keys, nor protected or denied files', { skip }, async (t) => {
  const hidden = [
    '.env',
    'apps/web/.env.local',
    'certs/tls.key',
    'private/a/notes',
    'app/[id]/page',
    'deep/down/dump.sql',
    '../.env',
    '../other/.env',
    '../home/.ssh/config',
    '../home/.netrc',
    '../home/.config/gh/hosts.yml',
    '../home/.config/stet/tokens/a.json',
    '../home/.cache/stet/output/other/a.log',
    '../home/stet.db-backup',
    '../home/stet.db-changes/note',
  ];
  const shown = ['tests/fixture.pem', '.env.example', '.env.test', 'node_modules/ca/cacert.pem', 'frozen/a'];
  const bench = await open(t, {
    files: { 'tests/fixture.pem': 'text' },
    config: {
      sandbox: { readable: ['.env.test'] },
      permissions: { deny: ['read(private/**)', 'read(*.sql)', 'read(app/[id])', 'edit(frozen/**)'] },
    },
  });
  commitAll(bench.cwd);
  for (const path of [...hidden, ...shown]) bench.write(path, 'text');
  const reading = (paths) => paths.map((path) => `grep -q . '${path}'`);
  const others = ['grep -q . ~/stet.db', 'grep -q . ~/stet.db-wal', 'grep -qs sk-test /proc/*/environ'];
  const changes = ['echo > frozen/a', 'echo > .env', 'rm .env', 'mv apps node_modules/', 'mv app renamed'];
  // `mv` falls back to a copy, which cannot take the hidden files along.
  assert.deepEqual(await succeeding(bench, [...reading([...hidden, ...shown]), ...others, ...changes]), reading(shown));
  assert.deepEqual(await succeeding(bench, reading(['node_modules/apps/web/.env.local', 'renamed/[id]/page'])), []);
  assert.deepEqual([bench.asked(), bench.read('.env')], [[], 'text']);
});

test('it reaches its own servers, also from a later command, and no others', { skip }, async (t) => {
  const bench = await open(t, {
    files: {
      'connect.js': 'require("net").connect(...JSON.parse(process.argv[2]), () => process.exit(0));',
      'serve.js': 'require("net").createServer().listen(8123, "127.0.0.1", () => console.log("up"));',
    },
  });
  let connections = 0;
  const places = [[0, '127.0.0.1'], [join(bench.root, 'socket')], [join(bench.cwd, 'socket')], [`\0${bench.root}`]];
  const addresses = [];
  for (const place of places) {
    const server = createServer(() => connections++).listen(...place);
    t.after(() => server.close());
    await once(server, 'listening');
    addresses.push(place[1] ? [server.address().port, place[1]] : place);
  }
  const connect = (address) => `node connect.js '${JSON.stringify(address)}'`;
  await bench.run(shell('node serve.js > /tmp/log & until [ -s /tmp/log ]; do sleep 0.01; done'));
  const own = connect([8123, '127.0.0.1']);
  assert.deepEqual(await succeeding(bench, [own, ...addresses.map(connect)]), [own]);
  assert.equal(connections, 0);

  const [, listed] = await bench.run(shell('true'), call('job', {}));
  assert.match(listed, /is running: node serve/);
  await bench.kill();
  await eventually(() => !processesIn(bench.cwd).length);
});

test('a background job and a timeout stay inside, and the editor gets no command', { skip }, async (t) => {
  const bench = await open(t, { capabilities: { terminal: true } });
  const [started, ended, late] = await bench.run(
    shell('echo > ../outside', { background: true }),
    call('job', { id: 1, wait_s: 30 }),
    shell('setsid sleep 600 & echo > ../outside; sleep 600', { timeout_s: 1 }),
  );
  assert.match(started + ended, /Read-only file system[^]*sandbox may be the cause[^]*`unsandboxed`/);
  assert.match(late, /Timed out/);
  assert.deepEqual([bench.asked(), bench.read('../outside')], [[], undefined]);
  await eventually(() => processesIn(bench.cwd).length === 1); // stet itself
});

test('leaving it takes the usual question and rules, and a deny rule wins inside', { skip }, async (t) => {
  const bench = await open(t, {
    config: { permissions: { allow: ['shell(touch *)'], deny: ['shell(rm *)'] } },
    handlers: { [ASK]: choose('reject_once') },
  });
  const results = await bench.run(
    shell('touch ../a'),
    shell('touch ../b', { unsandboxed: true }),
    shell('mkdir ../c', { sandbox_permissions: 'require_escalated', justification: 'why' }),
    shell('rm -f x'),
  );
  assert.deepEqual(readdirSync(bench.root).sort(), ['b', 'home', 'project']);
  assert.match(results[3], /does not allow/);
  assert.deepEqual(
    bench.asked().map(({ toolCall }) => [toolCall.title, toolCall.content[0].content.text]),
    [['mkdir ../c', 'This would run outside the sandbox, with all your rights.']],
  );
});

test('in plan mode a command sees the workspace and cannot change it', { skip }, async (t) => {
  const bench = await open(t, { mode: 'plan', files: { a: 'old' } });
  const allowed = ['grep old a', 'echo > /tmp/x'];
  assert.deepEqual(await succeeding(bench, [...allowed, 'echo > a', 'touch b', 'rm a']), allowed);
  assert.match((await bench.run(shell('touch b', { unsandboxed: true })))[0], /not allowed in plan mode/);
  assert.deepEqual([bench.asked(), readdirSync(bench.cwd)], [[], ['a']]);
});

test('a fix of three files with its tests asks nothing, and /undo takes it all back', { skip }, async (t) => {
  process.env.TMPDIR = '/tmp'; // a workspace there must show through
  t.after(() => (process.env.TMPDIR = '/var/tmp'));
  const files = {
    'sum.h': 'int add(int, int);\n',
    'sum.c': 'int add(int a, int b) { return a - b; }\n',
    'test.c': '#include "sum.h"\nint main(void) { return add(1, 2) != 3; }\n',
  };
  const bench = await open(t, { files });
  commitAll(bench.cwd);
  bench.write('NOTES', 'mine');
  const results = await bench.run(
    shell('cc -o check sum.c test.c && ./check'),
    call('edit', { path: 'sum.c', old_text: 'a - b', new_text: 'a + b' }),
    shell('sed -i s/add/sum/ sum.h sum.c test.c && rm NOTES && cc -o check sum.c test.c && ./check && git diff --stat'),
  );
  assert.match(results[0], /^\[Exit code 1.\]$/);
  assert.match(results[2], /3 files changed/);
  assert.deepEqual(bench.asked(), []);
  await bench.agent.prompt(bench.sessionId, '/undo');
  assert.deepEqual([git(bench.cwd, 'status', '--porcelain'), bench.read('NOTES')], ['?? NOTES\n', 'mine']);
});

test('where there is no sandbox, stet says so once and asks', { skip }, async (t) => {
  const causes = {
    'not installed': (box) => ({ env: { PATH: `${box.cwd}/bin` } }), // one in the workspace does not count
    'uid map: Permission denied': (box) => ({ env: { PATH: `${box.root}/bin:/usr/bin:/bin` } }),
    'holds your home folder': (box) => ({ params: { cwd: box.root } }),
    'turns it off': (box) => void box.write('../home/.config/stet/config.json', '{"sandbox": false}'),
  };
  for (const [cause, arrange] of Object.entries(causes)) {
    const box = await makeBox(t, { env: { STET_MODE: 'sandbox' } });
    for (const path of ['bin/bwrap', '../bin/bwrap']) {
      chmodSync(box.write(path, '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1'), 0o755);
    }
    const { client, sessionId } = await box.open(arrange(box));
    client.handlers = { [ASK]: choose('reject_once') };
    const write = shell(`echo > ${box.cwd}/ran`);
    box.say({ toolCalls: [write, write] });
    await client.prompt(sessionId, 'go');
    assert.equal(client.calls.length, 2, cause);
    await client.request('session/set_mode', { sessionId, modeId: 'plan' });
    box.say({ toolCalls: [write] });
    await client.prompt(sessionId, 'go');
    const said = notices({ agent: client });
    assert.deepEqual([said.length, client.calls.length, existsSync(`${box.cwd}/ran`)], [1, 2, false], cause);
    assert.match(said[0].content.text, new RegExp(cause));
  }
});
