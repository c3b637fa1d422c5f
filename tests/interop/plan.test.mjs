// Plan mode ends in the user's decision.
import assert from 'node:assert/strict';
import test from 'node:test';
import { sandbox } from '../support/harness.mjs';
import { call, choose, openBench } from '../support/workbench.mjs';

const ASK = 'session/request_permission';
const propose = call('propose_plan', { plan: '1. Write f' });
const write = call('write', { path: 'f', content: 'new' });
const pick = (optionId) => () => ({ outcome: { outcome: 'selected', optionId } });

test('an approved plan is carried out in the same turn, in the mode that the user picked', async (t) => {
  const bench = await openBench(t, { mode: 'plan', handlers: { [ASK]: pick('edit') } });
  await bench.run(propose, write);
  assert.match(bench.model.requests[0].system, /call propose_plan/);
  const [{ toolCall, options }, ...others] = bench.asked();
  assert.deepEqual([toolCall.kind, toolCall.content[0].content.text, others], ['switch_mode', '1. Write f', []]);
  assert.deepEqual(
    options.map(({ optionId }) => optionId),
    ['ask', 'edit', 'sandbox', 'auto', 'reject_once'],
  );
  assert.equal(bench.read('f'), 'new');
  assert.ok(bench.updates().some((update) => update.currentModeId === 'edit'));
  assert.match(bench.model.requests.at(-1).raw, /permission mode is \\"edit/);
  await bench.reload();
  await bench.run(call('write', { path: 'g', content: 'new' }));
  assert.equal(bench.read('g'), 'new');
});

test('anything but an approval keeps plan mode, and the model hears which it was', async (t) => {
  const bench = await openBench(t, { mode: 'plan', name: 'CodeCompanion.nvim' });
  const answers = [
    [choose('reject_once'), /did not approve/],
    [() => ({ outcome: { outcome: 'cancelled' } }), /Nobody decided.*dismissed/],
    [pick('auto'), /Nobody decided/], // not offered here: this editor shows one option of each kind
  ];
  for (const [answer, heard] of answers) {
    bench.handlers[ASK] = answer;
    assert.match((await bench.run(propose, write))[0], heard);
    assert.equal(bench.read('f'), undefined);
  }
});

test('with no terminal the model is not told that the user refused', async (t) => {
  const box = await sandbox(t);
  box.say({ toolCalls: [write] });
  await box.run(['run', 'go']);
  const heard = box.model.requests.at(-1).messages.at(-1).text;
  assert.match(heard, /no terminal/);
  assert.doesNotMatch(heard, /user refused/);
});
