// Signing in to an MCP server, and staying signed in. mcp-conformance.test.mjs has the flow's official scenarios.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { sandbox, stetBin } from '../support/harness.mjs';
import { serveHttp } from '../support/mcp/http.mjs';
import { cannotIsolate, isolated, run } from '../support/mcp/isolation.mjs';
import { protectedServer } from '../support/mcp/protected.mjs';
import { configure, eventually, openLink, openSession, supportFile } from '../support/mcp/session.mjs';
import { nodeOfAtLeast } from '../support/node.mjs';

const linkIn = (text) => /http\S+authorize\S+/.exec(text)?.[0];
const visit = async (link) => (await fetch(link)).text();
// Where a browser on another machine ends up.
const returnAddress = async (link) => (await fetch(link, { redirect: 'manual' })).headers.get('location');
const configOf = ({ url }) => ({ mcpServers: { s: { url } } });
const DONE = /^look done with \[redacted\]$/;

async function open(t, options) {
  const server = await protectedServer(t);
  options?.prepare?.(server);
  return { server, session: await openSession(t, [], { config: configOf(server), ...options }) };
}

async function openSignedIn(t, options) {
  const opened = await open(t, options);
  await visit(linkIn(await opened.session.say('/mcp login s')));
  assert.match(await opened.session.status(), /s \(http\): connected, signed in/);
  return opened;
}

// Runs `stet mcp login`, and gives its link to `browse`, which may return lines to paste.
async function logIn(box, name, browse) {
  const child = spawn(stetBin, ['mcp', 'login', name], { cwd: box.cwd, env: box.environment() });
  const ended = once(child, 'close');
  let said = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (bytes) => (said += bytes));
  await eventually(() => said.includes('Paste') || child.exitCode !== null);
  child.stdin.on('error', () => {}).end(linkIn(said) ? await browse(linkIn(said)) : '');
  const [code] = await ended;
  return { code, said };
}

test('an editor that shows links is given one, and is told when it is done', async (t) => {
  const { session } = await open(t, { elicit: openLink });
  await session.status();
  assert.match(await session.call('mcp__s__look'), DONE);
  const [{ params }] = session.questions();
  assert.deepEqual([params.mode, params.sessionId], ['url', session.sessionId]);
  assert.deepEqual(session.notified('elicitation/complete'), [{ elicitationId: params.elicitationId }]);
  assert.doesNotMatch(session.shown(), /needs a sign-in/);
});

test('a link that is left lying holds up nothing, and works later', async (t) => {
  const { session } = await open(t, { elicit: () => new Promise(() => {}) });
  await eventually(() => session.questions().length);
  assert.deepEqual(await session.tools(), []);
  const link = linkIn(await session.say('/mcp'));
  const stray = new URL(await returnAddress(link));
  stray.searchParams.set('state', 'of another sign-in');
  assert.equal((await fetch(stray)).status, 400);
  assert.match(await visit(link), /stet is signed in/);
  assert.deepEqual(await session.tools(), ['mcp__s__change', 'mcp__s__look']);
  assert.deepEqual(session.notified('$/cancel_request'), [{ requestId: session.questions()[0].id }]);
});

