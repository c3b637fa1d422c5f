#!/usr/bin/env node
// Measures how often `match: "best"` has what was sought in its top ten, beside stock FTS5 (porter, OR, bm25).
// Usage: scripts/bench/recall.mjs [--build FOLDER] LOCOMO        locomo10.json, or the unpacked locomo10.zip
//        scripts/bench/recall.mjs [--build FOLDER] --sessions PATH...    whatever `stet import` reads
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Client } from '../../tests/support/client.mjs';
import { table } from './harness.mjs';
import { readLocomo, readSessions } from './recall.data.mjs';

const { values: options, positionals: paths } = parseArgs({
  allowPositionals: true,
  options: {
    sessions: { type: 'boolean' },
    build: { type: 'string', default: fileURLToPath(new URL('../../build', import.meta.url)) },
  },
});
if (!paths.length) throw new Error('Name the data: see the top of this script.');
const folder = mkdtempSync(join(tmpdir(), 'stet-recall-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const stet = resolve(options.build, 'stet');
const TOP = 10;

/** For each question, the best messages as { session, message }, numbered as in the corpus. */
async function askStet({ sessions, questions }, db) {
  const script = fileURLToPath(new URL('../demo-script.json', import.meta.url));
  const env = { HOME: folder, STET_DB: db, STET_PROVIDER: 'script', STET_SCRIPT: script };
  const client = new Client({ command: stet, env, cwd: folder, timeoutMs: 600_000 });
  await client.initialize();
  const places = new Map();
  for (const [session, messages] of sessions.entries()) {
    const { sessionId } = await client.newSession();
    const { ids } = await client.request('_stet/session/append', {
      sessionId,
      messages: messages.map((m) => m.stored),
    });
    ids.forEach((id, message) => places.set(id, { session, message }));
  }
  const answers = [];
  for (const { query } of questions) {
    const { hits } = await client.request('_stet/search', { query, match: 'best', limit: TOP });
    answers.push(hits.map((hit) => places.get(hit.messageId)));
  }
  await client.close();
  return answers;
}

function askFts5({ sessions, questions }) {
  const quote = (text) => `'${text.replaceAll('\0', ' ').replaceAll("'", "''")}'`;
  const anyWord = (query) => (query.match(/[\p{L}\p{N}]+/gu) ?? ['']).map((word) => `"${word}"`).join(' OR ');
  const sql = [
    "CREATE VIRTUAL TABLE t USING fts5 (text, place UNINDEXED, tokenize = 'porter unicode61'); BEGIN;",
    ...sessions.flatMap((messages, session) =>
      messages.map(
        ({ text }, message) => `INSERT INTO t VALUES (${quote(text)}, '${JSON.stringify({ session, message })}');`,
      ),
    ),
    'COMMIT;',
    ...questions.map(
      ({ query }) =>
        'SELECT json_group_array(json(place)) FROM ' +
        `(SELECT place FROM t(${quote(anyWord(query))}) ORDER BY rank LIMIT ${TOP});`,
    ),
  ];
  const output = execFileSync('sqlite3', [':memory:'], { input: sql.join('\n'), encoding: 'utf8', maxBuffer: 1e9 });
  return output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** Each piece of evidence is a list of places, any of which will do. A place without `message` is a whole session. */
function recall(evidence, hits) {
  const isAt = (hit, place) => hit.session === place.session && (place.message ?? hit.message) === hit.message;
  return (
    evidence.filter((places) => hits.some((hit) => places.some((place) => isAt(hit, place)))).length / evidence.length
  );
}

const corpora = options.sessions ? [readSessions(stet, join(folder, 'imported.db'), paths)] : readLocomo(paths[0]);
const results = [];
for (const [number, corpus] of corpora.entries()) {
  const answers = [await askStet(corpus, join(folder, `${number}.db`)), askFts5(corpus)];
  corpus.questions.forEach(({ kind, evidence }, i) =>
    results.push({ kind, evidence, hits: answers.map((all) => all[i]) }),
  );
}
const rows = [...new Set(results.map(({ kind }) => kind))].map((kind) => {
  const asked = results.filter((result) => result.kind === kind);
  const percent = (engine, top) =>
    (
      (100 * asked.reduce((sum, { evidence, hits }) => sum + recall(evidence, hits[engine].slice(0, top)), 0)) /
      asked.length
    ).toFixed(1);
  return [kind, asked.length, percent(0, 1), percent(1, 1), percent(0, TOP), percent(1, TOP)];
});
console.log(table([['Questions', 'Count', 'stet at 1', 'FTS5 at 1', 'stet at 10', 'FTS5 at 10'], ...rows]));
