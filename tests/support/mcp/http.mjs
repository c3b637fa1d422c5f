// MCP servers over streamable HTTP, on loopback, that last for one test.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { text as readAll } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { LegacyServer, text } from './legacy.mjs';
import { modernServer } from './modern.mjs';

// Returns {url, requests: [{verb, headers, ...message}]}.
export async function serveHttp(t, handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await readAll(request);
    const message = body ? JSON.parse(body) : undefined;
    requests.push({ verb: request.method, headers: request.headers, ...message });
    handle(request, response, message);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, requests };
}

const EVENT_STREAM = { 'content-type': 'text/event-stream' };
const event = (message) => `: a comment\n\ndata: ${JSON.stringify(message)}\n\n`;

// Its tool `interrupted` breaks its stream inside the answer, and `lost` ends it with no way to resume.
export async function legacyOverHttp(t, { ignoresProbe } = {}) {
  const sessions = new Map();
  let sessionCount = 0;

  function openSession(response) {
    const session = { unasked: new Readable({ read() {} }) };
    const announce = (message) => session.unasked.push(event(message));
    session.server = new LegacyServer(announce, { interrupted: () => text('whole'), lost: () => text('') });
    sessions.set(`session-${++sessionCount}`, session);
    response.setHeader('mcp-session-id', `session-${sessionCount}`);
    return session;
  }

  async function post(session, message, response) {
    if (!message.method || message.id === undefined) {
      await session.server.receive(message);
      response.writeHead(202).end();
    } else if (message.method !== 'tools/call') {
      response.setHeader('content-type', 'application/json');
      await session.server.receive(message, (answer) => response.end(JSON.stringify(answer)));
    } else if (message.params.name === 'interrupted') {
      await session.server.receive(message, (answer) => (session.missed = event(answer)));
      response.writeHead(200, EVENT_STREAM);
      response.write(`id: 7\nretry: 60\ndata:\n\n${session.missed.slice(0, 40)}`, () => response.destroy());
    } else {
      response.writeHead(200, EVENT_STREAM).flushHeaders();
      if (message.params.name !== 'lost') await session.server.receive(message, (m) => response.write(event(m)));
      response.end();
    }
  }

  const server = await serveHttp(t, ({ method, headers }, response, message) => {
    if (ignoresProbe && message?.method === 'server/discover') return;
    const id = headers['mcp-session-id'];
    const session = message?.method === 'initialize' && !id ? openSession(response) : sessions.get(id);
    if (!session) response.writeHead(id ? 404 : 400).end();
    else if (method === 'POST') post(session, message, response);
    else if (method === 'DELETE') response.writeHead(200).end();
    else if (headers['last-event-id'] === '7') response.writeHead(200, EVENT_STREAM).end(session.missed);
    else session.unasked.pipe(response.writeHead(200, EVENT_STREAM));
  });
  return { ...server, forgetSessions: () => sessions.clear() };
}

export async function modernOverHttp(t) {
  const state = { onGrown: () => handler.notify.toolsChanged() };
  const handler = createMcpHandler(() => modernServer(state), { legacy: 'reject' });
  t.after(() => handler.close());
  const server = await serveHttp(t, async ({ method, headers }, response, message) => {
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    const body = JSON.stringify(message);
    const answer = await handler.fetch(new Request(server.url, { method, headers, body, signal: gone.signal }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
    // The client may hang up, which is how it cancels.
    await pipeline(answer.body ?? [], response).catch(() => {});
  });
  return { ...server, state };
}
