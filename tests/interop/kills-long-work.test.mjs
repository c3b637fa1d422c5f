// `kill -9` at a random moment of work that takes many steps. scripts/soak runs the long form.
import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { repository, sandbox, stetBin, textOf } from '../support/harness.mjs';
import { childrenOf, processesIn } from '../support/processes.mjs';
import { seeded } from '../support/random.mjs';
import { workspaces } from '../support/trees.mjs';

const isLong = Boolean(process.env.STET_TEST_LONG);
/** Of the first kind; the slower kinds get a share of it. */
const KILLS = isLong ? Math.ceil(Number(process.env.STET_TEST_KILLS ?? 10_000) / 20) : 3;

/**
 * Calls `round(interrupt)` again and again, and counts what it returns: where the kill was found to have landed.
 * `interrupt(work, kill)` lets the first round finish, and takes its time as the span for the kills of the others.
 */
async function killRepeatedly(t, kills, round) {
  const random = seeded(t.name);
  const counts = {};
  let span;
  const interrupt = async (work, kill) => {
    const start = performance.now();
    let isKilled = false;
    const ended = work.catch((error) => assert.ok(isKilled, error)).then(() => performance.now() - start);
    const took = await (span ? Promise.race([ended, sleep((random(1000) * span) / 1000)]) : ended);
    span = took ?? span * 1.02; // it follows the machine's load, both ways
    isKilled = true;
    await Promise.all([kill(), ended]);
    return took === undefined;
  };
  for (let done = 0; done < Math.floor(kills) || !done; ) {
    const place = await round(interrupt, random);
    if (place) counts[place] = (counts[place] ?? 0) + 1;
    if (place) done++;
  }
  for (const place of Object.keys(counts).sort()) t.diagnostic(`kills ${place}: ${counts[place]}`);
}

async function assertSound(box) {
  const checked = await box.run(['check']);
  assert.equal(checked.code, 0, checked.stdout + checked.stderr);
}

// Files

const project = `mkdir -p src/deep gone; for i in $(seq 30); do
  echo old $i > src/$i; echo deep $i > src/deep/$i; echo gone $i > gone/$i; ln -s src/$i link$i; done
  chmod 750 src/1* gone src/deep/2*`;
const upheaval = `rm -r gone link1*; mkdir made; for i in $(seq 30); do echo new > src/$i; echo $i > made/$i; done
  chmod 640 src/1*; for i in 20 21 22 23; do ln -sfn made/$i link$i; done; mv src/deep moved`;

async function openProject(t) {
  const box = await workspaces["stet's own agent"](t);
  box.sh(project);
  await box.begin();
  return box;
}

/** An editor kills stet alone, and its helper then finishes. What kills all of a user's processes leaves no time. */
async function crash(box, withChildren) {
  const children = childrenOf(box.client.child.pid);
  const crashed = box.client.crash();
  if (withChildren) spawnSync('kill', ['-KILL', ...children.filter((child) => child.isAlive()).map(({ pid }) => pid)]);
  await crashed;
  while (processesIn(box.cwd).length || children.some((child) => child.isAlive())) await sleep(2);
}

test('a turn that is killed around its snapshots is undone whole, or is said not to be', async (t) => {
  const box = await openProject(t);
  const before = box.tree();
  await killRepeatedly(t, KILLS, async (interrupt, random) => {
    const withHelper = random(4) === 0;
    const wasKilled = await interrupt(box.turn(upheaval), () => crash(box, withHelper));
    box.unsay();
    const hasChanged = !isDeepStrictEqual(box.tree(), before);
    await box.restart();
    const reply = await box.send('/undo').catch((error) => assert.ok(!hasChanged, error));
    if (withHelper && /stopped before it could record/.test(reply)) box.sh(`rm -rf ./*; ${project}`);
    assert.deepEqual(box.tree(), before, reply);
    await box.client.close();
    await box.begin();
    return wasKilled && `${hasChanged ? 'after' : 'before'} the first change${withHelper ? ', with the helper' : ''}`;
  });
  await assertSound(box);
});

test('an undo or a redo that is killed leaves the files where the transcript is', async (t) => {
  const box = await openProject(t);
  const before = box.tree();
  await box.turn(upheaval);
  const after = box.tree();
  const isUndone = async () => !(await box.client.messages(box.sessionId)).some(({ role }) => role === 'tool');
  await killRepeatedly(t, KILLS, async (interrupt, random) => {
    const withHelper = random(2) === 0;
    const command = (await isUndone()) ? '/redo' : '/undo';
    const wasKilled = await interrupt(box.send(command), () => crash(box, withHelper));
    const wasCutShort = /was cut short/.test(textOf((await box.restart()).updates));
    const reply = await box.send('/title');
    assert.deepEqual(box.tree(), (await isUndone()) ? before : after, `${command}, then: ${reply}`);
    return wasKilled && `${wasCutShort ? 'in' : 'outside'} the restore${withHelper ? ', with the helper' : ''}`;
  });
  await assertSound(box);
});

// The store

const chat = (count, words) =>
  JSON.stringify(
    Array.from({ length: count }, (_, i) => ({
      role: i % 2 ? 'assistant' : 'user',
      content: Array.from({ length: words }, (_, word) => `w${i + word}`).join(' '),
    })),
  );

