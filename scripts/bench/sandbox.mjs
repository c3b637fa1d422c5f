// What a sandboxed command step takes, beside one of stet's in `auto` mode and those of other agents.
//   STET_BIN=build/stet PEERS_DIR=~/peers node scripts/bench/sandbox.mjs [codex-zed...]
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { choose, commandCall, isolate, median, table, withAgent } from './harness.mjs';

isolate();
const [ROUNDS, STEPS] = [3, 20];

/** From one request to the model to the next, while each reply prints a file. */
async function steps(box, env) {
  writeFileSync(join(box.cwd, 'file'), 'a line of some source file\n'.repeat(200));
  const client = await box.start({ env });
  const { sessionId } = await client.newSession();
  const times = [];
  box.reply = ({ tools, raw }) => {
    if (times.length && !raw.includes('some source file')) throw new Error('the command did not run');
    if (times.push(performance.now()) > STEPS) return 'Done.';
    return commandCall(tools, 'cat file');
  };
  await client.prompt(sessionId, 'Read it.', 120_000);
  const questions = client.calls.filter(({ method }) => method === 'session/request_permission').length;
  return { ms: median(times.slice(1).map((time, i) => time - times[i])), questions };
}

const runs = [
  { name: 'stet', env: { STET_MODE: 'sandbox' }, results: [] },
  { name: 'stet', env: { STET_MODE: 'auto' }, results: [] },
  ...(process.argv.length > 2 ? choose(process.argv.slice(2)) : []).map((name) => ({ name, results: [] })),
];
for (let i = 0; i < ROUNDS; i++) {
  for (const { name, env, results } of runs) results.push(await withAgent(name, (box) => steps(box, env)));
}
const typical = ({ results }) => median(results.map(({ ms }) => ms));
const rows = runs.map((run) => [
  [run.name, run.env?.STET_MODE].filter(Boolean).join(', '),
  typical(run).toFixed(1),
  (typical(run) / typical(runs[0])).toFixed(2),
  run.results[0].questions,
]);
console.log(table([['', 'A step, ms', 'Times a sandboxed one', 'Questions'], ...rows]));
