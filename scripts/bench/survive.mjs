// Durability as a user would meet it: crashes, two editors on one session, odd input.
//   node survive.mjs [agent...] [--json] [--only afterTurn,midStream,...]
// History is read in two ways: what session/load replays, and what the model is sent next.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { textOf } from '../../tests/support/client.mjs';
import { choose, describe, isolate, table, withAgent } from './harness.mjs';

isolate();
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { json: { type: 'boolean' }, only: { type: 'string' } },
});
const TURN_TIMEOUT_MS = 20_000;
const SETTLE_MS = 500;
const CRASHES = 3;

// The turn tagged X is the prompt "ask_X_" and the reply "say_X_".
const marksIn = (text) => [...text.matchAll(/(ask|say)_([A-Z]\d?)_/g)].map(([, kind, tag]) => `${kind} ${tag}`);
const yes = (value) => (value ? 'yes' : 'NO');
const outcome = (promise) =>
  promise.then(
    () => 'yes',
    (error) => `NO: ${describe(error)}`,
  );

/** The tags of the turns in `marks`, in order. "X?" is a prompt with no reply, "X!" the reverse. */
function turnsIn(marks) {
  const tags = marks
    .join(',')
    .replace(/ask (\w+),say \1\b/g, '$1')
    .replace(/ask (\w+)/g, '$1?')
    .replace(/say (\w+)/g, '$1!');
  return tags.replaceAll(',', ' ') || 'nothing';
}

/** Plays one turn and resolves to the marks of the earlier history that the model was sent. */
async function turn(box, client, sessionId, tag, suffix = '') {
  box.reply = () => `say_${tag}_`;
  const { stopReason, text } = await client.prompt(sessionId, `ask_${tag}_${suffix}`, TURN_TIMEOUT_MS);
  if (stopReason !== 'end_turn' || !text.includes(`say_${tag}_`))
    throw new Error(`${stopReason} with ${JSON.stringify(text)}`);
  const sent = box.turns
    .at(-1)
    .messages.map((message) => message.text)
    .join('\n');
  return marksIn(sent).filter((mark) => mark !== `ask ${tag}`);
}

/** A new session with the one turn A, given time to reach the disk. */
async function begin(box) {
  const client = await box.start();
  const { sessionId } = await client.newSession();
  await turn(box, client, sessionId, 'A');
  await sleep(SETTLE_MS);
  return { client, sessionId };
}

/** Loads the session in a new process. `texts` are the replayed message chunks. */
async function reopen(box, sessionId) {
  const client = await box.start();
  await client.load(sessionId);
  await sleep(SETTLE_MS);
  const texts = client.updates
    .filter(({ update }) => update.sessionUpdate.endsWith('_message_chunk'))
    .map(({ update }) => update.content.text ?? '');
  return { client, texts, marks: marksIn(texts.join('')) };
}

const hasTurn = (marks, tag) => marks.includes(`ask ${tag}`) && marks.includes(`say ${tag}`);

async function oddPrompt(box, out, odd) {
  const { client, sessionId } = await begin(box);
  out.answered = await outcome(turn(box, client, sessionId, 'B', ` <${odd}>`));
  await client.close();
  const again = await reopen(box, sessionId);
  out.replayed = turnsIn(again.marks);
  const kept = /ask_B_ <(.*?)>/s.exec(again.texts.join(''))?.[1];
  out.replayedAs = kept === undefined ? 'absent' : kept === odd ? 'unchanged' : JSON.stringify(kept);
  out.sent = turnsIn(await turn(box, again.client, sessionId, 'C'));
}

