// "Always allow ... in this project".
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { textOf } from '../support/harness.mjs';
import { choose, openBench, shell } from '../support/workbench.mjs';

const ASK = 'session/request_permission';
const forProject = () => ({ outcome: { outcome: 'selected', optionId: 'allow_project' } });
const offerIn = ({ options }) => options.find(({ optionId }) => optionId === 'allow_project')?.name;

test('a rule for the project outlasts the session, stays in that project, and can be taken back', async (t) => {
  const bench = await openBench(t, { mode: 'ask', handlers: { [ASK]: forProject } });
  await bench.run(shell('ls -a 2>&1 | tail -1'), shell(`cd ${bench.cwd} && ls -l`));
  assert.deepEqual(bench.asked().map(offerIn), ['Always allow `ls *` and `tail *` in this project']);
  assert.deepEqual(readdirSync(bench.cwd), []);

  const questionsIn = async (cwd) => {
    const { client, sessionId } = await bench.open({ params: { cwd } });
    client.handlers = { [ASK]: choose('reject_once') };
    bench.say({ toolCalls: [shell('ls')] });
    await client.prompt(sessionId, 'go');
    return client.calls.length;
  };
  mkdirSync(join(bench.root, 'other'));
  assert.deepEqual([await questionsIn(bench.cwd), await questionsIn(join(bench.root, 'other'))], [0, 1]);

  await bench.agent.prompt(bench.sessionId, '/rules remove ls *');
  assert.match(textOf(bench.agent.updates), /Always allowed in .*project:\s+- `shell\(tail \*\)`\s*$/);
  assert.equal(await questionsIn(bench.cwd), 1);
});

test('the command line lists and removes rules, and names a mistake', async (t) => {
  const bench = await openBench(t, { mode: 'ask', handlers: { [ASK]: forProject } });
  await bench.run(shell('ls'), shell('wc --version'));
  assert.equal((await bench.cli(['rules'])).stdout, `${bench.cwd}\n  shell(ls *)\n  shell(wc *)\n`);
  const removed = await bench.cli(['rules', 'remove', 'shell(ls *)', '--json']);
  assert.deepEqual(JSON.parse(removed.stdout), { [bench.cwd]: { allow: ['shell(wc *)'] } });
  assert.match((await bench.cli(['rules', 'remove', 'shell(ls *)'])).stderr, /has no rule shell\(ls \*\)/);
  assert.equal((await bench.cli(['rules', 'remove'])).code, 2);
  assert.deepEqual(JSON.parse((await bench.cli(['rules', 'clear', '--json'])).stdout), {});

  const file = bench.write('../home/.config/stet/rules.json', '{"broken');
  assert.match((await bench.cli(['rules'])).stderr, /rules.json, line 1/);
  assert.deepEqual(await bench.run(shell('ls')), ['(no output)']);
  assert.match(textOf(bench.agent.updates), /allowed only this once.*rules.json, line 1/);
  assert.equal(bench.read('../home/.config/stet/rules.json'), '{"broken', file);
});

test('only the first question about a command mentions the sandbox', async (t) => {
  const bench = await openBench(t, { mode: 'ask', handlers: { [ASK]: choose('reject_once') } });
  await bench.run(shell('ls'), shell('ls'));
  assert.deepEqual(
    bench.asked().map(({ toolCall }) => /`sandbox` mode/.test(JSON.stringify(toolCall.content))),
    [true, false],
  );
});
