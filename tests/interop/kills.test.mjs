// Processes that are killed or suspended at the worst moments. scripts/soak runs the long form.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofKind, sandbox, textIn, textOf } from '../support/harness.mjs';
import { Ledger } from '../support/kills/ledger.mjs';
import { Victim, isBehind } from '../support/kills/victim.mjs';
import { holdsLockOn, isStopped, processesIn } from '../support/processes.mjs';
import { seeded } from '../support/random.mjs';
import { shell } from '../support/workbench.mjs';

const KILLS = Number(process.env.STET_TEST_KILLS ?? (process.env.STET_TEST_LONG ? 10_000 : 96));
const KILLS_A_ROUND = 48;
/** The session of each of the eight processes: three share one, two share another, and three have their own. */
const SEATS = [0, 0, 0, 1, 1, 2, 3, 4];

async function assertNoChildIsLeft(box, victims) {
  const children = victims.flatMap((victim) => victim.children);
  const left = () => [...processesIn(box.cwd), ...children.filter((child) => child.isAlive()).map(({ pid }) => pid)];
  for (let tries = 0; tries < 1000 && left().length; tries++) await sleep(20);
  assert.deepEqual(left(), [], 'processes outlived stet');
}

async function killRound(box, round, kills) {
  const founder = await box.start();
  const ledgers = [];
  // A session that one process has to itself is made by a victim, which may die in the attempt.
  for (const seat of new Set(SEATS))
    ledgers.push(new Ledger(seat < 2 ? (await founder.newSession()).sessionId : undefined));
  await founder.close();

  const victims = [];
  const outcomes = await Promise.allSettled(
    SEATS.map(async (seat, slot) => {
      for (let life = slot; life < kills; life += SEATS.length) {
        victims.push(new Victim(box, slot, ledgers[seat], seeded(`${round} ${life}`)));
        await victims.at(-1).live();
      }
    }),
  );
  for (const { reason } of outcomes) assert.ifError(reason);
  return { victims, ledgers: ledgers.filter(({ sessionId }) => sessionId) };
}

test('eight processes that are killed at random lose nothing, double nothing and leave no child', async (t) => {
  const box = await sandbox(t);
  const counts = {};
  const count = (name, amount = 1) => void (counts[name] = (counts[name] ?? 0) + Number(amount));

  for (let round = 0; round * KILLS_A_ROUND < KILLS; round++) {
    box.write('ran', '');
    const { victims, ledgers } = await killRound(box, round, Math.min(KILLS_A_ROUND, KILLS - round * KILLS_A_ROUND));
    await assertNoChildIsLeft(box, victims);
    for (const victim of victims) {
      count('kills');
      count(`kills in ${victim.killedIn}`);
      count('kills with children', victim.children.length > 0);
      count('processes that ever showed text early', victim.fellBehind);
      count('kills while text was shown early', victim.wasBehind);
    }

    const reader = await box.start();
    const calls = new Set();
    for (const ledger of ledgers) {
      const messages = await reader.messages(ledger.sessionId, { limit: 1e6 });
      count('early words lost', ledger.verify(messages));
      count('words checked', ledger.promised.size);
      count('calls checked', ledger.calls.size);
      count('saves checked', ledger.saves.length);
      count('drafts recovered', messages.filter(({ stopReason }) => stopReason === 'interrupted').length);
      for (const { id } of messages.flatMap(({ toolCalls = [] }) => toolCalls)) calls.add(id);
    }
    await reader.close();
    const ran = box.read('ran').split('\n').filter(Boolean);
    assert.deepEqual(
      ran.filter((job) => !calls.delete(`call${job}`)),
      [],
      'commands ran twice, or before they were stored',
    );
    count('commands run', ran.length);
  }

  const checked = await box.run(['check']);
  assert.equal(checked.code, 0, checked.stdout + checked.stderr);
  for (const name of Object.keys(counts).sort()) t.diagnostic(`${name}: ${counts[name]}`);
  for (const name of ['kills in stream', 'kills in tool', 'kills in save', 'kills with children', 'drafts recovered'])
    assert(counts[name], `no ${name}`);
});

async function suspend(client) {
  client.child.kill('SIGSTOP');
  await client.until(() => isStopped(client.child.pid));
}

/** A process that is suspended in the middle of a save, and the promise of that save's answer. */
async function suspendInSave(t, box) {
  const { client, sessionId } = await box.open();
  t.after(() => client.crash());
  const messages = Array.from({ length: 500 }, (_, i) => ({ role: 'user', content: `note ${i}` }));
  for (let saves = 1; ; saves++) {
    let isAnswered = false;
    const saved = client
      .request('_stet/session/append', { sessionId, messages })
      .catch((error) => error)
      .finally(() => (isAnswered = true));
    while (!isAnswered) {
      await suspend(client);
      if (holdsLockOn(client.child.pid, `${box.db}-lock`))
        return { client, sessionId, saved, sent: saves * messages.length };
      client.child.kill('SIGCONT');
      await sleep(1);
    }
  }
}

/** A turn whose reply goes on for as long as it is let. */
async function beginStream(box) {
  const { client, sessionId } = await box.open({ env: { STET_LOG: 'info' } });
  box.say({ text: Array.from({ length: 20_000 }, (_, i) => `${i} `), chunkDelayMs: 5 });
  const turn = client.prompt(sessionId, 'count').catch((error) => error);
  await client.until(() => textOf(client.updates));
  return { client, sessionId, turn };
}

async function untilShownEarly(client) {
  await client.until(() => isBehind(client));
  const { length } = textOf(client.updates);
  await client.until(() => textOf(client.updates).length > length);
}

