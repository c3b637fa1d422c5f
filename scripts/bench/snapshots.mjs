// What snapshots add to a command step in a large repository, beside `git status` there.
//   STET_BIN=build/stet node scripts/bench/snapshots.mjs [FILES]
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspaces } from '../../tests/support/trees.mjs';
import { median } from './harness.mjs';

const files = Number(process.argv[2] ?? 50_000);
const [FILES_PER_FOLDER, FILE_BYTES, ROUNDS, STEPS] = [20, 4000, 5, 5];

async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const cleanups = [];
const box = await workspaces["stet's own agent"]({ after: (cleanup) => cleanups.push(cleanup) });
for (let i = 0; i < files; i++) {
  const leaf = Math.floor(i / FILES_PER_FOLDER);
  const folder = join(box.cwd, `part${leaf % 50}`, `folder${leaf}`);
  if (i % FILES_PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `file${i}.c`), `line of file ${i}\n`.repeat(FILE_BYTES / 20));
}
box.sh('git init -q; git config gc.auto 0; sleep 1');
box.commitAll();
box.sh('git status -s');

/** The first step of a new process, and the median of the later ones. Each changes one file. */
async function steps(snapshots) {
  box.write('../home/.config/stet/config.json', JSON.stringify({ snapshots }));
  await box.begin();
  await box.send('warm up');
  const times = [];
  for (let i = 0; i <= STEPS; i++) times.push(await milliseconds(() => box.turn('echo more >> part0/folder0/file0.c')));
  await box.client.close();
  return { first: times[0], later: median(times.slice(1)) };
}

const rounds = [];
for (let i = 0; i < ROUNDS; i++) {
  const status = await milliseconds(() => box.sh('git status -s'));
  const [off, on] = [await steps(false), await steps(true)];
  rounds.push({ status, first: on.first - off.first, later: on.later - off.later });
}
const typical = (key) => median(rounds.map((round) => round[key]));
const row = (name, key) =>
  console.log(`| ${name} | ${typical(key).toFixed(0)} | ${(typical(key) / typical('status')).toFixed(2)} |`);
console.log(`| ${files} files | ms | Times \`git status\` |\n| --- | --- | --- |`);
row('`git status`', 'status');
row('added to the first command', 'first');
row('added to a later command', 'later');
console.log(`\nThe store holds ${(statSync(box.db).size / 1024).toFixed(0)} KiB.`);
for (const cleanup of cleanups) await cleanup();
