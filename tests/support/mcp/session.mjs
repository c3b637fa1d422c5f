// A session of the real binary with MCP servers, whose model calls whichever tool a test names.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { sandbox } from '../harness.mjs';

export const supportFile = (name) => fileURLToPath(new URL(name, import.meta.url));
export const everything = supportFile('../../node_modules/@modelcontextprotocol/server-everything/dist/index.js');
export const nodeServer = (name, file, ...args) => ({
  name,
  command: process.execPath,
  args: [supportFile(file), ...args],
  env: [],
});

export async function eventually(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 1000, `never true: ${condition}`);
    await sleep(20);
  }
}

export const configure = (box, config) => box.write(join(box.home, '.config/stet/config.json'), JSON.stringify(config));

// With `elicit`, which answers elicitation/create, the editor offers `modes`. With `box`, it shares that home.
export async function openSession(t, mcpServers, options = {}) {
  const { env, config, elicit, modes = { form: {}, url: {} }, version } = options;
  const box = options.box ?? (await sandbox(t, { env }));
  if (config) configure(box, config);
  const client = await box.start({ capabilities: elicit && { elicitation: modes }, version });
  client.handlers['elicitation/create'] = elicit;
  const { sessionId } = await client.newSession({ mcpServers });
  const lastRequest = () => box.model.requests.at(-1);

  function promptToCall(name, args) {
    box.say({ toolCalls: [{ name, arguments: args }] });
    return client.prompt(sessionId, 'Call it.');
  }

  const session = {
    box,
    client,
    sessionId,
    cwd: box.cwd,
    lastRequest,
    // The text that a prompt is answered with.
    say: async (words) => (await client.prompt(sessionId, words)).text,
    // The same for /mcp, once no server is on its way.
    async status() {
      let text;
      await eventually(async () => !/: (starting|signing in)/.test((text = await session.say('/mcp'))));
      return text;
    },
    questions: () => client.calls.filter(({ method }) => method === 'elicitation/create'),
    // The params of the editor's notifications of one kind.
    notified: (name) =>
      client.strays.map((line) => JSON.parse(line)).flatMap(({ method, params }) => (method === name ? [params] : [])),
    // {name: schema} for the MCP tools that the next prompt offers.
    async definitions() {
      await client.prompt(sessionId, 'Hello.');
      const offered = lastRequest().body.tools.map((tool) => [tool.function.name, tool.function.parameters]);
      return Object.fromEntries(offered.filter(([name]) => name.startsWith('mcp__')));
    },
    tools: async () => Object.keys(await session.definitions()),
    // The text of the result, as the model gets it.
    async call(name, args) {
      await promptToCall(name, args);
      return lastRequest().messages.findLast(({ role }) => role === 'tool').text;
    },
    async cancelCall(name, hasArrived) {
      const turn = promptToCall(name);
      await eventually(hasArrived);
      client.notify('session/cancel', { sessionId });
      assert.equal((await turn).stopReason, 'cancelled');
    },
    close: () => client.request('session/close', { sessionId }),
    // What the editor got, as JSON text.
    shown: () => JSON.stringify([client.updates, client.calls, client.strays]),
    stderr: () => client.stderr,
    everythingSaid: () =>
      [session.shown(), client.stderr, box.sql('.dump'), ...box.model.requests.map(({ raw }) => raw)].join('\n'),
  };
  return session;
}

// An editor whose user opens every link, and leaves every form as it is.
export function openLink({ mode, url }) {
  if (mode === 'url')
    fetch(url).then(
      (page) => page.text(),
      () => {},
    );
  return { action: 'accept' };
}

// For a program that is no test.
export async function withSession(mcpServers, use, options) {
  const cleanups = [];
  try {
    await use(await openSession({ after: (cleanup) => cleanups.push(cleanup) }, mcpServers, options));
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
