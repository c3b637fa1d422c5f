// MCP servers that are child processes.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { isAlive } from '../support/harness.mjs';
import { everything, eventually, nodeServer, openSession } from '../support/mcp/session.mjs';

const TOKEN = 'token-of-the-server-0123456789';
const legacy = (name, ...args) => nodeServer(name, 'legacy-stdio.mjs', ...args);
const withToken = (server) => ({ ...server, env: [{ name: 'TOKEN', value: TOKEN }] });
const mute = { name: 'mute', command: 'sh', args: ['-c', 'echo $$ > pid; exec sleep 600'], env: [] };

function received(session, method) {
  const lines = readFileSync(join(session.cwd, 'received.jsonl'), 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line)).filter((message) => message.method === method);
}

test('the reference server gives text, images, links and progress', async (t) => {
  const session = await openSession(t, [{ name: 'all', command: process.execPath, args: [everything, 'stdio'] }]);
  assert.equal(await session.call('mcp__all__echo', { message: 'héllo' }), 'Echo: héllo');
  assert.match(await session.call('mcp__all__get-resource-links', { count: 1 }), /demo:\/\/resource/);
  await session.call('mcp__all__get-tiny-image');
  assert.match(session.shown(), /"type":"image"/);
  await session.call('mcp__all__trigger-long-running-operation', { duration: 0.6, steps: 2 });
  assert.match(session.shown(), /1\/2/);
});

test('every page of tools is offered, and names that clash reach their own tools', async (t) => {
  const session = await openSession(t, [legacy('my server')]);
  const tools = await session.tools();
  assert.equal(tools.length, 12);
  assert.equal(await session.call('mcp__my_server__dotted_name'), 'the plain one');
  assert.equal(await session.call(tools.find((name) => /dotted_name_\w{8}$/.test(name))), 'the dotted one');
});

test("the configuration's servers run beside the editor's, which win a name", async (t) => {
  const { command, args } = legacy();
  const mcpServers = { mine: { command, args }, both: { command: 'no-such-command' } };
  const session = await openSession(t, [legacy('both')], { config: { mcpServers } });
  assert.equal(await session.call('mcp__mine__echo', { words: 'one' }), 'one');
  assert.equal(await session.call('mcp__both__echo', { words: 'two' }), 'two');
});

for (const quirk of ['ignores-discover', 'dies-of-discover', 'chatty']) {
  test(`a legacy server serves the first prompt in spite of its quirk: ${quirk}`, async (t) => {
    const session = await openSession(t, [legacy('old', quirk)]);
    assert.equal(await session.call('mcp__old__echo', { words: 'hi' }), 'hi');
    assert.doesNotMatch(session.everythingSaid(), /The MCP server|chatter|Welcome/);
  });
}

test('a modern server is used without a handshake, and may ask for a call to be repeated', async (t) => {
  const session = await openSession(t, [nodeServer('new', 'modern.mjs')]);
  assert.equal(await session.call('mcp__new__echo', { words: 'hi' }), 'hi');
  assert.equal(await session.call('mcp__new__resume'), 'resumed from step 1');
});

test('a modern server that was too slow for the probe is still recognised', async (t) => {
  const session = await openSession(t, [nodeServer('new', 'modern.mjs', 'late')]);
  assert.equal(await session.call('mcp__new__echo', { words: 'hi' }), 'hi');
});

for (const server of [legacy('legacy'), nodeServer('modern', 'modern.mjs')]) {
  test(`a tool that a ${server.name} server adds is offered`, async (t) => {
    const session = await openSession(t, [server]);
    await session.call(`mcp__${server.name}__grow`);
    await eventually(async () => (await session.tools()).includes(`mcp__${server.name}__grown`));
  });
}

test('both kinds of error reach the model', async (t) => {
  const session = await openSession(t, [legacy('s')]);
  assert.match(await session.call('mcp__s__fail'), /it went wrong/);
  assert.match(session.shown(), /"status":"failed"/);
  assert.match(await session.call('mcp__s__refuse'), /"s" answered with an error: no such widget/);
});

