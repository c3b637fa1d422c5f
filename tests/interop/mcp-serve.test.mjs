// `stet mcp serve` under the official SDK's client, which sends `initialize`, and stet's own, which does not.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { sandbox, stetBin } from '../support/harness.mjs';

async function connect(t, box, ...options) {
  const client = new Client({ name: 'test', version: '1' });
  const args = ['mcp', 'serve', ...options];
  await client.connect(new StdioClientTransport({ command: stetBin, args, cwd: box.cwd, env: box.environment() }));
  t.after(() => client.close());
  client.use = async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    return `${isError ? 'ERROR: ' : ''}${content[0].text}`;
  };
  return client;
}

/** Two sessions: `here`, in the box's folder, and `far`. */
async function fill(box) {
  const client = await box.start();
  const add = async (cwd, messages) => {
    const { sessionId } = await client.newSession({ cwd });
    return { sessionId, ...(await client.request('_stet/session/append', { sessionId, messages })) };
  };
  const here = await add(box.cwd, [
    { role: 'user', content: 'Why do the migrations hang?', createdAt: '2020-01-01T12:00:00Z' },
    { role: 'user', content: 'a private migration memo', audience: ['user'] },
    { role: 'assistant', content: 'PostgreSQL waits for an advisory lock.' },
  ]);
  const far = await add(box.home, [{ role: 'user', content: 'a migration far away' }]);
  await client.close();
  return { here, far };
}

test('it searches, reads and lists the current folder, and changes nothing', async (t) => {
  const box = await sandbox(t);
  const client = await connect(t, box);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ name, annotations }) => [name, annotations.readOnlyHint]),
    ['search_history', 'read_history', 'list_sessions'].map((name) => [name, true]),
  );
  assert.match(await client.use('search_history', { query: 'migration' }), /^The history is empty/);
  assert.ok(!existsSync(box.db));

  const { here, far } = await fill(box);
  const digest = () => createHash('sha256').update(readFileSync(box.db)).digest('hex');
  const before = digest();
  const found = await client.use('search_history', { query: 'postgres migration' });
  assert.match(found, new RegExp(`session ${here.sessionId}.*, stet, in ${box.cwd}\n`));
  assert.match(found, new RegExp(`message ${here.ids[0]}: Why do`));
  const around = await client.use('read_history', { session_id: here.sessionId, message_id: here.ids[0] });
  const outline = await client.use('read_history', { session_id: here.sessionId.slice(0, 8) });
  const listed = await client.use('list_sessions', {});
  for (const text of [around, outline]) assert.match(text, /migrations hang[^]*advisory lock/);
  assert.match(listed, new RegExp(here.sessionId));
  for (const text of [found, around, outline, listed]) assert.doesNotMatch(text, /private|far away/);
  assert.doesNotMatch(
    await client.use('search_history', { query: 'postgres migration', after: '2021-01-01', cwd: box.home }),
    /message \w+: Why|far away/,
  );
  assert.match(await client.use('read_history', { session_id: far.sessionId }), /^ERROR: .*outside the history/);
  for (const id of [far.ids[0], here.ids[1]])
    assert.match(await client.use('read_history', { session_id: here.sessionId, message_id: id }), /^ERROR/);
  await client.close();
  assert.equal(digest(), before);
});

test('--all and --session set its reach, and a mistake is named', async (t) => {
  const box = await sandbox(t);
  const { here, far } = await fill(box);
  const [all, one] = await Promise.all([connect(t, box, '--all'), connect(t, box, '--session', far.sessionId)]);
  assert.match(await all.use('list_sessions', {}), /far away[^]*migrations hang/);
  assert.doesNotMatch(await all.use('list_sessions', { cwd: box.home }), /hang/);
  for (const name of ['search_history', 'read_history', 'list_sessions'])
    assert.match(await one.use(name, { query: 'migration' }), /^(?![^]*hang)[^]*far away/);
  assert.match(await one.use('read_history', { session_id: here.sessionId }), /^ERROR: .*of this conversation/);

  assert.match(await all.use('search_history', { query: 7 }), /^ERROR: .*`query` .* must be a string/);
  assert.match(await all.use('search_history', { query: 'a', after: 'soon' }), /^ERROR: `after` takes/);
  assert.match(await all.use('read_history', {}), /^ERROR: .*`session_id`/);
  await assert.rejects(all.use('forget', {}), { code: -32602 });
  await assert.rejects(all.request({ method: 'resources/list' }, {}), { code: -32601 });
  assert.equal((await box.run(['mcp', 'serve', '--all', '--session', 'x'])).code, 2);
});

test('a client without a handshake is served too, and an agent never finds its own searches', async (t) => {
  const box = await sandbox(t);
  await fill(box);
  const env = [{ name: 'STET_DB', value: box.db }];
  const mcpServers = [{ name: 'past', command: stetBin, args: ['mcp', 'serve'], env }];
  const { client, sessionId } = await box.open({ params: { mcpServers } });
  const search = { toolCalls: [{ name: 'mcp__past__search_history', arguments: { query: 'advisory locks' } }] };
  box.say(search, search);
  await client.prompt(sessionId, 'recall');
  const [first, second] = box.model.requests.at(-1).messages.filter(({ role }) => role === 'tool');
  assert.match(first.text, /^[^\n]*\n[^\n]*\n[^\n]*waits for an advisory lock\.\s*$/);
  assert.equal(second.text, first.text);

  const _meta = { 'io.modelcontextprotocol/protocolVersion': '2099-01-01' };
  const input = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list', params: { _meta } })}\n`;
  const { error } = JSON.parse((await box.run(['mcp', 'serve'], { input })).stdout);
  assert.deepEqual([error.code, error.data.supported], [-32022, ['2026-07-28']]);
});
