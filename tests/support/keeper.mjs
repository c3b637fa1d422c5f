// An ACP agent that keeps its own history, as the real ones do. It answers "re: " and the prompt's last text, and
// the answer's `_meta.context` tells what its model would have been sent.
//   node keeper.mjs FOLDER OPTIONS
// FOLDER keeps its sessions, and heard.jsonl with every message that it was sent. OPTIONS is JSON, with any of:
//   name        what it calls itself
//   fork        offer session/fork: 'point' heeds JetBrains' fork point, and 'whole' ignores it
//   plain       no message ids, list, resume or close, and Gemini CLI's noise in a replay
//   exclusive   refuse a session that another process has open, as Codex does
//   window      its context window, told after each turn
//   pageSize    of its list
// The prompt "hang" is never answered, "/compact" leaves only a summary, and "refuse" fails before it is kept.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const SUMMARY = 'This session is being continued from a previous conversation. In short: all is well.';
const [folder, optionsText = '{}'] = process.argv.slice(2);
const options = JSON.parse(optionsText);
/** The turns of each open session, as this process last saw them: [{ prompt, reply, id }]. */
const open = new Map();

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const update = (sessionId, update) => send({ method: 'session/update', params: { sessionId, update } });
const refusal = (code, message) => Object.assign(new Error(message), { code });
const text = (words) => ({ type: 'text', text: words });
const fileOf = (sessionId, ending = 'turns') => join(folder, `${sessionId}.${ending}`);
const write = (sessionId) => writeFileSync(fileOf(sessionId), JSON.stringify(open.get(sessionId)));

function say(sessionId, speaker, content, messageId) {
  update(sessionId, { sessionUpdate: `${speaker}_message_chunk`, content, ...(!options.plain && { messageId }) });
}

function read(sessionId) {
  if (!existsSync(fileOf(sessionId))) throw refusal(-32002, 'No such session.');
  return JSON.parse(readFileSync(fileOf(sessionId), 'utf8'));
}

function take(sessionId, turns) {
  const lock = fileOf(sessionId, 'lock');
  const holder = existsSync(lock) && Number(readFileSync(lock, 'utf8'));
  if (options.exclusive && holder && holder !== process.pid && existsSync(`/proc/${holder}/cwd`))
    throw refusal(-32600, 'This session is in use by another client.');
  writeFileSync(lock, String(process.pid));
  open.set(sessionId, turns);
  return { sessionId };
}

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    agentInfo: { name: options.name ?? 'keeper', version: '1' },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: !options.plain },
      sessionCapabilities: options.plain
        ? {}
        : { list: {}, resume: {}, close: {}, delete: {}, fork: options.fork && {} },
    },
  }),
  'session/new': () => take(`own-${randomUUID()}`, []),
  'session/resume': ({ sessionId }) => take(sessionId, read(sessionId)) && {},
  'session/load'({ sessionId }) {
    take(sessionId, read(sessionId));
    if (options.plain) say(sessionId, 'user', text('<session_context>\nIt is Friday.'));
    for (const { prompt, reply, id } of open.get(sessionId)) {
      for (const block of prompt) say(sessionId, 'user', block, `prompt-${id}`);
      if (reply) say(sessionId, 'agent', text(reply), id);
    }
    return {};
  },
  'session/fork'({ sessionId, _meta }) {
    const turns = read(sessionId);
    const point = options.fork === 'point' && _meta?.jetbrains?.air?.fork?.messageId;
    const forked = `own-${randomUUID()}`;
    writeFileSync(
      fileOf(forked),
      JSON.stringify(point ? turns.slice(0, turns.findIndex(({ id }) => id === point) + 1) : turns),
    );
    return { sessionId: forked };
  },
  'session/close'({ sessionId }) {
    open.delete(sessionId);
    rmSync(fileOf(sessionId, 'lock'), { force: true });
    return {};
  },
  'session/delete': ({ sessionId }) => rmSync(fileOf(sessionId), { force: true }) ?? {},
  'session/list'({ cursor = '0' }) {
    const all = readdirSync(folder)
      .filter((name) => name.endsWith('.turns'))
      .map((name) => {
        const sessionId = name.replace('.turns', '');
        const updatedAt = statSync(fileOf(sessionId)).mtime.toISOString();
        return { sessionId, cwd: process.cwd(), title: `On ${read(sessionId)[0]?.prompt.at(-1).text}`, updatedAt };
      });
    const end = Number(cursor) + (options.pageSize ?? all.length);
    return { sessions: all.slice(Number(cursor), end), nextCursor: end < all.length ? String(end) : undefined };
  },
  'session/prompt'({ sessionId, prompt }) {
    if (!open.has(sessionId)) throw refusal(-32002, 'That session is not open.');
    const words = prompt.at(-1).text;
    if (words === 'refuse') throw refusal(-32603, 'The prompt is too long.');
    const turns = open.get(sessionId);
    const turn = { prompt, reply: words === 'hang' ? undefined : `re: ${words}`, id: randomUUID() };
    if (words === '/compact') turns.splice(0, turns.length, { prompt: [text(SUMMARY)], id: turn.id });
    else turns.push(turn);
    write(sessionId);
    if (words !== '/compact') say(sessionId, 'agent', text(turn.reply ?? 'half'), turn.id);
    if (options.window) update(sessionId, { sessionUpdate: 'usage_update', used: 10, size: options.window });
    return turn.reply && { stopReason: 'end_turn', _meta: { context: turns.flatMap(({ prompt }) => prompt) } };
  },
  rewindSession({ sessionId, targetTurnIndex }) {
    open.get(sessionId).splice(targetTurnIndex);
    write(sessionId);
    return { success: true, targetTurnIndex };
  },
};

createInterface({ input: process.stdin })
  .on('close', () => process.exit(0))
  .on('line', (line) => {
    appendFileSync(join(folder, 'heard.jsonl'), `${line}\n`);
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    try {
      if (!methods[method]) throw refusal(-32601, 'Method not found.');
      const result = methods[method](params);
      if (result) send({ id, result });
    } catch ({ code, message }) {
      send({ id, error: { code, message } });
    }
  });
