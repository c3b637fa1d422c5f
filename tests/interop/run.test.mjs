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
    if (shown.split('[y/N]').length - 1 > answered) terminal.stdin.write(answers[answered++]);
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
