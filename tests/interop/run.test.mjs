// `stet run` as someone at a terminal meets it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { sandbox, stetBin } from '../support/harness.mjs';
import { call, shell } from '../support/workbench.mjs';

/** Runs a shell line on a terminal, types one of `answers` at each question, and resolves to all that was shown. */
async function onTerminal(t, box, line, answers) {
  const terminal = spawn('script', ['-qec', line, '/dev/null'], {
    cwd: box.cwd,
    env: box.environment({ STET: stetBin }),
  });
  t.after(() => terminal.kill());
  let shown = '';
  let answered = 0;
  terminal.stdout.on('data', (bytes) => {
    shown += bytes;
    if (shown.split(/\[y\/N\]|your own words:/).length - 1 > answered) terminal.stdin.write(answers[answered++]);
  });
  await once(terminal, 'close');
  return shown.replaceAll('\r\n', '\n');
}

test('a yes typed before a question does not answer it', async (t) => {
  const box = await sandbox(t);
  box.say({ toolCalls: [shell('touch first'), shell('touch second')] });
  await onTerminal(t, box, '"$STET" run go', ['y\ny\n', 'n\n']);
  assert.deepEqual(
    ['first', 'second'].map((name) => existsSync(join(box.cwd, name))),
    [true, false],
  );
});

test('with a piped prompt it still asks on the terminal, and shows an edit as a diff', async (t) => {
  const box = await sandbox(t);
  box.write('a', 'one\ntwo\n');
  box.say({ toolCalls: [call('edit', { path: 'a', old_text: 'two', new_text: '2' })] });
  assert.match(await onTerminal(t, box, 'echo go | "$STET" run -', ['y\n']), /Edit a\n@@.*\n one\n-two\n\+2\nAllow\?/);
  assert.equal(box.read('a'), 'one\n2\n');
});

test('a question shows where a link leads, and all of a long command', async (t) => {
  const box = await sandbox(t);
  symlinkSync(join(box.home, 'elsewhere'), join(box.cwd, 'link'));
  const command = `echo ${'x'.repeat(300)}\ntouch last`;
  box.say({ toolCalls: [call('read', { path: 'link' }), shell(command)] });
  const shown = await onTerminal(t, box, '"$STET" run go', ['n\n', 'n\n']);
  assert.match(shown, /Read \/.*\/elsewhere\n/);
  assert.ok(shown.includes(`${command}\nAllow?`), shown);
});

test('a piped prompt reads the same with a BOM or as UTF-16', async (t) => {
  const box = await sandbox(t);
  for (const encoding of ['utf8', 'utf16le']) {
    await box.run(['run', '-'], { input: Buffer.from('\ufeffcafé', encoding) });
    assert.equal(box.model.requests.at(-1).messages.at(-1).text, 'café');
  }
});

const lastResults = (box) =>
  box.model.requests
    .at(-1)
    .messages.filter(({ role }) => role === 'tool')
    .map(({ text }) => text);

test('"always" settles later questions, and other words go to the model', async (t) => {
  const box = await sandbox(t);
  box.say({ toolCalls: [shell('touch a'), shell('touch a'), shell('git reset --hard')] });
  await onTerminal(t, box, '"$STET" run go', ['a\n', 'no, use git status\n']);
  assert.ok(existsSync(join(box.cwd, 'a')));
  const [, second, third] = lastResults(box);
  assert.doesNotMatch(second, /refused/);
  assert.match(third, /They said: no, use git status/);
});

test('on a terminal a command is named as it starts, and its output is shown safely', async (t) => {
  const box = await sandbox(t);
  const turn = () => box.say({ toolCalls: [shell("printf 'o%s\\033]0;x\\007' ut")] }, 'Done.');
  turn();
  const shown = await onTerminal(t, box, '"$STET" run --mode auto go', []);
  assert.match(shown, /\[running\] .*printf.*\nout.*\n?\[done\] .*\nDone\.\n/);
  assert.ok(!shown.includes('\x1b]'));
  turn();
  assert.doesNotMatch((await box.run(['run', '--mode', 'auto', 'go'])).stderr, /running|^out/m);
});

test('a plan is shown, and approved by the number of a mode', async (t) => {
  const box = await sandbox(t);
  const write = call('write', { path: 'made', content: 'x' });
  box.say({ toolCalls: [call('propose_plan', { plan: 'Make a file.' })] }, { toolCalls: [write] });
  const shown = await onTerminal(t, box, '"$STET" run --mode plan go', ['y\n', '2\n']);
  assert.match(shown, /Make a file\.\n {3}1 {2}Yes/);
  assert.equal(box.read('made'), 'x');
});
