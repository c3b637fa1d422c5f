// Runs the same workloads on each agent and prints one Markdown table.
//   node compare.mjs [agent...] [--json] [--only startup,history,stream,list,cancel,size]
//                    [--runs 5] [--turns 200] [--chunks 20000] [--sessions 100]
// Times are medians, taken at the client. RSS and CPU are sums over the process tree.
import { relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { agents, partsOf } from './agents.mjs';
import { textOf } from '../../tests/support/client.mjs';
import {
  bytesUnder,
  choose,
  describe,
  filesUnder,
  isolate,
  median,
  printResults,
  range,
  withAgent,
  word,
} from './harness.mjs';

isolate();
const number = (value) => ({ type: 'string', default: String(value) });
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    json: { type: 'boolean' },
    only: { type: 'string' },
    runs: number(5),
    turns: number(200),
    chunks: number(20_000),
    sessions: number(100),
  },
});
const [RUNS, TURNS, CHUNKS, SESSIONS] = ['runs', 'turns', 'chunks', 'sessions'].map((key) => Number(options[key]));
const SLOW_RUNS = Math.min(RUNS, 3);
const WINDOW = Math.min(20, Math.floor((TURNS - 1) / 2));
const SETTLE_MS = 500;
const MB = 1e6;

const question = (turn) => `Question ${turn} ends here.`;
const answer = (turn) =>
  `${range(255)
    .map((i) => word(`${turn}.${i}`))
    .join('')}the end.`;

/** Runs `measure` several times and takes the median of each figure that it returns. */
async function medians(runs, measure) {
  const samples = [];
  for (const run of range(runs)) samples.push(await measure(run));
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((sample) => sample[key]))]));
}

async function listAll(client) {
  const sessions = [];
  let cursor;
  do {
    const page = await client.request('session/list', { cwd: client.cwd, cursor });
    sessions.push(...page.sessions);
    cursor = page.nextCursor;
  } while (cursor);
  return sessions;
}

// Each workload adds its figures to `out`, so that a late failure keeps the earlier ones.
const workloads = {
  async startup(box, out) {
    await box.warmUp();
    Object.assign(
      out,
      await medians(RUNS, async () => {
        const client = box.spawn();
        await client.initialize();
        const initializeMs = performance.now() - client.spawnedAt;
        await client.newSession();
        const newMs = performance.now() - client.spawnedAt;
        const newCpuMs = client.usage().cpuMs;
        await sleep(SETTLE_MS);
        const newRssMb = client.usage().rssBytes / MB;
        await client.close(SETTLE_MS);
        return { initializeMs, newMs, newCpuMs, newRssMb };
      }),
    );
  },

  async history(box, out) {
    await box.warmUp();
    const homeFiles = () => filesUnder(box.home, /\/\.cache$/);
    const before = new Map(homeFiles());
    const answers = range(TURNS).map(answer);
    const writer = await box.start();
    const { sessionId } = await writer.newSession();
    const ms = [];
    const cpu = [];
    const ownCpu = [];
    for (const turn of range(TURNS)) {
      box.reply = () => answers[turn];
      const reply = await writer.prompt(sessionId, question(turn));
      if (reply.stopReason !== 'end_turn') throw new Error(`turn ${turn} stopped with ${reply.stopReason}`);
      ms.push(reply.ms);
      ownCpu.push(writer.ownCpuMs());
      if ([0, WINDOW, TURNS - WINDOW - 1, TURNS - 1].includes(turn)) cpu[turn] = writer.usage().cpuMs;
    }
    await sleep(SETTLE_MS);
    Object.assign(out, {
      firstTurnMs: ms[0],
      earlyTurnMs: median(ms.slice(1, WINDOW + 1)),
      earlyTurnCpuMs: (cpu[WINDOW] - cpu[0]) / WINDOW,
      lateTurnMs: median(ms.slice(-WINDOW)),
      lateTurnCpuMs: (cpu[TURNS - 1] - cpu[TURNS - WINDOW - 1]) / WINDOW,
      ownCpuGrowth: (ownCpu.at(-1) - ownCpu.at(-1 - WINDOW)) / (ownCpu[WINDOW] - ownCpu[0]),
      lateRssMb: writer.usage().rssBytes / MB,
      turnsSent: answers.filter((text) => box.turns.at(-1).raw.includes(text)).length,
    });
    await writer.close();
    const growth = homeFiles().map(([path, bytes]) => [relative(box.home, path), bytes - (before.get(path) ?? 0)]);
    out.diskKb = growth.reduce((total, [, bytes]) => total + bytes, 0) / 1000;
    out.diskLargest = Object.fromEntries(growth.sort((a, b) => b[1] - a[1]).slice(0, 4));

    const turnsIn = (updates) => {
      const [asked, answered] = [textOf(updates, 'user_message_chunk'), textOf(updates)];
      return range(TURNS).filter((turn) => asked.includes(question(turn)) && answered.includes(answers[turn])).length;
    };
    Object.assign(
      out,
      await medians(SLOW_RUNS, async () => {
        const client = await box.start();
        const cpuBefore = client.usage().cpuMs;
        const { ms: loadMs, updates } = await client.load(sessionId);
        const loadCpuMs = client.usage().cpuMs - cpuBefore;
        await sleep(SETTLE_MS);
        await client.close(SETTLE_MS);
        return { loadMs, loadCpuMs, replayed: turnsIn(updates), replayedEventually: turnsIn(client.updates) };
      }),
    );
  },

  async stream(box, out) {
    const text = range(CHUNKS).map(word);
    const client = await box.start();
    Object.assign(
      out,
      await medians(SLOW_RUNS, async () => {
        const { sessionId } = await client.newSession();
        box.reply = () => 'ok';
        await client.prompt(sessionId, 'Warm up.');
        await sleep(SETTLE_MS);
        box.reply = () => ({ text });
        const cpuBefore = client.usage().cpuMs;
        const reply = await client.prompt(sessionId, 'Stream.');
        if (!reply.text.includes(text.join('').trim()))
          throw new Error(`only ${reply.text.length} characters were relayed`);
        return {
          streamMs: reply.ms,
          streamCpuMs: client.usage().cpuMs - cpuBefore,
          streamUpdates: reply.updates.length,
        };
      }),
    );
  },

  async list(box, out) {
    let client = await box.start();
    await listAll(client);
    for (const i of range(SESSIONS)) {
      await client.prompt((await client.newSession()).sessionId, question(i));
      // Some agents keep a process for each session; a restart bounds their memory.
      if (client.usage().rssBytes > 2000 * MB) {
        await client.close();
        client = await box.start();
      }
    }
    await client.close();
    client = await box.start();
    const timed = async () => {
      const start = performance.now();
      const listed = (await listAll(client)).length;
      return { listMs: performance.now() - start, listed };
    };
    out.firstListMs = (await timed()).listMs;
    Object.assign(out, await medians(RUNS, timed));
  },

  async cancel(box, out) {
    const client = await box.start();
    const reasons = new Set();
    Object.assign(
      out,
      await medians(RUNS, async (run) => {
        const { sessionId } = await client.newSession();
        box.reply = () => 'ok';
        await client.prompt(sessionId, 'Warm up.');
        box.reply = () => ({ text: answer(run), chunks: 20, hang: true });
        const from = client.updates.length;
        const reply = client.prompt(sessionId, question(run), 20_000);
        const stalled = client
          .until(() => textOf(client.updates.slice(from)).includes(word(`${run}.0`)))
          .then(() => sleep(200));
        if (await Promise.race([reply, stalled])) throw new Error('the turn ended before it was cancelled');
        const start = performance.now();
        client.notify('session/cancel', { sessionId });
        reasons.add((await reply).stopReason);
        return { cancelMs: performance.now() - start };
      }),
    );
    out.cancelReason = [...reasons].join(', ');
  },

  async size(box, out, agent) {
    out.installMb = partsOf(agent).reduce((total, path) => total + bytesUnder(path, agent.unused), 0) / MB;
  },
};

