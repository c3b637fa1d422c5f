// MCP servers behind streamable HTTP.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { legacyOverHttp, modernOverHttp, serveHttp } from '../support/mcp/http.mjs';
import { cannotIsolate, isolated, run } from '../support/mcp/isolation.mjs';
import { eventually, openSession, supportFile } from '../support/mcp/session.mjs';
import { nodeOfAtLeast } from '../support/node.mjs';

const AUTHORIZATION = 'Bearer token-of-the-server-0123456789';
const remote = ({ url }, name = 's') => ({
  type: 'http',
  name,
  url,
  headers: [{ name: 'Authorization', value: AUTHORIZATION }],
});
const sent = (server, method) => server.requests.filter((request) => request.method === method);

async function open(t, startServer) {
  const server = await startServer(t);
  return { server, session: await openSession(t, [remote(server)]) };
}

test('a legacy session carries its id, version and headers from the handshake to its end', async (t) => {
  const { server, session } = await open(t, legacyOverHttp);
  assert.equal(await session.call('mcp__s__work'), 'worked');
  await session.close();
  await eventually(() => server.requests.at(-1).verb === 'DELETE');
  const [discover, initialize, ...later] = server.requests;
  assert.deepEqual([discover.method, initialize.method], ['server/discover', 'initialize']);
  for (const { headers } of later) {
    assert.equal(headers['mcp-session-id'], 'session-1');
    assert.equal(headers['mcp-protocol-version'], '2025-06-18');
    assert.equal(headers.authorization, AUTHORIZATION);
  }
});

test('a server that does not answer the probe is given three seconds, and then taken for a legacy one', async (t) => {
  const start = performance.now();
  const { server, session } = await open(t, (t) => legacyOverHttp(t, { ignoresProbe: true }));
  await eventually(() => sent(server, 'initialize').length);
  assert.ok(performance.now() - start > 2900); // load only lengthens this
  await session.status();
  assert.equal(await session.call('mcp__s__work'), 'worked');
});

test('such a server is reached within a start timeout of three seconds too', async (t) => {
  const server = await legacyOverHttp(t, { ignoresProbe: true });
  const session = await openSession(t, [remote(server)], { env: { STET_MCP_START_TIMEOUT: '3' } });
  assert.match(await session.status(), /connected/);
});

test('a forgotten session is opened again, and the call goes through', async (t) => {
  const { server, session } = await open(t, legacyOverHttp);
  await session.tools();
  server.forgetSessions();
  assert.equal(await session.call('mcp__s__echo', { words: 'again' }), 'again');
  assert.deepEqual(
    sent(server, 'tools/call').map((r) => r.headers['mcp-session-id']),
    ['session-1', 'session-2'],
  );
});

test('a broken stream is resumed where it can be, and a call is never repeated', async (t) => {
  const { server, session } = await open(t, legacyOverHttp);
  assert.equal(await session.call('mcp__s__interrupted'), 'whole');
  assert.match(await session.call('mcp__s__lost'), /may have taken effect/);
  assert.equal(sent(server, 'tools/call').length, 2);
});

test('a legacy call is cancelled with a notification', async (t) => {
  const { server, session } = await open(t, legacyOverHttp);
  await session.cancelCall('mcp__s__hang', () => sent(server, 'tools/call').length);
  await eventually(() => sent(server, 'notifications/cancelled').length);
  assert.equal(sent(server, 'notifications/cancelled')[0].params.requestId, sent(server, 'tools/call')[0].id);
});

test('a modern call is cancelled by closing its stream', async (t) => {
  const { server, session } = await open(t, modernOverHttp);
  await session.cancelCall('mcp__s__hang', () => server.state.signal);
  await eventually(() => server.state.signal.aborted);
  assert.deepEqual(sent(server, 'notifications/cancelled'), []);
});

test('a modern server accepts the headers that repeat any argument', async (t) => {
  const { server, session } = await open(t, modernOverHttp);
  for (const words of ['plain', 'two\r\nLines: 世界', '=?base64?eA==?=']) {
    assert.equal(await session.call('mcp__s__echo', { words }), words);
  }
  await session.call('mcp__s__echo', { words: '' });
  const headers = sent(server, 'tools/call').map((request) => request.headers['mcp-param-words']);
  assert.deepEqual([headers[0], headers[3]], ['plain', '']);
});

for (const [era, startServer] of Object.entries({ legacy: legacyOverHttp, modern: modernOverHttp })) {
  test(`a tool that a ${era} server adds over HTTP is offered`, async (t) => {
    const { session } = await open(t, startServer);
    await session.call('mcp__s__grow');
    await eventually(async () => (await session.tools()).includes('mcp__s__grown'));
  });
}

test('an endpoint that refuses, redirects or is no MCP server is named, without its headers', async (t) => {
  const locked = await serveHttp(t, ({ headers }, response) =>
    response.writeHead(401).end(JSON.stringify({ error: { code: -32001, message: `bad ${headers.authorization}` } })),
  );
  const moved = await serveHttp(t, (_, response) => response.writeHead(307, { location: locked.url }).end());
  const page = await serveHttp(t, (_, response) => response.end('<html>'));
  const servers = Object.entries({ locked, moved, page }).map(([name, server]) => remote(server, name));
  const session = await openSession(t, servers, { env: { STET_LOG: 'debug' } });
  assert.deepEqual(await session.tools(), []);
  assert.match(session.shown(), /locked\\"[^"]*HTTP 401, bad \[redacted\]; give it a valid Authorization/);
  assert.match(session.shown(), /moved\\"[^"]*HTTP 307; stet follows no redirect/);
  assert.match(session.shown(), /page\\"[^"]*no MCP answer/);
  assert.ok(!session.everythingSaid().includes('token-of-the-server'));
});

const { node, skip } = nodeOfAtLeast(20);
test('the reference server works over HTTP', { skip: cannotIsolate || skip }, () => {
  const { status, stdout, stderr } = run(isolated([node, supportFile('everything-over-http.mjs')]));
  assert.equal(status, 0, stderr);
  assert.match(stdout, /^Echo: over HTTP\n.*is 5.*\nLong running operation completed/);
});