test('without elicitation the user is told once, and /mcp login takes a pasted address', async (t) => {
  const { server, session } = await open(t);
  assert.match(await session.say('Hello.'), /"s" needs a sign-in; to sign in, send `\/mcp login s` or run `stet mcp/);
  assert.equal(await session.say('Again.'), 'ok');
  assert.deepEqual(server.registrations, []);
  const address = await returnAddress(linkIn(await session.say('/mcp login s')));
  assert.match(await session.say('/mcp login s http://127.0.0.1/callback?code=x'), /not from this sign-in/);
  assert.equal(await session.say(`/mcp login s ${address}`), 'Signed in to "s".');
  assert.match(await session.call('mcp__s__look'), DONE);
  assert.doesNotMatch(session.box.dump(), /authorize|callback/);
  assert.equal(await session.say('/mcp logout s'), 'Signed out of "s".');
  assert.match(await session.call('mcp__s__look'), /needs a sign-in.*The call was not made/);
  assert.match(await session.say('/mcp login t'), /no MCP server named "t"/);
});

test('the shell signs in over SSH, for sessions that are open too, and signs out', async (t) => {
  const { server, session } = await open(t);
  const { box } = session;
  assert.match(await session.status(), /needs sign-in/);
  const { code, said } = await logIn(box, 's', async (link) => `\r\nnonsense\r\n  ${await returnAddress(link)}\r\n`);
  assert.equal(code, 0, said);
  assert.match(said, /not from this sign-in/);
  await eventually(async () => /connected/.test(await session.status()));
  assert.deepEqual(JSON.parse((await box.run(['mcp', 'list', '--json'])).stdout), {
    name: 's',
    transport: 'http',
    state: 'connected',
    signedIn: true,
    tools: ['mcp__s__look', 'mcp__s__change'],
    prompts: [],
  });
  assert.match((await box.run(['mcp', 'logout', server.url])).stdout, /^Signed out/);
  assert.match(await session.call('mcp__s__look'), /needs a sign-in/);
  const mistyped = await box.run(['mcp', 'login', 'z']);
  assert.deepEqual([mistyped.code, mistyped.stderr], [2, "stet: Unknown MCP server 'z'. Did you mean 's'?\n"]);
});

test('tokens are private files, and reach no store, log, export, command or other URL', async (t) => {
  const { server, session } = await openSignedIn(t, { env: { STET_LOG: 'debug', STET_MODE: 'auto' } });
  const folder = join(session.box.home, '.config/stet/tokens');
  const modes = [folder, ...readdirSync(folder).map((name) => join(folder, name))].map((path) => statSync(path).mode);
  assert.deepEqual(modes, [0o40700, 0o100600, 0o100600]);

  server.access.clear();
  await session.box.run(['mcp', 'list']); // This session has never seen the new tokens.
  assert.match(await session.call('shell', { command: `env; cat ${folder}/*` }), /"refreshToken":"\[redacted\]"/);
  await session.say(`Mine is ${server.secrets.at(-1)}.`);
  const said = session.everythingSaid() + (await session.box.run(['export', session.sessionId])).stdout;
  assert.deepEqual(
    server.secrets.filter((secret) => said.includes(secret)),
    [],
  );

  server.tokensSeen.length = 0;
  const other = await openSession(t, [{ type: 'http', name: 's', url: `${server.url}?other` }], { box: session.box });
  assert.match(await other.status(), /needs sign-in/);
  assert.deepEqual(server.tokensSeen, [undefined]);
});

test('eight processes that find one rotating token refused refresh it once, and all stay signed in', async (t) => {
  const { server, session } = await openSignedIn(t);
  server.access.clear();
  server.refusals = 0;
  server.before['/token'] = () => eventually(() => server.refusals >= 8);
  const runs = await Promise.all(Array.from({ length: 8 }, () => session.box.run(['mcp', 'list'])));
  for (const { stdout } of runs) assert.match(stdout, /connected, signed in/);
  assert.equal(server.refreshes, 1);
  assert.match(await session.call('mcp__s__look'), DONE);
});

test('a refresh that takes longer than a server is given to name its protocol still connects', async (t) => {
  const { server, session } = await openSignedIn(t);
  server.access.clear();
  server.before['/token'] = () => sleep(3200);
  assert.match((await session.box.run(['mcp', 'list'])).stdout, /connected, signed in/);
  assert.equal(server.refreshes, 1);
});

test('a token that has run out is refreshed before it is sent', async (t) => {
  const { server, session } = await openSignedIn(t, { prepare: (server) => (server.expiresIn = 0.001) });
  server.refusals = server.refreshes = 0;
  assert.match(await session.call('mcp__s__look'), DONE);
  assert.deepEqual([server.refusals, server.refreshes], [0, 1]);
});

test('the answer to a refresh is stored though its session has closed and stet is leaving', async (t) => {
  const { server, session } = await openSignedIn(t);
  server.access.clear();
  let release;
  server.before['/token'] = () => new Promise((resolve) => (release = resolve));
  await session.cancelCall('mcp__s__look', () => release);
  await session.close();
  session.client.child.stdin.end();
  await Promise.race([session.client.exited, sleep(200)]);
  server.before = {};
  release();
  assert.match((await session.box.run(['mcp', 'list'])).stdout, /connected, signed in/);
  assert.equal(server.refreshes, 1);
});

test('an outage of the issuer keeps the sign-in, and a revoked one is named as expired', async (t) => {
  const { server, session } = await openSignedIn(t);
  server.access.clear();
  server.before['/token'] = (response) => Boolean(response.writeHead(503).end('<html>'));
  assert.match(await session.call('mcp__s__look'), /token could not be renewed.*HTTP 503/);
  server.before = {};
  assert.match(await session.call('mcp__s__look'), DONE);
  server.access.clear();
  server.refresh.clear();
  assert.match(await session.call('mcp__s__look'), /needs a new sign-in, as the last has expired; to sign in/);
});

test('a call that needs a wider scope waits for the link, and is then made', async (t) => {
  const { server, session } = await open(t, { elicit: openLink });
  await session.status();
  assert.match(await session.call('mcp__s__change'), /^change done/);
  assert.deepEqual(
    server.authorizations.map(({ scope }) => scope),
    ['read', 'read write'],
  );
});

test('a scope that a session missed is asked for by a sign-in from the shell', async (t) => {
  const { session } = await openSignedIn(t);
  assert.match(await session.call('mcp__s__change'), /needs a sign-in that allows more/);
  assert.equal((await logIn(session.box, 's', (link) => visit(link).then(() => ''))).code, 0);
  assert.match(await session.call('mcp__s__change'), /^change done/);
});

const ENDINGS = {
  'was denied: the issuer said access_denied (Not today)': { elicit: openLink, prepare: (s) => (s.denies = true) },
  'was not begun': { elicit: () => ({ action: 'decline' }) },
  'was not finished within 0.2 s': { elicit: () => ({ action: 'accept' }), env: { STET_MCP_LOGIN_TIMEOUT: '0.2' } },
};
for (const [ending, options] of Object.entries(ENDINGS)) {
  test(`a sign-in that ${ending} gives one sentence`, async (t) => {
    const { session } = await open(t, options);
    await session.status();
    const sentence = `The sign-in to "s" ${ending}; to try again, send \`/mcp login s\` or run \`stet mcp login s\`.`;
    assert.equal((await session.say('Hello.')).replace(/\s*ok$/, '').trim(), sentence);
  });
}

test('sessions whose links are declined share one registration', async (t) => {
  const elicit = () => ({ action: 'decline' });
  const { server, session } = await open(t, { elicit });
  await session.status();
  await (await openSession(t, [], { box: session.box, elicit })).status();
  assert.equal(server.registrations.length, 1);
});

test('the command that a notice names can be pasted into a shell', async (t) => {
  const [{ url }, box] = await Promise.all([protectedServer(t), sandbox(t)]);
  configure(box, { mcpServers: { "Ada's $tracker": { url } } });
  const [, words] = /`stet mcp login (.*)`/.exec((await box.run(['mcp', 'list'])).stdout);
  assert.equal(run(['sh', '-c', `printf %s ${words}`]).stdout, "Ada's $tracker");
});

test('a sign-in that cannot work names its cause', async (t) => {
  const [server, box] = await Promise.all([protectedServer(t), sandbox(t)]);
  configure(box, configOf(server));
  const plain = await serveHttp(t, (_, response) => response.writeHead(401).end());
  const forbid = (response) => Boolean(response.writeHead(403).end('Forbidden'));
  const causes = [
    [/does not offer PKCE/, { metadata: { code_challenge_methods_supported: ['plain'] } }],
    [/"file:\/\/\/x", which is no web address/, { metadata: { authorization_endpoint: 'file:///x' } }],
    [
      /registers no clients, so the configuration must give oauth.clientId/,
      { metadata: { registration_endpoint: null } },
    ],
    [/did not register stet \(HTTP 403, Forbidden\)/, { metadata: {}, before: { '/register': forbid } }],
    [/offers no OAuth/, {}, plain.url],
  ];
  for (const [cause, changes, name = 's'] of causes) {
    Object.assign(server, changes);
    const { code, stderr } = await box.run(['mcp', 'login', name]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
  }
});

const { node, skip } = nodeOfAtLeast(20);
test("the ACP SDK's client does a task with the MCP SDK's OAuth example", { skip: cannotIsolate || skip }, () => {
  const { status, stderr } = run(isolated([node, supportFile('sdk-task.mjs')]));
  assert.equal(status, 0, stderr);
});
