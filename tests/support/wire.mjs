// A client of either protocol version that remembers the order of everything that stet wrote.
import assert from 'node:assert/strict';
import { sandbox } from './harness.mjs';

export const [GONE, BAD, INVALID, NO_METHOD, CANCELLED, INTERNAL] = [-32002, -32602, -32600, -32601, -32800, -32603];
export const text = (words) => ({ type: 'text', text: words });
export const user = (content, rest) => ({ role: 'user', content, ...rest });
export const assistant = (content, rest) => ({ role: 'assistant', content, ...rest });
/** Replies for the mock. */
export const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
export const hanging = (words) => ({ text: words, hang: true });
export const never = () => new Promise(() => {});

/** Resolves to the error with which the request fails, after checking its code and reason. */
export async function refused(request, code, reason) {
  const error = await request.then(
    (result) => assert.fail(`answered ${JSON.stringify(result).slice(0, 300)}`),
    (e) => e,
  );
  assert.equal(error.code, code, error.message);
  if (reason) assert.equal(error.data.reason, reason, error.message);
  return error;
}

/** The messages that an editor shows after these updates: [{ id, role, text }]. */
export function shownMessages(updates) {
  const shown = new Map();
  for (const { sessionUpdate, messageId, content } of updates) {
    const [, role, isChunk] = /^(user|agent_thought|agent)(?:_message)?(_chunk)?$/.exec(sessionUpdate) ?? [];
    if (!role) continue;
    const before = isChunk ? (shown.get(role + messageId)?.text ?? '') : '';
    shown.set(role + messageId, {
      id: messageId,
      role,
      text:
        before +
        [content]
          .flat()
          .map((block) => block.text ?? '')
          .join(''),
    });
  }
  return [...shown.values()];
}
export const shownTexts = (updates) => shownMessages(updates).map((message) => message.text);

function nameOf({ answered, method, params }) {
  if (method !== 'session/update') return method ?? `answer ${answered}`;
  return params.update.state ?? params.update.sessionUpdate;
}

/**
 * Adds to a Client:
 *   log                 every message, with the method that it `answered`
 *   mark()              forgets the log so far
 *   trace(), seen(kind) the log as names ("answer session/new", "tool_call", "idle"), and its updates
 *   shows(words)        waits until the agent has said them
 *   on(sessionId)       { ask(method, params), submit(prompt, params), turn(prompt), cancel(),
 *                         resume(), replay(), texts() }
 */
export function wired(client, version = 1) {
  const check = client.onLine;
  client.log = [];
  client.onLine = (line, answered) => {
    check(line, answered);
    client.log.push({ ...JSON.parse(line), answered });
  };
  client.mark = () => void (client.log = []);
  client.trace = () => client.log.map(nameOf);
  client.seen = (kind) =>
    client.log.map(({ params }) => params?.update).filter((u) => u && (!kind || u.sessionUpdate === kind));
  client.shows = (words) => client.until(() => shownTexts(client.seen()).some((shown) => shown.includes(words)));
  client.on = (sessionId) => {
    const ask = (method, params) => client.request(method, { sessionId, ...params });
    const opening = { cwd: client.cwd, mcpServers: [] };
    const session = {
      sessionId,
      ask,
      submit: (prompt, params) =>
        ask('session/prompt', { prompt: typeof prompt === 'string' ? [text(prompt)] : prompt, ...params }),
      /** Resolves to the stop reason. */
      async turn(prompt, params) {
        const from = client.updates.length;
        const result = await session.submit(prompt, params);
        if (version === 1) return result.stopReason;
        return client.until(
          () =>
            client.updates.slice(from).find((u) => u.sessionId === sessionId && u.update.stopReason)?.update.stopReason,
        );
      },
      cancel: (params) => client.notify('session/cancel', { sessionId, ...params }),
      resume: (params) => ask('session/resume', { ...opening, ...params }),
      fork: (params) => ask('session/fork', { ...opening, ...params }),
      /** Starts a new log, and resolves to the updates that came before the answer. */
      async replay() {
        client.mark();
        await (version === 1 ? ask('session/load', opening) : session.resume({ replayFrom: { type: 'start' } }));
        const end = client.log.findIndex(
          ({ answered }) => answered === (version === 1 ? 'session/load' : 'session/resume'),
        );
        return client.log
          .slice(0, end)
          .map(({ params }) => params?.update)
          .filter(Boolean);
      },
      /** The stored texts that are meant for the user. */
      texts: async () =>
        (await client.messages(sessionId))
          .filter(({ audience }) => !audience || audience.includes('user'))
          .map(({ content }) => content.map((block) => block.text ?? '').join('')),
    };
    return session;
  };
  client.open = async (params) => {
    const result = await client.newSession(params);
    return Object.assign(client.on(result.sessionId), { result });
  };
  client.listed = async (params = {}) =>
    (await client.request('session/list', params)).sessions.map(({ sessionId }) => sessionId);
  /** Everything that stet had to say about earlier input has arrived when this resolves. */
  client.sync = () => refused(client.request('_sync', {}), NO_METHOD);
  return client;
}

/** A sandbox, a client and a new session. `box.connect(options)` starts another process. */
export async function opened(t, { env, params, ...options } = {}) {
  const box = await sandbox(t, { env });
  box.connect = async (more) => wired(await box.start({ ...options, ...more }), more?.version ?? options.version);
  const client = await box.connect();
  return { box, client, session: await client.open(params) };
}

/** Checks that these names occur in the trace in this order. */
export function assertOrder(trace, ...names) {
  let at = -1;
  for (const name of names) {
    at = trace.indexOf(name, at + 1);
    assert.ok(at >= 0, `no ${name} in its place in: ${trace.join(', ')}`);
  }
}

/** More history than a pipe and a page of replay hold. */
export const longHistory = (count = 400) =>
  Array.from({ length: count }, (_, i) => (i % 2 ? assistant : user)(`${i} ${'word '.repeat(800)}`));
