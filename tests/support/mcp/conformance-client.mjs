// The command that the conformance suite runs: stet, with a model that calls each tool of the server at the
// given address, or makes the calls that the scenario dictates.
import { withSession } from './session.mjs';

const { toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

await withSession([{ type: 'http', name: 's', url: process.argv.at(-1) }], async (session) => {
  const offered = await session.definitions();
  const usualArguments = {
    mcp__s__add_numbers: { a: 2, b: 3 },
    mcp__s__json_schema_echo: { schema: offered.mcp__s__json_schema_2020_12_tool },
  };
  const calls = toolCalls
    ? toolCalls.map((call) => [`mcp__s__${call.name}`, call.arguments])
    : Object.keys(offered).map((name) => [name, usualArguments[name]]);
  for (const [name, args] of calls) console.log(await session.call(name, args));
});
