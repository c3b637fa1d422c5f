// What a server has beside tools: resources, prompts, instructions and questions for the user.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofKind } from '../support/harness.mjs';
import { legacyOverHttp, serveHttp } from '../support/mcp/http.mjs';
import { everything, eventually, openSession } from '../support/mcp/session.mjs';

const reference = { name: 'all', command: process.execPath, args: [everything, 'stdio'], env: [] };

// A modern server whose results are `results[method]`, or what that function makes of the params.
async function scripted(t, results, name = 's') {
  const all = { 'server/discover': { supportedVersions: ['2026-07-28'], ...results.about }, ...results };
  const server = await serveHttp(t, (_, response, { id, method, params }) => {
    const result = typeof all[method] === 'function' ? all[method](params) : all[method];
    if (result) response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
    else if (method === 'initialize') response.writeHead(400).end();
  });
  return { type: 'http', name, url: server.url, headers: [] };
}
const toolsNamed = (...names) => ({ tools: names.map((name) => ({ name })) });

test("the reference server's resources, prompts and instructions reach the model", async (t) => {
  const session = await openSession(t, [reference]);
  const listed = await session.call('mcp__all__list_resources');
  assert.match(listed, /demo:\/\/resource\/dynamic\/text\/\{resourceId\}/);
  const [uri] = /demo:\S+architecture.md/.exec(listed);
  assert.match(await session.call('mcp__all__read_resource', { uri }), /# Everything Server/);
  assert.match(await session.call('mcp__all__read_resource', { uri: 'demo://none' }), /answered with an error/);
  assert.match(await session.call('mcp__all__read_resource'), /needs "uri"/);
  assert.match(session.lastRequest().system, /behind mcp__all__\* says about its tools\n\n# Everything Server/);

  const { availableCommands } = ofKind(session.client.updates, 'available_commands_update').at(-1);
  assert.equal(availableCommands.find(({ name }) => name === 'mcp:all:args-prompt').input.hint, 'city [state]');
  await session.say('/mcp:all:args-prompt "San José" Costa Rica');
  assert.match(session.lastRequest().prompt, /weather in San José, Costa Rica/);
  await session.say('/mcp:all:resource-prompt resourceId=2 Text');
  assert.match(session.lastRequest().prompt, /Resource 2: This is a plaintext resource/);
  await assert.rejects(
    session.say('/mcp:all:args-prompt'),
    /`\/mcp:all:args-prompt city \[state\]` needs its argument/,
  );
  await assert.rejects(session.say('/mcp:all:none'), /No MCP server has the prompt/);

  // The expansion is stored, so a process without the server sends it too.
  const { client } = await session.box.reopen(session.sessionId);
  await client.prompt(session.sessionId, 'And now?');
  assert.match(session.lastRequest().raw, /weather in San José/);
});

test("the reference server's questions go to the editor", async (t) => {
  let elicit = () => ({ action: 'accept', content: { name: 'Ada', unasked: 1 } });
  const session = await openSession(t, [reference], { elicit: (params) => elicit(params) });
  const result = await session.call('mcp__all__trigger-elicitation-request');
  assert.match(result, /"name": "Ada"/);
  assert.doesNotMatch(result, /unasked/);
  assert.match(session.questions()[0].params.message, /^The MCP server "all" asks: /);

  elicit = () => ({ action: 'accept' });
  await session.call('mcp__all__trigger-url-elicitation', { url: 'http://127.0.0.1/pay' });
  assert.equal(session.questions()[1].params.url, 'http://127.0.0.1/pay');
  const later = await session.call('mcp__all__trigger-url-elicitation', { url: 'http://127.0.0.1/', errorPath: true });
  assert.match(later, /has sent the user to a web page/);

  elicit = () => new Promise(() => {});
  await session.cancelCall('mcp__all__trigger-elicitation-request', () => session.questions()[3]);
  assert.deepEqual(session.notified('$/cancel_request'), [{ requestId: session.questions()[3].id }]);
  assert.equal(await session.call('mcp__all__echo', { message: 'on' }), 'Echo: on');
});

test('the time that the user takes to answer does not count against a call', async (t) => {
  const { url } = await legacyOverHttp(t);
  const options = { elicit: () => sleep(1200, { action: 'decline' }), env: { STET_MCP_CALL_TIMEOUT: '1' } };
  const session = await openSession(t, [{ type: 'http', name: 's', url, headers: [] }], options);
  assert.equal(await session.call('mcp__s__ask', { method: 'elicitation/create' }), '{"action":"decline"}');
});

test("a modern server is told only the editor's modes, and what the editor cannot show is declined", async (t) => {
  const ask = (params) => ({ method: 'elicitation/create', params: { message: 'Well?', ...params } });
  const inputRequests = {
    form: ask({ requestedSchema: { properties: { sure: { type: 'boolean' } } } }),
    link: ask({ mode: 'url', url: 'http://127.0.0.1/' }),
    file: ask({ mode: 'url', url: 'file:///' }),
  };
  const server = await scripted(t, {
    'tools/list': toolsNamed('t'),
    'tools/call': ({ inputResponses, requestState, _meta }) =>
      requestState
        ? { structuredContent: [_meta['io.modelcontextprotocol/clientCapabilities'], inputResponses] }
        : { resultType: 'input_required', requestState: 'asked', inputRequests },
  });
  const elicit = () => ({ action: 'accept', content: { sure: true } });
  const answers = async (options) => JSON.parse(await (await openSession(t, [server], options)).call('mcp__s__t'));
  const no = { action: 'decline' };
  assert.deepEqual(await answers(), [{}, { form: no, link: no, file: no }]);
  assert.deepEqual(await answers({ elicit, modes: { form: {} } }), [
    { elicitation: { form: {} } },
    { form: elicit(), link: no, file: no },
  ]);
  assert.deepEqual(await answers({ elicit, modes: { url: {} } }), [
    { elicitation: { url: {} } },
    { form: no, link: { action: 'accept' }, file: no },
  ]);
});

test('a server with no resources gets no tools for them, and a list that never comes holds nothing up', async (t) => {
  const server = await scripted(t, {
    about: { capabilities: { resources: {}, prompts: {} } },
    'tools/list': toolsNamed('t'),
    'resources/list': { resources: [] },
    'resources/templates/list': { resourceTemplates: [] },
  });
  assert.deepEqual(await (await openSession(t, [server])).tools(), ['mcp__s__t']);
});

test('a prompt that its server is slow to give can be cancelled, and stores nothing', async (t) => {
  let isAsked = false;
  const server = await scripted(t, {
    about: { capabilities: { prompts: {} } },
    'tools/list': toolsNamed(),
    'prompts/list': { prompts: [{ name: 'Slow one' }] },
    'prompts/get': () => void (isAsked = true),
  });
  const { client, sessionId, say } = await openSession(t, [server]);
  const turn = client.prompt(sessionId, '/mcp:s:Slow_one');
  await eventually(() => isAsked);
  client.notify('session/cancel', { sessionId });
  assert.equal((await turn).stopReason, 'cancelled');
  assert.deepEqual(await client.messages(sessionId), []);
  assert.match(await say('/mcp'), /s \(http\): connected\n {2}- Prompts: `\/mcp:s:Slow_one`/);
});

test('instructions stay pinned while their server is down, and go with its tools', async (t) => {
  const server = await scripted(t, { about: { instructions: 'Look first.' }, 'tools/list': toolsNamed('t') });
  const { box, sessionId, say, lastRequest } = await openSession(t, [server]);
  await say('Hello.');
  const { system } = lastRequest();
  const systemWith = async (mcpServers) => {
    await (await box.reopen(sessionId, { params: { mcpServers } })).client.prompt(sessionId, 'Again.');
    return lastRequest().system;
  };
  assert.match(system, /Look first\.\n$/);
  assert.equal(await systemWith([{ name: 's', command: 'false', args: [], env: [] }]), system);
  assert.equal(await systemWith([]), system.slice(0, system.indexOf('\n# What the MCP server')));
});

test('a provider that takes 128 tools gets 128, from every server, and the user is told once', async (t) => {
  const many = toolsNamed(...Array.from({ length: 140 }, (_, i) => `t${100 + i}`));
  const mcpServers = [
    await scripted(t, { 'tools/list': many }),
    await scripted(t, { 'tools/list': toolsNamed('t') }, 'z'),
  ];
  const { box, sessionId, say, lastRequest } = await openSession(t, mcpServers);
  await say('This provider takes them all.');
  assert.ok(lastRequest().tools.length > 141);

  const error = "Invalid 'tools': array too long. Expected an array with maximum length 128.";
  box.model.reply = ({ tools }) => (tools.length > 128 ? { status: 400, error } : 'ok');
  assert.match(await say('Hello.'), /this model gets 128\. Left out: mcp__s__t2\d\d, /);
  assert.deepEqual([lastRequest().tools.length, lastRequest().tools.at(-1)], [128, 'mcp__z__t']);
  const before = box.model.requests.length;
  const { client } = await box.reopen(sessionId, { params: { mcpServers } });
  assert.equal((await client.prompt(sessionId, 'Again.')).text, 'ok');
  assert.equal(box.model.requests.length, before + 1);
});

test('a lower limit that the refusal names is kept to, also after a restart', async (t) => {
  const many = toolsNamed(...Array.from({ length: 70 }, (_, i) => `t${i}`));
  const mcpServers = [await scripted(t, { 'tools/list': many })];
  const { box, sessionId, say, lastRequest } = await openSession(t, mcpServers);
  box.say({ status: 400, error: 'tools.3.function.name: at most 8 words and 40 characters' });
  await assert.rejects(say('No limit of tools is named here.'), /8 words/);
  const refuse = (count) => ({ status: 400, error: `llama-4 75b got ${count} tools; the maximum is 64.` });
  box.model.reply = ({ tools }) => (tools.length > 64 ? refuse(tools.length) : 'ok');
  assert.match(await say('Hello.'), /this model gets 64\./);
  const { client } = await box.reopen(sessionId, { params: { mcpServers } });
  assert.equal((await client.prompt(sessionId, 'Again.')).text, 'ok');
  assert.deepEqual([lastRequest().tools.length, box.model.requests.length], [64, 4]);
});

test('fewer tools are tried for a refusal in unknown words too, and kept only if that helps', async (t) => {
  const many = toolsNamed(...Array.from({ length: 140 }, (_, i) => `t${i}`));
  const { box, say, lastRequest } = await openSession(t, [await scripted(t, { 'tools/list': many })]);
  const refusal = { status: 400, error: 'Bad request' };
  box.say(refusal, refusal);
  await assert.rejects(say('Hello.'), /Bad request/);
  assert.equal(await say('Again.'), 'ok');
  assert.ok(lastRequest().tools.length > 140);
  box.say(refusal);
  assert.match(await say('Once more.'), /this model gets 128/);
});
