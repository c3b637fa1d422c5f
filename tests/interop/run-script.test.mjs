// `stet run` as a script uses it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { sandbox, stetBin } from '../support/harness.mjs';
import { call, shell } from '../support/workbench.mjs';

const execute = promisify(execFile);
const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);

async function runJson(box, args, options) {
  const { code, stdout, stderr } = await box.run(['run', '--json', ...args], options);
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { code, stderr, lines, result: lines.at(-1) };
}

async function storedPrompt(box, sessionId) {
  const { stdout } = await box.run(['sessions', 'show', sessionId, '--json']);
  const messages = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return messages.find(({ role, audience }) => role === 'user' && !audience).content;
}

test('--json ends in the final reply alone, and lists what was refused', async (t) => {
  const box = await sandbox(t);
  const calls = [shell('echo allowed'), shell('touch unasked'), shell('echo secret'), shell('echo x; exit 3')];
  box.say({ text: 'First I look.', toolCalls: calls }, 'All done.');
  const rules = ['--allow', 'shell(echo *)', '--allow', 'shell(exit *)', '--deny', 'shell(echo secret)'];
  const { code, lines, result } = await runJson(box, [...rules, 'go']);
  assert.equal(code, 0);
  assert.deepEqual(Object.keys(result), ['type', 'sessionId', 'text', 'stopReason', 'usage', 'refused']);
  assert.deepEqual(
    [result.type, result.sessionId, result.text, result.stopReason],
    ['result', lines[0].sessionId, 'All done.', 'end_turn'],
  );
  assert.ok(result.usage.outputTokens > 0);
  assert.deepEqual(
    result.refused.map(({ name }) => name),
    ['shell', 'shell'],
  );
  assert.match(result.refused[0].reason, /no terminal/);
  assert.match(result.refused[1].reason, /shell\(echo secret\)/);
  const results = lines.filter(({ type }) => type === 'tool_result');
  assert.deepEqual(
    results.map(({ refused }) => refused),
    [false, true, true, false],
  );
  assert.equal(lines.find(({ type }) => type === 'tool_output').callId, results[0].callId);

  box.say({ toolCalls: [shell('echo again')] });
  assert.equal((await runJson(box, ['--continue', 'go'])).result.refused.length, 1, 'a rule outlived its run');
});

test('a refusal inside a delegate is listed too', async (t) => {
  const box = await sandbox(t);
  box.say(
    { toolCalls: [call('delegate', { task: 'Make it.' })] },
    { toolCalls: [shell('touch x')] },
    'I may not.',
    'No.',
  );
  const { result } = await runJson(box, ['go']);
  assert.deepEqual([result.text, result.refused.map(({ name }) => name)], ['No.', ['shell']]);
});

test('a failure also ends in a result', async (t) => {
  const box = await sandbox(t);
  for (const args of [['--file', 'missing', 'go'], ['--continue', 'go'], ['/udno']]) {
    const { code, result } = await runJson(box, args);
    assert.deepEqual([code, result.type, typeof result.error], [1, 'result', 'string'], args.join(' '));
  }
  assert.equal((await box.run(['run', '/udno'])).code, 1);
  assert.equal((await box.run(['run', '/help'])).code, 0);
  assert.equal(box.model.requests.length, 0);
});

test('a mistake in an option is named before anything is sent', async (t) => {
  const box = await sandbox(t);
  const mistakes = [
    [['--allow', 'shel(ls)'], /--allow 'shel\(ls\)'/],
    [['--effort', 'huge'], /--effort must be/],
    [['--cwd', 'nowhere'], /--cwd must name a folder/],
    [['--continue', '--session', 'a'], /either/],
  ];
  for (const [args, says] of mistakes) {
    const { code, stderr } = await box.run(['run', ...args, 'go']);
    assert.equal(code, 2);
    assert.match(stderr, says);
  }
  assert.equal(box.model.requests.length, 0);
});

test("--continue takes the folder's latest session, and --cwd names the folder", async (t) => {
  const box = await sandbox(t);
  mkdirSync(join(box.cwd, 'sub'));
  await runJson(box, ['older']);
  const here = (await runJson(box, ['here'])).result.sessionId;
  box.say({ toolCalls: [shell('touch made')] });
  const there = (await runJson(box, ['--cwd', 'sub', '--mode', 'auto', 'there'])).result.sessionId;
  assert.ok(existsSync(join(box.cwd, 'sub/made')));
  assert.equal((await runJson(box, ['--continue', 'more'])).result.sessionId, here);
  assert.equal((await runJson(box, ['--continue', '--cwd', 'sub/', 'more'])).result.sessionId, there);
});

test('files and standard input are attached as text or as an image', async (t) => {
  const box = await sandbox(t);
  box.write('a b#.txt', Buffer.from('\ufeffcafé notes', 'utf16le'));
  box.write('shot', PNG);
  box.write('program', Buffer.from([0x7f, 0x45, 0, 0, 1, 0xff]));
  const args = ['--file', 'a b#.txt', '--file', 'shot', 'Review this', '-'];
  const { result } = await runJson(box, args, { input: '+added line\n' });
  const [words, input, file, image] = await storedPrompt(box, result.sessionId);
  assert.deepEqual([words.text, input.resource.text, image.mimeType], ['Review this', '+added line\n', 'image/png']);
  assert.deepEqual(file.resource, { uri: `file://${box.cwd}/a%20b%23.txt`, text: 'café notes' });
  assert.match(JSON.stringify(box.model.requests.at(-1).messages), /added line.*café notes/);

  const piped = await runJson(box, ['-'], { input: PNG });
  assert.deepEqual(
    (await storedPrompt(box, piped.result.sessionId)).map(({ type }) => type),
    ['image'],
  );
  assert.match((await runJson(box, ['--file', 'program', 'go'])).result.error, /neither UTF-8 text nor/);
});

test('input that is piped in without a - is not dropped in silence', async (t) => {
  const box = await sandbox(t);
  const stderrOf = async (line) =>
    (await execute('sh', ['-c', line], { cwd: box.cwd, env: box.environment({ STET: stetBin }) })).stderr;
  box.write('diff', '+line\n');
  assert.match(await stderrOf('cat diff | "$STET" run go'), /not read.*put - after/);
  assert.match(await stderrOf('"$STET" run go < diff'), /not read/);
  assert.doesNotMatch(await stderrOf('"$STET" run go < /dev/null'), /not read/);
});

test('--effort reaches the model', async (t) => {
  const box = await sandbox(t);
  await runJson(box, ['--model', 'gpt-5', '--effort', 'high', 'go']);
  assert.match(JSON.stringify(box.model.requests.at(-1).body), /"(reasoning_)?effort":"high"/);
});

test('stats do not take an unknown price for none', async (t) => {
  const box = await sandbox(t);
  await runJson(box, ['go']);
  const { stdout } = await box.run(['sessions', 'stats']);
  assert.match(stdout, /^Cost +unknown$/m);
  assert.doesNotMatch(stdout, /0\.00/);
});

test('--file finds the session whose command deleted a file, also by a path with ..', async (t) => {
  const box = await sandbox(t);
  box.write(join(box.cwd, 'gone.txt'), 'x');
  box.say({ toolCalls: [shell('rm gone.txt')] }, 'Done.');
  const { result } = await runJson(box, ['--mode', 'auto', 'go']);
  for (const path of ['gone.txt', `../${basename(box.cwd)}/gone.txt`]) {
    const { stdout } = await box.run(['sessions', 'list', '--json', '--file', path]);
    assert.ok(stdout.includes(result.sessionId), path);
  }
});
