// What `stet wrap` adds to a peer. The bare and the wrapped peer run side by side and take turns, since a peer's
// own times drift by more than the difference.
//   node wrap.mjs PEER...
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { choose, isolate, median, range, table, withAgent, word } from './harness.mjs';

isolate();
const [SESSIONS, TURNS, STREAMS, CHUNKS] = [4, 100, 12, 20_000];

/** A peer keeps its speed for the life of a process, so each pair is used for one session. */
const withPair = (name, use) =>
  withAgent(name, (bare) =>
    withAgent(`wrap:${name}`, async (wrapped) =>
      use(await Promise.all([bare, wrapped].map(async (box) => ({ box, client: await box.start() })))),
    ),
  );

/** Resolves to [bare, wrapped] milliseconds. They go first by turns. */
async function playBoth(pair, round, reply) {
  const times = [];
  for (const side of round % 2 ? [0, 1] : [1, 0]) {
    const { box, client, sessionId } = pair[side];
    box.reply = () => reply;
    times[side] = (await client.prompt(sessionId, `Question ${round}.`)).ms;
  }
  return times;
}

async function openSessions(pair) {
  for (const side of pair) side.sessionId = (await side.client.newSession()).sessionId;
  await playBoth(pair, 0, 'ok');
}

/** [resident, private] megabytes of one process. The rest is libraries, which the system holds once. */
function megabytesOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return ['VmRSS', 'RssAnon'].map((key) => (new RegExp(`^${key}:\\s*(\\d+)`, 'm').exec(status)[1] * 1024) / 1e6);
}

async function measure(name) {
  const [turns, streams, memory] = [[], [], []];
  for (const session of range(SESSIONS)) {
    await withPair(name, async (pair) => {
      await openSessions(pair);
      for (const turn of range(TURNS))
        turns.push(
          await playBoth(
            pair,
            turn,
            range(256)
              .map((i) => word(`${turn}.${i}`))
              .join(''),
          ),
        );
      await sleep(500);
      memory.push(megabytesOf(pair[1].client.child.pid));
      for (const stream of range(STREAMS / SESSIONS)) {
        await openSessions(pair);
        streams.push(await playBoth(pair, session + stream, { text: range(CHUNKS).map(word) }));
      }
    });
  }
  const of = (rows, figure) => median(rows.map(figure)).toFixed(1);
  return [
    name,
    of(turns, ([bare]) => bare),
    of(turns, ([bare, wrapped]) => wrapped - bare),
    of(streams, ([bare]) => bare),
    of(streams, ([bare, wrapped]) => (wrapped / bare - 1) * 100),
    of(memory, ([resident]) => resident),
    of(memory, ([, own]) => own),
  ];
}

const rows = [
  ['', 'turn, ms', 'added, ms', `${CHUNKS} chunks, ms`, 'added, %', "stet's RSS, MB", 'of that private, MB'],
];
for (const name of choose(process.argv.length > 2 ? process.argv.slice(2) : ['codex-zed']))
  rows.push(await measure(name));
console.log(table(rows));
