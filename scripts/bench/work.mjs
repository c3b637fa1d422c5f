// A working session on each agent: 20 turns, in each of which the model prints five source files through the agent's
// own shell tool and then answers. The files are the C library's and the kernel's headers.
//   node scripts/bench/work.mjs [agent...] [--json] [--turns 20] [--shell]
// With --shell each command has a redirection, so that no agent can run it without a shell.
import { copyFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { bytesUnder, choose, commandCall, describe, isolate, median, printResults, withAgent } from './harness.mjs';

isolate();
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { json: { type: 'boolean' }, shell: { type: 'boolean' }, turns: { type: 'string', default: '20' } },
});
const [TURNS, STEPS, WINDOW] = [Number(options.turns), 5, 20];
const printCommand = (index) => `cat ${options.shell ? '<' : ''}f${index}.h`;

// Small enough that no agent cuts the output.
const sources = ['/usr/include', '/usr/include/linux']
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)).sort())
  .filter((path) => path.endsWith('.h'))
  .map((path) => ({ path, size: statSync(path).size }))
  .filter(({ size }) => size > 3000 && size < 7000)
  .slice(0, TURNS * STEPS);
if (sources.length < TURNS * STEPS) throw new Error(`/usr/include has only ${sources.length} headers of 3 to 7 kB`);
const textBytes = sources.reduce((sum, { size }) => sum + size, 0);

/** The time of each step, from one request to the model to the next. */
async function takeTurns(box, client) {
  const { sessionId } = await client.newSession();
  const steps = [];
  let printed = 0;
  for (let turn = 1; turn <= TURNS; turn++) {
    let answeredAt;
    box.reply = ({ tools }) => {
      if (answeredAt) steps.push(performance.now() - answeredAt);
      answeredAt = performance.now();
      return printed === turn * STEPS ? `I have read part ${turn}.` : commandCall(tools, printCommand(printed++));
    };
    await client.prompt(sessionId, `Read part ${turn}.`, 120_000);
  }
  if (box.turns.at(-1).raw.length < textBytes) throw new Error('the last request does not hold the files');
  return steps;
}

async function work(box) {
  sources.forEach(({ path }, i) => copyFileSync(path, join(box.cwd, `f${i}.h`)));
  await box.warmUp();
  const homeBytes = () => bytesUnder(box.home, /\/\.cache$/);
  const bytesBefore = homeBytes();
  const client = await box.start();
  const steps = await takeTurns(box, client);
  await sleep(500);
  const rssMb = client.usage().rssBytes / 1e6;
  await client.close();
  return {
    firstRequestKb: box.turns[0].raw.length / 1000,
    lastRequestKb: box.turns.at(-1).raw.length / 1000,
    earlyStepMs: median(steps.slice(0, WINDOW)),
    lateStepMs: median(steps.slice(-WINDOW)),
    questions: client.calls.filter(({ method }) => method === 'session/request_permission').length,
    rssMb,
    diskPerByte: (homeBytes() - bytesBefore) / textBytes,
  };
}

const rows = {
  firstRequestKb: 'first request (prompt and tools), kB',
  lastRequestKb: 'last request, kB',
  earlyStepMs: `a command step, first ${WINDOW}, ms`,
  lateStepMs: `a command step, last ${WINDOW}, ms`,
  questions: 'permission questions, in the default mode',
  rssMb: 'RSS at the end, MB',
  diskPerByte: 'disk for each byte of text',
};

const results = {};
for (const name of choose(positionals)) {
  results[name] = await withAgent(name, work).catch((error) => ({ errors: { work: describe(error) } }));
}
printResults(rows, results, options.json);
