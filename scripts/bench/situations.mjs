// What the user of an agent keeps on an ordinary day, with the agent bare and under `stet wrap`.
//   node situations.mjs [--only SITUATION]... [PEER...]
// A cell tells what the model was sent: "A" is a prompt with its reply, and "A?" a prompt alone. It exits with 1 if
// a wrapped cell lacks anything that the bare one has.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client, textOf } from '../../tests/support/client.mjs';
import { isAlive } from '../../tests/support/harness.mjs';
import { stetBin } from './agents.mjs';
import { choose, describe, isolate, range, table, withAgent, word } from './harness.mjs';

isolate();

const RULES = 30;
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const AS_TEXT = 'as text';
const SHELLS = { Bash: 'command', bash: 'command', run_shell_command: 'command', exec_command: 'cmd' };

const text = (words) => ({ type: 'text', text: words });
const offers = (client, method) => Boolean(client.agent.agentCapabilities.sessionCapabilities?.[method]);

function marksIn(words) {
  const tags = new Set([...words.matchAll(/ask_([A-Z]\d?)_/g)].map(([, tag]) => tag));
  return [...tags].map((tag) => (words.includes(`say_${tag}_`) ? tag : `${tag}?`));
}

function shellCall({ tools }, command) {
  const name = tools.find((tool) => SHELLS[tool]);
  const description = name === 'exec_command' ? undefined : 'A command';
  return { toolCalls: [{ name, arguments: { [SHELLS[name]]: command, description } }] };
}

/** One user's machine. Its editor starts the agent under stet if `isWrapped`, and its terminal never does. */
function desk(box, isWrapped, db = join(box.home, 'stet.db')) {
  const bare = box.launch();
  const env = { ...bare.env, STET_DB: db };
  const wrapped = { ...bare, command: stetBin, args: ['wrap', '--', bare.command, ...bare.args], env };
  async function start(launch, capabilities) {
    const client = box.adopt(new Client(launch));
    client.agent = await client.initialize(capabilities);
    return client;
  }
  const self = {
    box,
    db,
    isWrapped,
    editor: (capabilities) => start(isWrapped ? wrapped : bare, capabilities),
    terminal: () => start(bare),
    stet: (...args) => execFileSync(stetBin, args, { env, encoding: 'utf8' }),
    /** Plays a turn, and resolves to what the model was sent of the earlier ones. */
    async turn(client, sessionId, tag, ...replies) {
      box.reply = (request) => replies.shift()?.(request) ?? `say_${tag}_`;
      await client.prompt(sessionId, `ask_${tag}_`);
      const { raw } = box.turns.at(-1);
      return [...marksIn(raw).filter((mark) => mark !== `${tag}?`), ...(raw.includes('<earlier_') ? [AS_TEXT] : [])];
    },
    async begin(tags, open = self.editor) {
      const client = await open();
      const { sessionId } = await client.newSession();
      for (const tag of tags) await self.turn(client, sessionId, tag);
      return { client, sessionId };
    },
    async reopen(sessionId, open = self.editor) {
      const client = await open();
      const { updates } = await client.load(sessionId);
      const replayed = JSON.stringify(updates);
      return { client, replayed };
    },
    /** The agent's id for the session that the editor knows by `sessionId`. */
    vendorId: (sessionId) =>
      isWrapped ? /^in .* it is (\S+)$/m.exec(self.stet('sessions', 'show', sessionId))[1] : sessionId,
  };
  return self;
}

/** Thirty turns, each with a rule of the user's and 14 kB of reply. The last but one has an image. */
async function longSession(user) {
  const { client, sessionId } = await user.begin([]);
  for (const i of range(RULES)) {
    user.box.reply = () =>
      range(1800)
        .map((n) => word(`${i}.${n}`))
        .join('');
    const image = i === RULES - 2 ? [{ type: 'image', mimeType: 'image/png', data: PIXEL }] : [];
    await client.prompt(sessionId, [text(`Keep to rule_${i}_.`), ...image]);
  }
  return { client, sessionId };
}