function command(box, ...args) {
  const child = spawn(stetBin, args, { cwd: box.cwd, env: box.environment(), stdio: 'ignore' });
  return {
    work: once(child, 'exit').then(([code, signal]) => assert.ok(code === 0 || signal === 'SIGKILL', `${code}`)),
    kill: () => child.kill('SIGKILL'),
  };
}

/** What the sessions say. A fork gets a new id and time in each round. */
async function shown(box, ...args) {
  const { code, stdout, stderr } = await box.run(['export', '--all', ...args]);
  assert.equal(code, 0, stderr);
  const records = stdout.trim().split('\n').map(JSON.parse);
  const said = records.map(({ type, message, messageId }) => [type, message?.content, messageId]);
  return createHash('sha256').update(JSON.stringify(said)).digest('hex');
}

/** Each round starts from the store as it is now. `placeOf` looks at what the kill left, and `finish` goes on. */
async function killInStore(t, box, kills, { start, placeOf, finish }) {
  const before = await shown(box);
  const store = readFileSync(box.db);
  let after;
  await killRepeatedly(t, kills, async (interrupt) => {
    for (const name of readdirSync(box.home).filter((each) => each.startsWith('stet.db')))
      rmSync(join(box.home, name), { recursive: true });
    writeFileSync(box.db, store);
    const { work, kill } = await start();
    const wasKilled = await interrupt(work, kill);
    const now = await shown(box);
    after ??= now;
    assert.ok(now === after || (wasKilled && now === before), 'it is lost or half made');
    const place = placeOf();
    await assertSound(box);
    await finish();
    assert.equal(await shown(box), now, 'going on changed what shows');
    return wasKilled && place;
  });
  return { before, after };
}

const hiddenRows = (box) => ({
  placeOf: () =>
    ['outside the batches', 'with staged rows', 'with rows to sweep'][box.sql('SELECT max(state) FROM sessions')],
  async finish() {
    const client = await box.start();
    await client.request('session/list', {});
    await client.until(() => box.sql('SELECT count(*) FROM sessions WHERE state') === '0');
    await client.close();
    assert.equal(box.sql('SELECT count(*) FROM messages WHERE key NOT IN (SELECT message FROM entries)'), '0');
  },
});

async function withSessions(t, ...chats) {
  const box = await sandbox(t);
  for (const [i, text] of chats.entries())
    assert.equal((await box.run(['import', box.write(`${i}.json`, text)])).code, 0);
  return { box, sessionId: box.sql('SELECT id FROM sessions ORDER BY message_count DESC LIMIT 1') };
}

test('an import that is killed shows whole or not at all', async (t) => {
  const { box } = await withSessions(t, chat(2, 5));
  const path = box.write('large.json', chat(isLong ? 1000 : 200, 300));
  const start = () => command(box, 'import', path);
  const { before, after } = await killInStore(t, box, KILLS / 3, { start, ...hiddenRows(box) });
  assert.notEqual(before, after);
});

test('a fork that is killed shows whole or not at all', async (t) => {
  const { box, sessionId } = await withSessions(t, chat(isLong ? 12_100 : 4100, 1));
  async function start() {
    const client = await box.start();
    return { work: client.request('session/fork', { sessionId, cwd: box.cwd }), kill: () => client.crash() };
  }
  const { before, after } = await killInStore(t, box, KILLS / 10, { start, ...hiddenRows(box) });
  assert.notEqual(before, after);
});

test('a delete that is killed has happened or not, and the next editor sweeps the rest', async (t) => {
  const { box, sessionId } = await withSessions(t, chat(2, 5), chat(isLong ? 1000 : 200, 300));
  const start = () => command(box, 'sessions', 'delete', '--yes', sessionId);
  const { before, after } = await killInStore(t, box, KILLS / 3, { start, ...hiddenRows(box) });
  assert.notEqual(before, after);
});

// The fixture is small. With STET_RELEASE_1, that release adds enough for many batches.
test('a migration that is killed changes nothing that shows, and then ends with a whole backup', async (t) => {
  const box = await sandbox(t);
  const fixture = readFileSync(join(repository, 'tests/fixtures/format-1.sql'), 'utf8');
  const input = `BEGIN; ${fixture} DELETE FROM drafts; COMMIT; PRAGMA journal_mode = WAL;`;
  execFileSync('sqlite3', [box.db], { input });
  const release1 = process.env.STET_RELEASE_1;
  if (release1) execFileSync(release1, ['import', box.write('old.json', chat(1000, 300))], { env: box.environment() });
  const original = await shown(box);
  const { after } = await killInStore(t, box, KILLS / 3, {
    start: () => command(box, 'migrate'),
    placeOf() {
      if (box.sql('PRAGMA user_version') === '1') return 'before the change of schema';
      return box.sql('SELECT count(*) FROM backlog') === '0' ? 'after the last batch' : 'among the batches';
    },
    async finish() {
      assert.equal((await box.run(['migrate'])).code, 0);
      assert.equal(box.sql('SELECT count(*) FROM messages WHERE fingerprint IS NULL'), '0');
      assert.equal(await shown(box, '--db', `${box.db}-format-1`), original);
      await assertSound(box);
    },
  });
  assert.equal(after, original);
});
