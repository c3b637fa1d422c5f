// Takes one session from a real agent under `stet wrap` to stet's own agent and back, and fails if anything is lost.
//   node journey.mjs codex-zed
// The agents are those of scripts/bench/agents.mjs. It exits with 77 where no loopback-only namespace can be made.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { agents } from '../../scripts/bench/agents.mjs';
import { isolate, loopbackOnly, withAgent } from '../../scripts/bench/harness.mjs';
import { Client, textOf } from './client.mjs';

isolate();
if (!loopbackOnly()) process.exit(77);

const callIds = (updates) => [...new Set(updates.map(({ update }) => update.toolCallId).filter(Boolean))];
const marksIn = (text) => (text.match(/(ask|say)_[A-Z]_/g) ?? []).join(' ');

await withAgent(`wrap:${process.argv[2]}`, async (box) => {
  const first = await box.start();
  const { sessionId } = await first.newSession();

  /** Resolves to the marks that the model was sent, and to whether the user was told of a hand-over. */
  async function turn(client, tag, ...replies) {
    box.reply = () => replies.shift() ?? `say_${tag}_`;
    const { text } = await client.prompt(sessionId, `ask_${tag}_`);
    assert.match(text, new RegExp(`say_${tag}_`));
    return [
      marksIn(
        box.turns
          .at(-1)
          .messages.map((message) => message.text)
          .join('\n'),
      ),
      /handed this conversation over/.test(text),
    ];
  }

  await turn(first, 'A');
  writeFileSync(join(box.cwd, 'note.txt'), 'the output of a tool\n');
  const shell = box.turns.at(-1).tools.find((tool) => /^(bash|run_shell_command)$/i.test(tool));
  // Codex runs commands only where bubblewrap is installed, so it is given a plan to make.
  const call = shell
    ? { name: shell, arguments: { command: 'cat note.txt', description: 'Print the note' } }
    : { name: 'update_plan', arguments: { plan: [{ step: 'the output of a tool', status: 'pending' }] } };
  await turn(first, 'B', { toolCalls: [call] });
  await first.close();

  const second = await box.start();
  const { updates } = await second.load(sessionId);
  assert.equal(callIds(updates).length, shell ? 1 : 0);
  assert.deepEqual(callIds(updates), callIds(first.updates));
  assert.match(JSON.stringify(updates), /the output of a tool/);
  const throughC = 'ask_A_ say_A_ ask_B_ say_B_ ask_C_';
  assert.deepEqual(await turn(second, 'C'), [throughC, false]);

  const { command, env } = agents.stet.launch({ url: box.model.url, home: box.home });
  const own = new Client({ command, env: { ...env, HOME: box.home }, cwd: box.cwd });
  await own.initialize();
  await own.load(sessionId);
  assert.deepEqual(await turn(own, 'D'), [`${throughC} say_C_ ask_D_`, false]);
  await own.close();

  assert.deepEqual(await turn(second, 'E'), [`${throughC} say_C_ ask_D_ say_D_ ask_E_`, true]);
  const replay = (await second.load(sessionId)).updates;
  assert.equal(marksIn(textOf(replay, 'user_message_chunk')), 'ask_A_ ask_B_ ask_C_ ask_D_ ask_E_');
  assert.equal(marksIn(textOf(replay)), 'say_A_ say_B_ say_C_ say_D_ say_E_');
});
