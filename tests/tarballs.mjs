// A whole session with the program of each tarball, which calls on every library in it. tests/package.sh runs this.
// STET_X86_64 and STET_ARM64 name the programs. Under qemu there is no library at all but libc.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client, textOf } from './support/client.mjs';

const onPath = (name) => execFileSync('sh', ['-c', 'command -v "$0"', name], { encoding: 'utf8' }).trim();
const X86_64 = [process.env.STET_X86_64];
const ARM64 = [onPath('qemu-aarch64'), '-L', '/usr/aarch64-linux-gnu', process.env.STET_ARM64];

/** A repository, a store and a script. PATH has no ripgrep, so that stet searches by itself. */
function makePlace(t, replies) {
  const root = mkdtempSync(join(tmpdir(), 'stet-tarball-'));
  const [cwd, bin, script] = ['project', 'bin', 'script.json'].map((name) => join(root, name));
  for (const folder of [cwd, bin]) mkdirSync(folder);
  for (const name of ['sh', 'git']) symlinkSync(onPath(name), join(bin, name));
  writeFileSync(script, JSON.stringify({ replies }));
  const env = { PATH: bin, HOME: root, STET_MODE: 'auto', STET_SCRIPT: script };
  const run = ([command, ...args], ...more) =>
    execFileSync(command, [...args, ...more], { cwd, env, encoding: 'utf8' });
  run(['git', 'init', '--quiet']);

  const clients = [];
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    rmSync(root, { recursive: true });
  });
  async function start([command, ...args]) {
    const client = new Client({ command, args, cwd, env });
    clients.push(client);
    await client.initialize();
    return client;
  }
  return { run, start, path: (name) => join(cwd, name) };
}

const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const results = (updates) =>
  updates
    .flatMap(({ update }) => (update.sessionUpdate === 'tool_call_update' && update.content) || [])
    .map(({ content }) => content?.text)
    .join('\n');

for (const [name, program, other] of [
  ['x86-64', X86_64, ARM64],
  ['arm64', ARM64, X86_64],
]) {
  test(`the tarball for ${name} works, is killed and goes on, and the other reads its store`, async (t) => {
    const place = makePlace(t, [
      calling('grep', { pattern: 'caf\\w \\d+' }),
      calling('edit', { path: 'menu.txt', old_text: 'café 42', new_text: 'thé 43' }),
      calling('shell', { command: "printf '\\0\\377' >made.bin; echo $((6 * 7))€" }),
      { text: `**Done**, señor. ${'A reply of this length is compressed. '.repeat(20)}` },
      { when: 'story', text: ['Once ', 'upon a time'], chunkDelayMs: 60_000 },
      { when: 'there', text: 'Still here.' },
    ]);
    const menu = () => readFileSync(place.path('menu.txt'), 'utf8');
    writeFileSync(place.path('menu.txt'), 'café 42\n');
    place.run(['git', 'add', '.']);

    const first = await place.start(program);
    const { sessionId } = await first.newSession();
    const work = await first.prompt(sessionId, 'Change the menu');
    assert.match(results(work.updates), /café 42[^]*42€/);
    assert.equal(menu(), 'thé 43\n');
    assert.match(place.run(program, 'sessions', 'diff', sessionId), /GIT binary patch[^]*\+thé 43/);
    const killed = first.prompt(sessionId, 'Tell a story');
    await first.until(() => textOf(first.updates).endsWith('Once '));
    await Promise.all([first.crash(), assert.rejects(killed, /SIGKILL/)]);

    const second = await place.start(program);
    const { updates } = await second.load(sessionId);
    assert.ok(textOf(updates).startsWith(`${work.text}Once `));
    assert.equal((await second.prompt(sessionId, 'Are you there?')).text, 'Still here.');
    for (const reader of [program, other]) {
      assert.match(place.run(reader, 'export', sessionId, '--format', 'html'), /<strong>Done<\/strong>, señor/);
      assert.ok(place.run(reader, 'sessions', 'search', '--json', 'SEÑOR compressed').includes(sessionId));
      place.run(reader, 'check');
    }

    for (let turn = 0; turn < 3; turn++) await second.prompt(sessionId, '/undo');
    assert.deepEqual([menu(), existsSync(place.path('made.bin'))], ['café 42\n', false]);
  });
}

test("the tarball fetches through the system's libcurl", async (t) => {
  const server = createServer((request, response) => {
    response.writeHead(200, { 'content-type': 'text/html' });
    response.end('<h1>Caf&eacute;</h1><script>hidden</script>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const client = await makePlace(t, [calling('fetch', { url }), { text: 'Read.' }]).start(X86_64);
  const { sessionId } = await client.newSession();
  assert.match(results((await client.prompt(sessionId, 'Fetch it')).updates), /^# Café$/m);
});