// Each scenario adds its findings to `out`, so that a late failure keeps the earlier ones.
const scenarios = {
  async afterTurn(box, out) {
    const { sessionId, client: first } = await begin(box);
    let client = first;
    let kept = 0;
    for (let crash = 1; crash <= CRASHES; crash++) {
      await turn(box, client, sessionId, `K${crash}`);
      await client.kill();
      const again = await reopen(box, sessionId);
      client = again.client;
      kept += hasTurn(again.marks, `K${crash}`);
      out.kept = `${kept}/${crash}`;
    }
    out.sent = turnsIn(await turn(box, client, sessionId, 'Z'));
  },

  async midStream(box, out) {
    const { client, sessionId } = await begin(box);
    const words = Array.from({ length: 100 }, (_, i) => `word${i} `);
    box.reply = () => ({ text: ['say_B_ ', ...words], chunkDelayMs: 10, hang: true });
    client.prompt(sessionId, 'ask_B_').catch(() => {});
    await client.until(() => textOf(client.updates).includes('word50 '), TURN_TIMEOUT_MS);
    await client.kill();
    const again = await reopen(box, sessionId);
    out.prompt = yes(again.marks.includes('ask B'));
    out.partial = yes(again.marks.includes('say B'));
    out.sent = turnsIn(await turn(box, again.client, sessionId, 'C'));
  },

  async twoProcesses(box, out) {
    const { client, sessionId } = await begin(box);
    await client.close();
    const first = (await reopen(box, sessionId)).client;
    const second = await reopen(box, sessionId).then(
      (again) => again.client,
      (error) => void (out.second = `refused: ${describe(error)}`),
    );
    const play = (who, tag) =>
      turn(box, who, sessionId, tag)
        .then(turnsIn, (error) => `refused: ${describe(error)}`)
        .finally(() => sleep(SETTLE_MS));
    await play(first, 'P1');
    if (second) out.second = await play(second, 'Q1');
    out.first = await play(first, 'P2');
    await first.close();
    await second?.close();
    const again = await reopen(box, sessionId);
    out.replayed = turnsIn(again.marks);
    out.sent = turnsIn(await turn(box, again.client, sessionId, 'Z'));
  },

  surrogate: (box, out) => oddPrompt(box, out, '\ud83d'),

  nul: (box, out) => oddPrompt(box, out, '\0'),

  async notJson(box, out) {
    const { client, sessionId } = await begin(box);
    client.write('this is not JSON\n');
    await sleep(SETTLE_MS);
    out.parseError = client.strays.some((line) => line.includes('-32700')) ? 'yes' : 'no';
    out.survives = await outcome(turn(box, client, sessionId, 'B'));
  },

  async badArguments(box, out) {
    const { client, sessionId } = await begin(box);
    const { tools } = box.turns.at(-1);
    const name = tools.find((tool) => /^read(_file)?$|^exec_command$/i.test(tool)) ?? tools[0] ?? 'read';
    const script = [{ toolCalls: [{ name, arguments: '{"path": "a.txt' }] }];
    box.reply = () => script.shift() ?? 'say_B_';
    out.ended = await client.prompt(sessionId, 'ask_B_', TURN_TIMEOUT_MS).then((reply) => reply.stopReason, describe);
    await client.close();
    const again = await reopen(box, sessionId);
    out.sent = turnsIn(await turn(box, again.client, sessionId, 'C'));
    out.resent = box.turns.at(-1).raw.includes(`"arguments":${JSON.stringify('{"path": "a.txt')}`) ? 'yes' : 'no';
  },

  async reloads(box, out) {
    const { client, sessionId } = await begin(box);
    await client.close();
    const replayed = [];
    for (let load = 1; load <= 3; load++) {
      const again = await reopen(box, sessionId);
      replayed.push(again.texts.length);
      out.chunks = replayed.join(', ');
      if (load === 3) out.sent = turnsIn(await turn(box, again.client, sessionId, 'B'));
      await again.client.close();
    }
  },
};

const oddRows = (label) => ({
  answered: `${label} in prompt B: answered`,
  replayed: 'turns replayed',
  replayedAs: 'the character is replayed',
  sent: 'history sent to the model next',
});
const rows = {
  afterTurn: { kept: 'SIGKILL right after a response: turn replayed', sent: 'history sent to the model next' },
  midStream: {
    prompt: 'SIGKILL in mid-stream of B: prompt replayed',
    partial: 'partial text replayed',
    sent: 'history sent to the model next',
  },
  twoProcesses: {
    second: 'Two processes play P1, Q1, P2: history sent with Q1',
    first: 'history sent with P2',
    replayed: 'turns replayed by a third',
    sent: 'history sent to the model next',
  },
  surrogate: oddRows('\\ud83d'),
  nul: oddRows('\\u0000'),
  notJson: { survives: 'Non-JSON line: next turn works', parseError: 'answered with -32700' },
  badArguments: {
    ended: 'Invalid tool arguments in B: turn ends with',
    sent: 'history sent to the model after reload',
    resent: 'the invalid JSON is sent back as it was',
  },
  reloads: { chunks: 'Three loads: message chunks replayed', sent: 'history sent to the model next' },
};

const names = choose(positionals);
const selected = options.only?.split(',') ?? Object.keys(scenarios);
for (const scenario of selected) if (!scenarios[scenario]) throw new Error(`unknown scenario ${scenario}`);

const results = {};
for (const name of names) {
  results[name] = {};
  for (const scenario of selected) {
    const out = (results[name][scenario] = {});
    await withAgent(name, (box) => scenarios[scenario](box, out)).catch((error) => (out.error = describe(error)));
    console.error(name, scenario, JSON.stringify(out));
  }
}

if (options.json) {
  console.log(JSON.stringify(results, null, 2));
} else {
  const body = selected.flatMap((scenario) =>
    Object.entries(rows[scenario]).map(([key, label], i) => [
      i ? `- ${label}` : label,
      ...names.map((name) => results[name][scenario][key] ?? '-'),
    ]),
  );
  console.log(table([['', ...names], ...body]));
  console.log('\nEvery session starts with turn A. "X?" is a prompt with no reply, "X!" a reply with no prompt.');
  for (const name of names) {
    for (const [scenario, { error }] of Object.entries(results[name]))
      if (error) console.log(`\n${name}, ${scenario}: ${error}`);
  }
}