async function rulesSent(user, client, sessionId) {
  const marks = await user.turn(client, sessionId, 'Z');
  const { raw, messages } = user.box.turns.at(-1);
  const words =
    messages
      .map((message) => message.text)
      .join('')
      .match(/\b[0-9a-f]{7} /g) ?? [];
  const image = /"(image|image_url|input_image)"[,}]|"inlineData"/.test(raw) ? ['the image'] : [];
  return [
    `${new Set(raw.match(/rule_\d+_/g)).size} rules`,
    ...image,
    `${Math.round((words.length * 8) / 1000)} kB of replies`,
    ...marks,
  ];
}

async function cutOff(user, end) {
  const { client, sessionId } = await user.begin(['A', 'B']);
  user.box.reply = () => ({ text: 'half', hang: true });
  client.prompt(sessionId, 'ask_C_').catch(() => {});
  await client.until(() => textOf(client.updates).endsWith('half'));
  await sleep(500); // agents write their own history a moment later
  await end(client);
  return user.turn((await user.reopen(sessionId)).client, sessionId, 'D');
}

async function fork(user, client, sessionId, _meta) {
  const params = { sessionId, cwd: user.box.cwd, mcpServers: [], _meta };
  const forked = (await client.request('session/fork', params)).sessionId;
  await client.load(forked);
  return forked;
}

/** Each resolves to the things that the user has kept, or to nothing where the agent has no such feature. */
const situations = {
  async 'own sessions'(user) {
    const { client: terminal, sessionId } = await user.begin(['A'], user.terminal);
    await terminal.close();
    const { client, replayed } = await user.reopen(sessionId);
    const sent = await user.turn(client, sessionId, 'B');
    const { sessions = [] } = offers(client, 'list') ? await client.request('session/list', { cwd: user.box.cwd }) : {};
    const isListed = sessions.length === 1 && sessions[0].sessionId === sessionId;
    return [...sent, ...(replayed.includes('say_A_') ? ['replayed'] : []), ...(isListed ? ['listed once'] : [])];
  },
  'quit in mid-turn': (user) => cutOff(user, (client) => client.close()),
  'kill in mid-turn': (user) => cutOff(user, (client) => client.kill()),
  async 'undo and redo'(user) {
    const { client, sessionId } = await longSession(user);
    if (user.isWrapped) for (const command of ['/undo', '/redo']) await client.prompt(sessionId, command);
    return rulesSent(user, client, sessionId);
  },
  async undo(user) {
    if (!user.isWrapped) return undefined;
    const { client, sessionId } = await user.begin(['A', 'B', 'C']);
    await client.prompt(sessionId, '/undo');
    return user.turn(client, sessionId, 'D');
  },
  async 'fork at the tip'(user) {
    const { client, sessionId } = await user.begin(['A', 'B']);
    return offers(client, 'fork') ? user.turn(client, await fork(user, client, sessionId), 'C') : undefined;
  },
  async 'fork at a reply'(user) {
    const { client, sessionId } = await user.begin(['A', 'B']);
    const { messageId } = client.updates.find(({ update }) => update.content?.text === 'say_A_').update;
    if (!offers(client, 'fork')) return undefined;
    const sent = await user.turn(
      client,
      await fork(user, client, sessionId, { jetbrains: { air: { fork: { version: 1, messageId } } } }),
      'C',
    );
    return sent.includes('B') ? undefined : sent;
  },
  async import(user) {
    const { client: terminal, sessionId: own } = await user.begin(['A'], user.terminal);
    await terminal.close();
    if (!user.isWrapped) return user.turn((await user.reopen(own)).client, own, 'B');
    await (await user.begin(['W'])).client.close();
    user.stet('import', '--yes');
    const sessions = user.stet('sessions', 'list', '--json').trim().split('\n');
    if (sessions.length !== 2) throw new Error(`2 sessions became ${sessions.length}`);
    return user.turn((await user.reopen(own)).client, own, 'B');
  },
  async 'a turn in the terminal'(user) {
    const { client: first, sessionId } = await user.begin(['A']);
    await first.close();
    const vendorId = user.vendorId(sessionId);
    const { client: terminal } = await user.reopen(vendorId, user.terminal);
    await user.turn(terminal, vendorId, 'T');
    await terminal.close();
    const { client, replayed } = await user.reopen(sessionId);
    return [...(await user.turn(client, sessionId, 'B')), ...(replayed.includes('say_T_') ? ['replayed'] : [])];
  },
  async 'two windows'(user) {
    const { client, sessionId } = await user.begin(['A']);
    const { client: second } = await user.reopen(sessionId);
    await user.turn(second, sessionId, 'B');
    await user.turn(client, sessionId, 'C');
    return user.turn(second, sessionId, 'D');
  },
  async '/clear and a restart'(user) {
    const { client, sessionId } = await user.begin(['A']);
    await client.prompt(sessionId, '/clear');
    await user.turn(client, sessionId, 'B');
    await client.close();
    const sent = await user.turn((await user.reopen(sessionId)).client, sessionId, 'C');
    return [...sent.filter((mark) => mark !== 'A'), ...(sent.includes('A') ? [] : ['A is cleared'])];
  },
  async steering(user) {
    const { client, sessionId } = await user.begin(['A']);
    if (!client.agent._meta?.steering) return undefined;
    let steered;
    await user.turn(client, sessionId, 'B', () => {
      steered = client.request('_session/steering', { sessionId, prompt: [text('ask_S_')] });
      return { text: 'say_B_', delayMs: 1000 };
    });
    await steered;
    await client.close();
    const { client: again, replayed } = await user.reopen(sessionId);
    return [...(await user.turn(again, sessionId, 'C')), ...(replayed.includes('ask_S_') ? ['replayed'] : [])];
  },
  async 'kill -9 during a command'(user) {
    const { client, sessionId } = await user.begin([]);
    const file = join(user.box.cwd, 'pid');
    user.box.reply = (request) => shellCall(request, 'echo $$ > pid.new; mv pid.new pid; exec sleep 60');
    // Codex's sandbox numbers processes by itself.
    const { modes } = await client.load(sessionId).then(
      ({ result }) => result,
      () => ({}),
    );
    if (modes?.availableModes.some(({ id }) => id === 'agent-full-access'))
      await client.request('session/set_mode', { sessionId, modeId: 'agent-full-access' });
    client.prompt(sessionId, 'ask_A_').catch(() => {});
    await client.until(() => existsSync(file));
    const pid = Number(readFileSync(file, 'utf8'));
    // An editor that is killed closes the bare agent's input.
    if (user.isWrapped) await client.crash();
    else client.child.stdin.end();
    await sleep(4000);
    if (!isAlive(pid)) return ['it ends'];
    process.kill(pid, 'SIGKILL');
    return [];
  },
  async 'moved from Claude'(user, name) {
    if (!user.isWrapped || name === 'claude') return undefined;
    const sessionId = await withAgent('claude', async (box) => {
      const { client, sessionId } = await longSession(desk(box, true, user.db));
      await client.close();
      return sessionId;
    });
    return rulesSent(user, (await user.reopen(sessionId)).client, sessionId);
  },
};

