// An MCP server that is its own strict OAuth issuer. A refresh token works once, and a second use revokes all tokens.
import assert from 'node:assert/strict';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import { text } from './legacy.mjs';

const json = (response, status, body, headers) => response.writeHead(status, headers).end(JSON.stringify(body));

// Resolves to its state, in which a test may set `expiresIn`, `denies`, `metadata` and `before`: {path: hook}. A hook
// gets the response, and takes the request over by returning true.
export async function protectedServer(t) {
  const codes = new Map();
  const state = {
    expiresIn: 3600,
    before: {},
    metadata: {},
    access: new Map(), // token -> scopes
    refresh: new Map(),
    secrets: [],
    registrations: [],
    authorizations: [],
    refreshes: 0,
    refusals: 0,
    tokensSeen: [],
  };

  function issue(scopes) {
    const [access, refresh] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.access.set(access, scopes);
    state.refresh.set(refresh, scopes);
    state.secrets.push(access, refresh);
    return { token_type: 'bearer', access_token: access, refresh_token: refresh, expires_in: state.expiresIn };
  }

  function grant(form) {
    assert.equal(form.resource, state.url);
    if (form.grant_type === 'authorization_code') {
      const asked = codes.get(form.code);
      codes.delete(form.code);
      assert.equal(createHash('sha256').update(form.code_verifier).digest('base64url'), asked.code_challenge);
      assert.deepEqual([form.client_id, form.redirect_uri], [asked.client_id, asked.redirect_uri]);
      return issue(asked.scope.split(' '));
    }
    state.refreshes++;
    const scopes = state.refresh.get(form.refresh_token);
    state.refresh.clear();
    state.access.clear();
    return scopes && issue(scopes);
  }

  function serveMcp(response, token, { id, method, params }) {
    const challenge = (more) => ({ 'www-authenticate': `Bearer resource_metadata="${origin}/about", ${more}` });
    const scopes = state.access.get(token);
    state.tokensSeen.push(token);
    if (!scopes) {
      state.refusals++;
      return json(response, 401, {}, challenge('scope="read"'));
    }
    if (params.name === 'change' && !scopes.includes('write'))
      return json(response, 403, {}, challenge('error="insufficient_scope", scope="write"'));
    const result = {
      'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } },
      'tools/list': { tools: [{ name: 'look' }, { name: 'change' }] },
      'tools/call': text(`${params.name} done with ${token}`),
    }[method];
    const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
    return json(response, 200, { jsonrpc: '2.0', id, ...answer });
  }

  const routes = {
    '/about': (response) => json(response, 200, { resource: state.url, authorization_servers: [origin] }),
    '/.well-known/oauth-authorization-server': (response) =>
      json(response, 200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize?tenant=1`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        code_challenge_methods_supported: ['S256'],
        ...state.metadata,
      }),
    '/register': (response, { body }) =>
      json(response, 201, { client_id: `client-${state.registrations.push(JSON.parse(body))}` }),
    '/authorize'(response, { query }) {
      const code = randomUUID();
      codes.set(code, query);
      state.authorizations.push(query);
      const outcome = state.denies ? { error: 'access_denied', error_description: 'Not today' } : { code };
      const location = `${query.redirect_uri}?${new URLSearchParams({ ...outcome, state: query.state })}`;
      response.writeHead(302, { location }).end();
    },
    '/token'(response, { body }) {
      const tokens = grant(Object.fromEntries(new URLSearchParams(body)));
      json(response, tokens ? 200 : 400, tokens ?? { error: 'invalid_grant' });
    },
    '/mcp': (response, { body, token }) => serveMcp(response, token, JSON.parse(body)),
  };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const given = {
      body: await readAll(request),
      query: Object.fromEntries(searchParams),
      token: request.headers.authorization?.replace('Bearer ', ''),
    };
    if ((await state.before[pathname]?.(response, given)) === true) return;
    if (routes[pathname]) routes[pathname](response, given);
    else response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  const origin = `http://127.0.0.1:${server.address().port}`;
  state.url = `${origin}/mcp`;
  return state;
}