const early = `turns 2-${WINDOW + 1}`;
const late = `turns ${TURNS - WINDOW + 1}-${TURNS}`;
const rows = {
  initializeMs: 'spawn to initialize, ms',
  newMs: 'spawn to session/new, ms',
  newCpuMs: 'spawn to session/new, CPU ms',
  newRssMb: 'RSS after session/new, MB',
  lateRssMb: `RSS after ${TURNS} turns, MB`,
  firstTurnMs: 'turn 1, ms',
  earlyTurnMs: `${early}, ms each`,
  earlyTurnCpuMs: `${early}, CPU ms each`,
  lateTurnMs: `${late}, ms each`,
  lateTurnCpuMs: `${late}, CPU ms each`,
  ownCpuGrowth: `the main thread's CPU, ${late} against ${early}`,
  turnsSent: `earlier replies in the last request, of ${TURNS - 1}`,
  streamMs: `${CHUNKS} chunks, ms`,
  streamCpuMs: `${CHUNKS} chunks, CPU ms`,
  streamUpdates: `${CHUNKS} chunks, updates sent`,
  loadMs: 'session/load, ms',
  loadCpuMs: 'session/load, CPU ms',
  replayed: `turns replayed before the response, of ${TURNS}`,
  replayedEventually: `turns replayed in all, of ${TURNS}`,
  firstListMs: 'session/list, first call, ms',
  listMs: 'session/list, later calls, ms',
  listed: `sessions listed, of ${SESSIONS}`,
  diskKb: `disk growth for ${TURNS} turns, kB`,
  cancelMs: 'session/cancel, ms',
  cancelReason: 'stop reason after session/cancel',
  installMb: 'install size, MB',
};

const names = choose(positionals);
const selected = options.only?.split(',') ?? Object.keys(workloads);
for (const workload of selected) if (!workloads[workload]) throw new Error(`unknown workload ${workload}`);

const results = {};
for (const name of names) {
  const result = (results[name] = { errors: {} });
  for (const workload of selected) {
    const out = {};
    await withAgent(name, (box) => workloads[workload](box, out, agents[name])).catch((error) => {
      result.errors[workload] = describe(error);
    });
    Object.assign(result, out);
    console.error(name, workload, JSON.stringify({ ...out, error: result.errors[workload] }));
  }
}

printResults(rows, results, options.json);