function isWorse(bare = [], wrapped = []) {
  const hasWholeTurn = (mark) => wrapped.includes(mark.replace(/\?$/, ''));
  const lacks = bare.some((kept) => !wrapped.includes(kept) && !hasWholeTurn(kept));
  return lacks || (wrapped.includes(AS_TEXT) && bare.length > 0 && wrapped.length <= bare.length + 1);
}

const { values, positionals } = parseArgs({
  options: { only: { type: 'string', multiple: true } },
  allowPositionals: true,
});
const names = choose(positionals.length ? positionals : ['claude', 'codex', 'opencode', 'gemini', 'pi']);
const rows = [['', 'agent', 'bare', 'wrapped']];
for (const [situation, play] of Object.entries(situations)) {
  if (values.only && !values.only.includes(situation)) continue;
  for (const name of names) {
    const cells = [];
    for (const isWrapped of [false, true]) {
      const played = withAgent(name, (box) => play(desk(box, isWrapped), name));
      cells.push(await played.catch((error) => [`failed: ${describe(error)}`]));
    }
    const [bare, wrapped] = cells.map((kept) => (kept ? kept.join(', ') || 'nothing' : '-'));
    const hasBareFailed = bare.startsWith('failed');
    const verdict = !hasBareFailed && isWorse(...cells) ? ' WORSE' : '';
    if (verdict || wrapped.startsWith('failed')) process.exitCode = 1;
    rows.push([situation, name, bare, wrapped + verdict]);
    console.error(rows.at(-1).join(' | '));
  }
}
console.log(table(rows));
