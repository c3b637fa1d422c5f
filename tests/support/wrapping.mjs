// A sandbox in which stet wraps the agent of agent.mjs.
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository, sandbox, textIn } from './harness.mjs';

export const chunk = (words, more) => ({
  update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: words }, ...more },
});
export const call = (toolCallId, more) => ({
  update: { sessionUpdate: 'tool_call', toolCallId, title: 'A call', ...more },
});
export const callUpdate = (toolCallId, more) => ({
  update: { sessionUpdate: 'tool_call_update', toolCallId, ...more },
});
export const permission = (toolCall) => ({
  request: 'session/request_permission',
  params: { toolCall, options: [{ optionId: 'yes', name: 'Yes', kind: 'allow_once' }] },
});
/** An item of a call's content. */
export const text = (words) => ({ type: 'content', content: { type: 'text', text: words } });
/** Stored messages as lines of "role: text". */
export const outline = (messages) => messages.map((message) => `${message.role}: ${textIn(message)}`);

/** Sends a prompt that the agent answers with `steps`. Resolves to { result, updates }. */
export async function play(client, sessionId, steps, words = 'go') {
  const from = client.updates.length;
  const result = await client.request('session/prompt', {
    sessionId,
    prompt: [{ type: 'text', text: words }],
    _meta: { steps },
  });
  return { result, updates: client.updates.slice(from) };
}

/**
 * The box of harness.mjs, and:
 *   wrap(options)    what to give start, open or reopen to wrap the agent, with no model configured
 *   heard(method)    the params of each such message that any of the agents was sent; with no method, the answers
 *   prompts()        the texts of each prompt that they were sent
 *   plan(...turns)   the steps with which the agent answers its next prompts
 *   go()             ends a step that waits for the file
 *   hasStreamed()    whether a `stream` step has written all of its chunks
 */
export async function wrapping(t) {
  const box = await sandbox(t);
  const folder = join(box.root, 'agent');
  mkdirSync(folder);
  writeFileSync(join(folder, 'heard.jsonl'), '');
  const heard = (method) =>
    readFileSync(join(folder, 'heard.jsonl'), 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((message) => message.method === method)
      .map(({ params, result, error }) => params ?? result ?? error);
  return Object.assign(box, {
    folder,
    heard,
    wrap: (options = {}) => ({
      args: [
        'wrap',
        '--',
        process.execPath,
        join(repository, 'tests/support/agent.mjs'),
        folder,
        JSON.stringify(options),
      ],
      env: { STET_PROVIDER: undefined, STET_BASE_URL: undefined, STET_MODEL: undefined },
    }),
    prompts: () => heard('session/prompt').map(({ prompt }) => prompt.map((block) => block.text)),
    plan: (...turns) =>
      turns.forEach((steps) => appendFileSync(join(folder, 'planned.jsonl'), `${JSON.stringify(steps)}\n`)),
    go: () => writeFileSync(join(folder, 'go'), ''),
    hasStreamed: () => existsSync(join(folder, 'streamed')),
  });
}

/** The same around the agent of keeper.mjs. `wrapped` and `bare` are what to give start, open or reopen. */
export async function keeping(t, options = {}) {
  const box = await wrapping(t);
  const args = [join(repository, 'tests/support/keeper.mjs'), box.folder, JSON.stringify(options)];
  const wrapped = { ...box.wrap(), args: ['wrap', '--', process.execPath, ...args] };
  return Object.assign(box, { wrapped, bare: { command: process.execPath, args } });
}

/** Prompts the keeper, and resolves to the prompts that its model has. Those of a hand-over are in an inner list. */
export async function contextOf(client, sessionId, words) {
  const { result } = await client.prompt(sessionId, words);
  const handedOver = (text) => [...text.matchAll(/^User:\n(.*)/gm)].map(([, line]) => line);
  return result._meta?.context.map(({ text }) => (text.startsWith('<earlier_') ? handedOver(text) : text));
}
