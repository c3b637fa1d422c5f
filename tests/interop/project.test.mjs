// What the model is given besides a prompt's words: Claude Code's files, a package's instructions, and attachments.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import test from 'node:test';
import { ofKind, sandbox } from '../support/harness.mjs';
import { call, openBench, shell } from '../support/workbench.mjs';

const last = (box) => box.model.requests.at(-1);
const count = (text, word) => text.split(word).length - 1;
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

test('the first request, prompt and tools together, is under 9 kB', async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'plan' } });
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'hello');
  const size = Buffer.byteLength(last(box).raw.replaceAll(box.cwd, '/home/me/project'));
  assert.ok(size < 9000, `it has ${size} bytes`);
});

test('CLAUDE.md stands in for AGENTS.md, with its imports from inside the repository', async (t) => {
  const box = await sandbox(t);
  box.write('.git/HEAD', 'ref: refs/heads/main\n');
  box.write(join(box.home, '.claude/CLAUDE.md'), 'MINE');
  box.write(
    'CLAUDE.md',
    '\ufeffROOT, see @docs/a.md.\r\n@package.json `@code.md` me@code.md @types/node\n' +
      '```\n@code.md\n```\n@.env @../out.md',
  );
  box.write('docs/a.md', 'FIRST @b.md');
  box.write('docs/b.md', 'SECOND @a.md @../CLAUDE.md');
  box.write('.claude/rules/web/css.md', 'RULE');
  box.write('package.json', '"PACKAGE"');
  for (const path of ['code.md', '.env', '../out.md', 'sub/CLAUDE.md']) box.write(path, 'WITHHELD');
  box.write('sub/AGENTS.md', 'AGENTS');
  const { client, sessionId } = await box.open({ params: { cwd: join(box.cwd, 'sub') } });
  const { text } = await client.prompt(sessionId, 'hello');
  assert.match(text, /\.env may hold secrets[^]*out\.md is outside the repository/);
  const words = last(box).system.match(/^"?(MINE|ROOT|FIRST|SECOND|PACKAGE|RULE|AGENTS|WITHHELD)/gm);
  assert.deepEqual(words, ['MINE', 'ROOT', 'FIRST', 'SECOND', '"PACKAGE', 'RULE', 'AGENTS']);
});

test('instructions that were redacted are not sent again by a window that stayed open', async (t) => {
  const box = await sandbox(t);
  box.write('AGENTS.md', 'The password is hunter2hunter2.');
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'hello');
  assert.match(last(box).system, /hunter2/);
  box.write('AGENTS.md', 'CLEANED');
  assert.equal((await box.run(['sessions', 'redact', '--yes'], { input: 'hunter2hunter2' })).code, 0);
  await client.prompt(sessionId, 'again');
  assert.match(last(box).system, /CLEANED/);
  assert.doesNotMatch(last(box).raw, /hunter2/);
});

test('an empty .git above the folder makes no repository', async (t) => {
  const box = await sandbox(t);
  box.write('../.git/config', '');
  box.write('../AGENTS.md', 'ABOVE');
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'hello');
  assert.doesNotMatch(last(box).system, /ABOVE/);
});

test("Claude Code's commands and skills are offered, and get their arguments", async (t) => {
  const box = await sandbox(t);
  box.write('.claude/commands/ship.md', '---\nargument-hint: [tag]\n---\nAll: $ARGUMENTS. Then $2.');
  box.write(join(box.home, '.claude/commands/git/Sync.md'), 'State: !`git status`, for $10');
  box.write(join(box.home, '.claude/skills/pdf/SKILL.md'), '---\ndescription: Reads PDFs\n---\nawk $1');
  box.write('.claude/skills/deploy/SKILL.md', '---\ndisable-model-invocation: true\n---\nGo');
  const { client, sessionId } = await box.open();
  const sent = async (prompt) => (await client.prompt(sessionId, prompt)) && last(box).messages.at(-1).text;
  assert.match(await sent('/ship v2 "the docs"'), /All: v2 "the docs"\. Then the docs\./);
  assert.match(await sent('/git:sync now'), /for \$10\n\n.*None has been run/);
  assert.match(await sent('/pdf a.pdf'), /awk \$1/);
  assert.match(await sent('/init'), /Write an AGENTS\.md/);
  const offered = ofKind(client.updates, 'available_commands_update')[0].availableCommands;
  assert.deepEqual(
    offered.slice(-5).map(({ name }) => name),
    ['init', 'deploy', 'ship', 'pdf', 'git:sync'],
  );
  assert.equal(offered.at(-3).input.hint, '[tag]');
  assert.deepEqual(last(box).system.match(/^- \S+(?= \(\/)/gm), ['- pdf']);
});

test("a package's instructions come once, when the model works there", async (t) => {
  const files = {
    'a/AGENTS.md': 'RULES-A',
    'a/src/f': '',
    'b/CLAUDE.md': 'RULES-B',
    'node_modules/c/AGENTS.md': 'RULES-C',
    'node_modules/c/f': '',
  };
  const bench = await openBench(t, { files });
  const told = () => ['A', 'B', 'C'].map((name) => count(last(bench).raw, `RULES-${name}`));
  await bench.run(call('read', { path: 'node_modules/c/f' }));
  assert.deepEqual(told(), [0, 0, 0]);
  await bench.run(call('read', { file_path: 'a/src/f' }));
  assert.deepEqual(told(), [1, 0, 0]);
  await bench.reload();
  await bench.run(call('read', { path: 'a/src/f' }), shell('true', { workdir: 'b' }));
  assert.deepEqual(told(), [1, 1, 0]);
});

test('a linked or encoded file reaches the model under the read rules, or the user is told', async (t) => {
  const box = await sandbox(t);
  const link = (path, text, tail = '') => ({
    type: 'resource_link',
    name: path,
    uri: `file://${box.write(path, text)}${tail}`,
  });
  const blob = (uri, text) => ({ type: 'resource', resource: { uri, blob: btoa(text) } });
  const lines = link('a é.txt', 'ONE\nTWO\nTHREE\nFOUR\n', '#L2:3');
  const prompt = [
    { type: 'text', text: 'Look' },
    { ...lines, uri: encodeURI(lines.uri) },
    link('raw 100%.txt', 'RAW'),
    link('shot.png', Buffer.from(PNG, 'base64')),
    blob('note:1', 'BLOB'),
    link('.env', 'WITHHELD'),
    link('../outside.txt', 'WITHHELD'),
    blob('file:///paper.pdf', '%PDF-1.7 WITHHELD'),
  ];
  const { client, sessionId } = await box.open();
  await client.request('session/prompt', { sessionId, prompt });
  assert.deepEqual(last(box).raw.match(/ONE|TWO|THREE|FOUR|RAW|BLOB|WITHHELD/g), ['TWO', 'THREE', 'RAW', 'BLOB']);
  assert.ok(last(box).raw.includes(PNG));
  assert.match(JSON.stringify(client.updates), /\.env was not given.*outside\.txt was not given.*paper\.pdf.*no PDFs/);
});

test("under WSL a folder may be named as Windows's editors do", async (t) => {
  const box = await sandbox(t, { env: { WSL_DISTRO_NAME: 'Debian' } });
  const cwd = `\\\\wsl.localhost\\debian${box.cwd.replaceAll('/', '\\')}`;
  const { client, sessionId } = await box.open({ params: { cwd } });
  await client.prompt(sessionId, 'hello');
  assert.equal((await client.request('session/list', { cwd })).sessions[0].cwd, box.cwd);
});