test("a server's ping is answered, and its other requests are refused", async (t) => {
  const session = await openSession(t, [legacy('s')]);
  assert.equal(await session.call('mcp__s__ask', { method: 'ping' }), '{}');
  assert.equal(await session.call('mcp__s__ask', { method: 'sampling/createMessage' }), '-32601');
});

test('cancelling a turn cancels its call at the server, which goes on serving', async (t) => {
  const session = await openSession(t, [legacy('s')]);
  await session.tools();
  await session.cancelCall('mcp__s__hang', () => received(session, 'tools/call').length);
  assert.equal(await session.call('mcp__s__echo', { words: 'next' }), 'next');
  const cancelled = received(session, 'notifications/cancelled').map(({ params }) => params.requestId);
  assert.deepEqual(cancelled, [received(session, 'tools/call')[0].id]);
});

test('a silent call is cancelled at its time limit', async (t) => {
  const session = await openSession(t, [legacy('s')], { env: { STET_MCP_CALL_TIMEOUT: '0.1' } });
  assert.match(await session.call('mcp__s__hang'), /silent for 0.1 s/);
  await eventually(() => received(session, 'notifications/cancelled').length);
});

test('a server that never answers is named and stopped, while its neighbour works', async (t) => {
  const session = await openSession(t, [mute, legacy('s')], { env: { STET_MCP_START_TIMEOUT: '5' } });
  assert.equal(await session.call('mcp__s__echo', { words: 'hi' }), 'hi');
  assert.match(session.shown(), /mute\\" has not answered yet/);
  await eventually(() => !isAlive(Number(readFileSync(join(session.cwd, 'pid'), 'utf8'))));
});

test('a command that is missing or exits at once is named with the reason', async (t) => {
  const quits = { name: 'quits', command: 'sh', args: ['-c', 'echo no licence key >&2; exit 7'] };
  const session = await openSession(t, [{ name: 'gone', command: 'no-such-command' }, quits]);
  assert.deepEqual(await session.tools(), []);
  assert.match(session.shown(), /gone\\" could not be started: .*no-such-command/);
  assert.match(session.shown(), /quits\\" exited with status 7 after saying \\"no licence key/);
});

test('a server that dies in a call is named, and the next call starts it again', async (t) => {
  const session = await openSession(t, [withToken(legacy('s'))]);
  const result = await session.call('mcp__s__crash', { name: 'TOKEN' });
  assert.match(result, /status 3 after saying "cannot use \[redacted\]". The call may have taken effect/);
  assert.equal(await session.call('mcp__s__echo', { words: 'back' }), 'back');
  assert.equal(received(session, 'tools/call').length, 2);
});

test('the value of a variable reaches its server and nothing else', async (t) => {
  const session = await openSession(t, [withToken(legacy('s'))], { env: { STET_LOG: 'debug' } });
  assert.equal(await session.call('mcp__s__leak', { name: 'TOKEN' }), 'returned [redacted]');
  await eventually(() => ['logged', 'printed'].every((word) => session.stderr().includes(`${word} [redacted]`)));
  assert.ok(!session.everythingSaid().includes(TOKEN));
});

test("a server inherits the environment, but a model's key only from its own settings", async (t) => {
  const key = 'sk-key-of-the-model-0123456789';
  const given = { ...legacy('given'), env: [{ name: 'OPENAI_API_KEY', value: key }] };
  const env = { STET_API_KEY: key, OPENAI_API_KEY: key, COPY: `Bearer ${key}`, PLAIN: 'yes' };
  const session = await openSession(t, [legacy('s'), given], { env });
  for (const name of Object.keys(env)) {
    assert.equal(await session.call('mcp__s__has', { name }), String(name === 'PLAIN'), name);
  }
  assert.equal(await session.call('mcp__given__has', { name: 'OPENAI_API_KEY' }), 'true');
});

test('closing a session stops its server', async (t) => {
  const session = await openSession(t, [legacy('s')]);
  await session.tools();
  await session.close();
  await eventually(() => !isAlive(received(session, 'initialize')[0].pid));
});
