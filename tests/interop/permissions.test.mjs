// Modes, rules and the user's answers, as an editor meets them.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { call, choose, openBench, shell } from '../support/workbench.mjs';

const ASK = 'session/request_permission';
const write = (path) => call('write', { path, content: 'new' });
const asking = (t, kind, options) => openBench(t, { mode: 'ask', handlers: { [ASK]: choose(kind) }, ...options });
const kindsAsked = (bench) => bench.asked().map(({ toolCall }) => toolCall.kind);

describe('permissions', { timeout: 60_000 }, () => {
  test('an edit is asked for with its diff first, one place, and one option of each kind', async (t) => {
    const bench = await asking(t, 'allow_once', { files: { f: 'old' } });
    await bench.run(write('f'));
    const [{ toolCall, options }] = bench.asked();
    const path = join(bench.cwd, 'f');
    assert.deepEqual(toolCall.content[0], { type: 'diff', path, oldText: 'old', newText: 'new' });
    assert.deepEqual(toolCall.locations, [{ path, line: 1 }]);
    assert.deepEqual(options.map(({ kind }) => kind).sort(), [
      'allow_always',
      'allow_once',
      'reject_always',
      'reject_once',
    ]);
    assert.equal(bench.read('f'), 'new');
  });

  test('the user is shown the whole of a long command', async (t) => {
    const bench = await asking(t, 'reject_once');
    const command = `echo ${'a'.repeat(500)}\ntouch hidden`;
    await bench.run(shell(command));
    assert.ok(bench.asked()[0].toolCall.title.includes(command));
  });

  test('a refusal, a cancel, an error and an unknown answer all mean no', async (t) => {
    const bench = await asking(t, 'reject_once');
    const answers = [
      choose('reject_once'),
      () => ({ outcome: { outcome: 'cancelled' } }),
      () => assert.fail('no dialog'),
      () => ({}),
      () => ({ outcome: { outcome: 'selected', optionId: 'allow_everything' } }),
      () => ({ outcome: { outcome: 'other', optionId: 'allow_once' } }),
    ];
    for (const answer of answers) {
      bench.handlers[ASK] = answer;
      await bench.turn(write('f'));
      assert.deepEqual([bench.read('f'), bench.shown()[0].status], [undefined, 'failed']);
    }
  });

  test('a yes that comes after a cancel changes nothing', async (t) => {
    let answer;
    const bench = await asking(t, 'allow_once');
    bench.handlers[ASK] = (request) =>
      new Promise((resolve) => (answer = () => resolve(choose('allow_once')(request))));
    const turn = bench.turn(write('f'));
    await bench.until(() => answer);
    bench.agent.notify('session/cancel', { sessionId: bench.sessionId });
    assert.equal((await turn).stopReason, 'cancelled');
    await answer();
    await bench.run();
    assert.equal(bench.read('f'), undefined);
  });

  test('a change of mode changes what is asked, and survives a restart', async (t) => {
    const bench = await asking(t, 'allow_once');
    const expected = { ask: ['edit', 'execute'], edit: ['execute'], auto: [], plan: [] };
    for (const [modeId, kinds] of Object.entries(expected)) {
      await bench.request('session/set_mode', { modeId });
      await bench.reload();
      await bench.run(call('glob', { pattern: '*' }), write(modeId), shell(`printf ' ran' >>${modeId}`));
      assert.deepEqual(kindsAsked(bench), kinds);
      assert.equal(bench.read(modeId), modeId === 'plan' ? undefined : 'new ran');
    }
  });

  test('"always" answers survive a restart, and cover nothing more', async (t) => {
    const bench = await asking(t, 'allow_always');
    await bench.run(shell('echo yes'), write('a'));
    bench.handlers[ASK] = choose('reject_always');
    await bench.run(shell('touch no'));
    await bench.reload();
    bench.handlers[ASK] = choose('reject_once');
    const [yes] = await bench.run(shell('echo yes'), write('b'), shell('true && touch no'));
    assert.deepEqual([yes, bench.read('b'), bench.read('no'), kindsAsked(bench)], ['yes\n', 'new', undefined, []]);
    await bench.run(shell('echo yes; touch chained'), write('../outside'), write('.env'));
    assert.deepEqual(
      bench.asked().map(({ options }) => options.length),
      [5, 4, 2],
    );
  });

  test("the configuration's rules allow, deny and hide tools", async (t) => {
    const permissions = { allow: ['shell(echo *)', 'shell(touch *)'], deny: ['shell(touch no)', 'fetch'] };
    const bench = await asking(t, 'reject_once', { config: { permissions } });
    const [allowed, denied] = await bench.run(shell('echo a && echo b'), shell('echo a && touch no'));
    assert.deepEqual([allowed, kindsAsked(bench)], ['a\nb\n', []]);
    assert.match(denied, /shell\(touch no\)/);
    assert.ok(!bench.model.requests[0].tools.includes('fetch'));
  });

  test('an MCP tool asks even if it calls itself read-only, and its output is capped', async (t) => {
    const server = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));
    const mcpServers = [{ name: 'all', command: process.execPath, args: [server, 'stdio'], env: [] }];
    const bench = await asking(t, 'allow_once', { params: { mcpServers } });
    const echo = call('mcp__all__echo', { message: 'a'.repeat(50_000) });
    assert.match((await bench.run(echo))[0], /bytes left out/);
    assert.deepEqual(kindsAsked(bench), ['other']);
    await bench.request('session/set_mode', { modeId: 'plan' });
    assert.match((await bench.run(echo))[0], /plan mode/);
  });
});
