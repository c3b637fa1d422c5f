// A whole task between two programs that no one here wrote: the ACP SDK's client, and the MCP SDK's example server with
// its OAuth issuer. Run it only in a network namespace of its own.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { sandbox, stetBin } from '../harness.mjs';
import { openLink, supportFile } from './session.mjs';

const example = '../../node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js';
const mcpServers = [{ type: 'http', name: 'demo', url: 'http://localhost:3000/mcp', headers: [] }];
const cleanups = [];

async function startServer() {
  const server = spawn(process.execPath, [supportFile(example), '--oauth', '--oauth-strict'], { env: {} });
  cleanups.push(() => server.kill());
  for (let said = ''; said.split('listening').length < 3;) said += await once(server.stdout, 'data');
  server.stdout.resume();
}

async function startEditor(box) {
  const child = spawn(stetBin, { cwd: box.cwd, env: box.environment(), stdio: ['pipe', 'pipe', 'inherit'] });
  cleanups.push(() => child.kill('SIGKILL'));
  const editor = { questions: [], updates: [] };
  let linkDone;
  editor.signedIn = new Promise((resolve) => (linkDone = resolve));
  const fill = ({ requestedSchema: { properties } }) =>
    properties.answer ? { answer: 'In a file' } : { name: 'Ada', email: 'ada@example.com' };
  const { agent } = acp
    .client({ name: 'test' })
    .onNotification('session/update', ({ params }) => void editor.updates.push(params.update))
    .onNotification('elicitation/complete', linkDone)
    .onRequest('session/request_permission', () => ({ outcome: { outcome: 'selected', optionId: 'allow_once' } }))
    .onRequest('elicitation/create', ({ params }) => {
      editor.questions.push(params.message);
      return params.mode === 'url' ? openLink(params) : { action: 'accept', content: fill(params) };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request('initialize', { protocolVersion: 1, clientCapabilities: { elicitation: { form: {}, url: {} } } });
  async function quit() {
    child.stdin.end();
    assert.deepEqual(await once(child, 'exit'), [0, null]);
  }
  return { ...editor, agent, quit };
}

const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const results = ({ messages }) => messages.flatMap(({ role, text }) => (role === 'tool' ? [text] : []));

try {
  const box = await sandbox({ after: (cleanup) => cleanups.push(cleanup) });
  await startServer();
  const first = await startEditor(box);
  const { sessionId } = await first.agent.request('session/new', { cwd: box.cwd, mcpServers });
  const prompt = ({ agent }, text) => agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
  await first.signedIn;

  box.say(
    calling('mcp__demo__collect-user-info', { infoType: 'contact' }),
    calling('mcp__demo__list_resources', {}),
    calling('mcp__demo__read_resource', { uri: 'https://example.com/greetings/default' }),
    calling('ask', { question: 'Where should it go?', options: ['In a file', 'In the reply'] }),
    (request) => calling('write', { path: 'greeting.txt', content: results(request).join('\n') }),
  );
  assert.equal((await prompt(first, '/mcp:demo:greeting-template the team')).stopReason, 'end_turn');
  assert.match(box.model.requests[0].prompt, /greet the team/);
  assert.match(box.read('greeting.txt'), /ada@example.com.*file1.txt.*Hello, world!.*The user answered: In a file/s);
  assert.equal(first.questions.length, 3);
  await first.quit();

  const second = await startEditor(box);
  await second.agent.request('session/load', { sessionId, cwd: box.cwd, mcpServers });
  box.say(calling('mcp__demo__greet', { name: 'Ada' }));
  await prompt(second, 'Once more.');
  assert.equal(results(box.model.requests.at(-1)).at(-1), 'Hello, Ada!');
  assert.deepEqual(second.questions, []);
  await second.quit();
} finally {
  for (const cleanup of cleanups) await cleanup();
}
