// Runs the exchange in docs/protocol.md as it stands there, with nothing but a pipe and JSON.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { repository, sandbox, stetBin } from '../support/harness.mjs';

const page = readFileSync(join(repository, 'docs/protocol.md'), 'utf8');
const [section] = /^## A whole exchange\n.*?(?=^## )/ms.exec(page);
const block = (language) => new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'ms').exec(section)[1];

/** Whether `actual` has all that `shown` has. A $NAME matches any string at first, and then only that one. */
function matches(shown, actual, names) {
  if (/^\$[A-Z]+$/.test(shown)) return typeof actual === 'string' && (names[shown] ??= actual) === actual;
  if (typeof shown !== 'object') return shown === actual;
  if (Array.isArray(shown) && shown.length !== actual?.length) return false;
  return Object.entries(shown).every(([key, value]) => matches(value, actual?.[key], names));
}

test('the exchange on the protocol page runs as it is written', { timeout: 60_000 }, async (t) => {
  const box = await sandbox(t);
  box.write('script.json', block('json'));
  const env = { HOME: box.home, PATH: `${dirname(stetBin)}:/usr/bin:/bin` };
  const stet = spawn('sh', ['-c', block('sh')], { cwd: box.cwd, env, stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(stet, 'exit');
  t.after(() => stet.stdin.end());
  const output = createInterface(stet.stdout)[Symbol.asyncIterator]();
  const names = { $CWD: box.cwd };

  async function expect(shown) {
    for (;;) {
      const actual = JSON.parse((await output.next()).value);
      const bound = { ...names };
      if (matches(JSON.parse(shown), actual, bound)) return Object.assign(names, bound);
      assert.equal(actual.method, 'session/update', `expected ${shown}\nbut got ${JSON.stringify(actual)}`);
    }
  }

  for (const [, direction, line] of section.matchAll(/^([<>]) (.*)$/gm)) {
    if (direction === '<') await expect(line);
    else stet.stdin.write(`${line.replaceAll(/\$[A-Z]+/g, (name) => names[name])}\n`);
  }
  stet.stdin.end();
  assert.deepEqual(await exited, [0, null]);
  assert.ok(names.$SECOND, 'the page reaches its save');
});