test('a process suspended in a turn keeps only that session, and only from writers', async (t) => {
  const box = await sandbox(t);
  const { client: sleeper, sessionId } = await box.open();
  box.say({ text: 'half', hang: true });
  sleeper.prompt(sessionId, 'first').catch(() => {});
  await sleeper.until(() => textOf(sleeper.updates));
  await suspend(sleeper);

  const { client, updates } = await box.reopen(sessionId);
  assert.equal(textOf(updates, 'user_message_chunk'), 'first');
  await assert.rejects(client.prompt(sessionId, 'refused'), {
    data: { reason: 'session_busy', pid: sleeper.child.pid },
  });
  const fork = await client.request('session/fork', { sessionId, cwd: box.cwd, mcpServers: [] });
  assert.equal((await client.prompt(fork.sessionId, 'elsewhere')).text, 'ok');

  await sleeper.crash();
  await client.prompt(sessionId, 'second');
  assert.deepEqual((await client.messages(sessionId)).filter(({ audience }) => !audience).map(textIn), [
    'first',
    'half',
    'second',
    'ok',
  ]);
});

for (const signal of ['SIGCONT', 'SIGKILL']) {
  test(`a process suspended in a save holds up only writes, which go on after ${signal}`, async (t) => {
    const box = await sandbox(t);
    const streaming = await beginStream(box);
    const { client, sessionId } = await box.open();
    const sleeper = await suspendInSave(t, box);

    await untilShownEarly(streaming.client);
    const cancelled = client.prompt(sessionId, 'cancelled');
    client.notify('session/cancel', { sessionId });
    assert.equal((await cancelled).stopReason, 'cancelled');
    const waiting = client.prompt(sessionId, 'waits');
    assert((await client.request('session/list', {})).sessions.length > 0);
    assert.equal(box.model.requests.length, 1, 'the model was asked before the prompt was saved');

    sleeper.client.child.kill(signal);
    assert.equal((await waiting).text, 'ok');
    await sleeper.saved;
    await streaming.client.until(() => !isBehind(streaming.client));
    await streaming.client.crash();
    assert(textIn((await client.messages(streaming.sessionId)).at(-1)).startsWith(textOf(streaming.client.updates)));
    const { length } = await client.messages(sleeper.sessionId, { limit: 1e6 });
    assert(
      length === sleeper.sent || (signal === 'SIGKILL' && length === sleeper.sent - 500),
      `${length} of ${sleeper.sent} are stored`,
    );
    assert.equal((await box.run(['check'])).code, 0);
  });
}

// A kill rarely lands between two neighbouring system calls, so here the write is made to wait.
// Load only lengthens that.
for (const what of ['text', 'reasoning', 'output']) {
  test(`${what} that cannot be written is held back for 100 ms`, async (t) => {
    const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
    const { client, sessionId } = await box.open();
    const command = 'until [ -e released ]; do sleep 0.01; done; echo held back | tr " " -; sleep 300';
    let release;
    const released = new Promise((resolve) => (release = resolve));
    box.say(
      what === 'output'
        ? { toolCalls: [shell(command)] }
        : () => released.then(() => ({ [what]: 'held-back', hang: true })),
    );
    client.prompt(sessionId, 'go').catch(() => {});
    await client.until(() =>
      what === 'output' ? ofKind(client.updates, 'tool_call').length : box.model.requests.length,
    );

    const sleeper = await suspendInSave(t, box);
    const start = performance.now();
    box.write('released', '');
    release();
    await client.until(() => JSON.stringify(client.updates).includes('held-back'));
    assert(performance.now() - start >= 100, 'it was shown before it was written');
    await sleeper.client.crash();
  });
}

for (const [what, rest] of [
  ['output', 'echo held back | tr " " -; touch ran; sleep 300'],
  ['a result', 'touch ran'],
]) {
  test(`a cancel does not show ${what} that cannot be written`, async (t) => {
    const box = await sandbox(t, { env: { STET_MODE: 'auto', STET_LOG: 'info' } });
    const { client, sessionId } = await box.open();
    box.say({ toolCalls: [shell(`touch began; until [ -e released ]; do sleep 0.01; done; ${rest}`)] });
    const turn = client.prompt(sessionId, 'go');
    const untilExists = async (name) => {
      while (!existsSync(join(box.cwd, name))) await sleep(5);
    };
    await untilExists('began');

    const sleeper = await suspendInSave(t, box);
    box.write('released', '');
    await untilExists('ran');
    await sleep(20);
    client.notify('session/cancel', { sessionId });
    assert.equal((await turn).stopReason, 'cancelled');
    await client.crash();
    await sleeper.client.crash();
    const last = ofKind(client.updates, 'tool_call_update').at(-1);
    assert.equal(last.status, 'failed');
    assert.match(JSON.stringify(last), /was interrupted/);
    // On a slow machine the 100 ms may have passed, and then the log says so.
    if (!isBehind(client)) assert.doesNotMatch(JSON.stringify(client.updates), /held-back/);
  });
}

test('text shown early in a turn that is then cancelled is stored, whoever reads the session first', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId, turn } = await beginStream(box);
  const sleeper = await suspendInSave(t, box);
  await untilShownEarly(client);
  client.notify('session/cancel', { sessionId });
  const { text } = await turn;

  await suspend(client);
  assert(!holdsLockOn(client.child.pid, `${box.db}-lock`));
  await sleeper.client.crash();
  const reader = await box.start();
  await reader.messages(sessionId);
  client.child.kill('SIGCONT');
  await client.until(() => !isBehind(client));
  await client.close();
  assert(textIn((await reader.messages(sessionId)).at(-1)).startsWith(text));
});
