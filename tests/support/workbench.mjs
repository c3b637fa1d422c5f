// A session in a sandbox, whose model makes whatever tool calls a test names.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sandbox } from './harness.mjs';

export const KEY = 'sk-test-0123456789abcdef';

/** A call for `bench.run`. */
export const call = (name, args) => ({ name, arguments: args });
export const shell = (command, rest) => call('shell', { command, ...rest });
/** Answers a permission request with the option of that kind. */
export const choose =
  (kind) =>
  ({ options }) => ({
    outcome: { outcome: 'selected', optionId: options.find((option) => option.kind === kind).optionId },
  });

/** `bench.handlers` answers the agent's requests by method, and may be changed at any time. */
export async function openBench(
  t,
  { mode = 'auto', files = {}, config, name, capabilities, handlers = {}, params } = {},
) {
  const box = await sandbox(t, { env: { STET_MODE: mode, STET_API_KEY: KEY } });
  for (const [path, text] of Object.entries(files)) box.write(path, text);
  if (config) box.write(join(box.home, '.config/stet/config.json'), JSON.stringify(config));
  const { client, sessionId } = await box.open({ name, capabilities, params });
  const bench = {
    ...box,
    cli: box.run,
    sessionId,
    handlers,
    agent: Object.assign(client, { handlers }),
    request: (method, more) => bench.agent.request(method, { sessionId, ...more }),
    until: (condition) => bench.agent.until(condition),
    read: (path) => (existsSync(join(box.cwd, path)) ? box.read(path) : undefined),

    /** Starts a turn whose first reply is these calls, and resolves to the prompt's response. */
    turn(...toolCalls) {
      if (toolCalls.length) box.say({ toolCalls });
      bench.agent.updates.length = bench.agent.calls.length = 0;
      return bench.agent.prompt(sessionId, 'go');
    },
    /** Runs a whole turn, and resolves to what the model was told of these calls, or of all if there are none. */
    async run(...toolCalls) {
      assert.equal((await bench.turn(...toolCalls)).stopReason, 'end_turn');
      const results = box.model.requests.at(-1).messages.filter(({ role }) => role === 'tool');
      return results.slice(-toolCalls.length).map(({ text }) => text);
    },

    /** What the agent sent and asked in the last turn or replay. */
    updates: () => bench.agent.updates.map(({ update }) => update),
    asked: () => bench.agent.calls.map((request) => ({ method: request.method, ...request.params })),
    /** Its calls, as an editor holds them after every update. */
    shown() {
      const calls = new Map();
      for (const update of bench.updates().filter(({ toolCallId }) => toolCallId)) {
        calls.set(update.toolCallId, { ...calls.get(update.toolCallId), ...update });
      }
      return [...calls.values()];
    },

    /** Kills stet alone: ending its children is its own job. */
    async kill() {
      bench.agent.child.kill('SIGKILL');
      await bench.agent.exited;
    },
    async reload() {
      await bench.kill();
      bench.agent = Object.assign((await box.reopen(sessionId, { name, capabilities, params })).client, { handlers });
    },
  };
  return bench;
}
