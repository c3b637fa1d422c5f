// usage: node conformance-run.mjs NODE_22 [ARGUMENT OF THE SUITE]...
// Runs the official suite against stet, with a model that calls each tool of a scenario's server, or makes the calls
// that the scenario dictates. The suite starts a command for each scenario, all at once. That command only hands its
// scenario to this process, which plays them one after another and so loads the harness once.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { openLink, supportFile, withSession } from './session.mjs';

const NOT_OFFERED = /client-credentials|enterprise|dpop|wif-|skills/;

function oauthFor(scenario, { client_id: clientId, client_secret: clientSecret }) {
  if (scenario === 'auth/basic-cimd')
    return { clientMetadataUrl: 'https://conformance-test.local/client-metadata.json' };
  return { clientId, clientSecret };
}

async function play(scenario, url, context) {
  if (NOT_OFFERED.test(scenario)) return;
  const config = { mcpServers: { s: { url, oauth: oauthFor(scenario, context) } } };
  const use = async (session) => {
    await session.status();
    const offered = await session.definitions();
    const usualArguments = {
      mcp__s__add_numbers: { a: 2, b: 3 },
      mcp__s__json_schema_echo: { schema: offered.mcp__s__json_schema_2020_12_tool },
      mcp__s__read_resource: { uri: 'file:///any' },
    };
    const calls = context.toolCalls
      ? context.toolCalls.map((call) => [`mcp__s__${call.name}`, call.arguments])
      : Object.keys(offered).map((name) => [name, usualArguments[name]]);
    for (const [name, args] of calls) await session.call(name, args);
  };
  await withSession([], use, { config, elicit: openLink });
}

let played = Promise.resolve();
const server = createServer(async (socket) => {
  const [line] = await once(createInterface(socket), 'line');
  const [, scenario, url, context] = /^(\S+) (\S+) (.*)$/.exec(line);
  played = played
    .then(() => play(scenario, url, JSON.parse(context || '{}')))
    .then(
      () => socket.end('0\n'),
      (error) => {
        console.error(scenario, error);
        process.exitCode = 1;
        socket.end('1\n');
      },
    );
}).listen(0, '127.0.0.1');
await once(server, 'listening');

const handOver = `exec 3<>/dev/tcp/127.0.0.1/${server.address().port}
  printf '%s %s %s\\n' "$MCP_CONFORMANCE_SCENARIO" "$0" "$MCP_CONFORMANCE_CONTEXT" >&3; read -r code <&3; exit "$code"`;
const suite = supportFile('../../node_modules/@modelcontextprotocol/conformance/dist/index.js');
const [node, ...args] = process.argv.slice(2);
const child = spawn(node, [suite, 'client', '--command', 'bash -c "$HAND_OVER"', '--timeout', '120000', ...args], {
  env: { ...process.env, HAND_OVER: handOver },
  stdio: ['ignore', 'inherit', 'inherit'],
});
const [code] = await once(child, 'exit');
process.exitCode ||= code ?? 1;
server.close();
