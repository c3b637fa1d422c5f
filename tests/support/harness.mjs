// A throwaway home, workspace, store and mock model for one test of the real binary.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, textOf } from './client.mjs';
import { startModel } from './model.mjs';
import { lineProblem } from './schema.mjs';

export { textOf };
export const repository = fileURLToPath(new URL('../..', import.meta.url));
export const stetBin = resolve(process.env.STET_BIN ?? join(repository, 'build/stet'));

/** The updates of one kind, without their envelopes. */
export const ofKind = (updates, kind) => updates.map(({ update }) => update).filter((u) => u.sessionUpdate === kind);
/** The text of a stored message. */
export const textIn = (message) => message.content.map((block) => block.text ?? '').join('');

export function isAlive(pid) {
  try {
    return !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/**
 * Makes a box for the test `t`, and removes it afterwards. The test also fails if stet wrote a line that breaks the
 * protocol's schema, if it crashed or a sanitizer spoke, or if the mock got a request that a real API would refuse.
 *
 * `env` adds to stet's environment, and undefined removes a variable. It is also accepted by each method below.
 *   home, cwd, db, model      paths, and the mock (see model.mjs)
 *   say(...replies)           queues replies for the mock; after them it says "ok"
 *   unsay()                   drops those that it has not given
 *   write(path, text), read(path)   files, relative to cwd
 *   spawn({ args, env, version })   a new Client (see client.mjs)
 *   start({ capabilities, name })   the same, initialized
 *   open({ params })          the same, with a new session: { client, sessionId, result }
 *   reopen(sessionId)         a new process that has loaded it: { client, updates, result }
 *   run(args, { input })      a command: { code, stdout, stderr }
 *   sql(text)                 what the sqlite3 shell prints for the store
 *   dump()                    all that it holds, as text to compare
 */
export async function sandbox(t, { env: baseEnv } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'stet-test-')));
  const [home, cwd] = [join(root, 'home'), join(root, 'project')];
  for (const folder of [home, cwd]) mkdirSync(folder);
  const queued = [];
  const model = await startModel((request) => {
    const next = queued.shift() ?? 'ok';
    return typeof next === 'function' ? next(request) : next;
  });
  const clients = [];
  const problems = [];
  const db = join(home, 'stet.db');

  const environment = (env) =>
    Object.fromEntries(
      Object.entries({
        PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
        LANG: 'C.UTF-8',
        HOME: home,
        GIT_CEILING_DIRECTORIES: dirname(root), // TMPDIR may be inside a repository
        STET_DB: db,
        STET_PROVIDER: 'openai-compatible',
        STET_BASE_URL: `${model.url}/v1`,
        STET_MODEL: 'mock',
        STET_API_KEY: 'dummy',
        STET_CONTEXT_WINDOW: '1000000',
        ...baseEnv,
        ...env,
      }).filter(([, value]) => value !== undefined),
    );

  const box = {
    root,
    home,
    cwd,
    db,
    model,
    environment,
    say: (...replies) => void queued.push(...replies),
    unsay: () => void queued.splice(0),
    write(path, content) {
      mkdirSync(dirname(resolve(cwd, path)), { recursive: true });
      writeFileSync(resolve(cwd, path), content);
      return resolve(cwd, path);
    },
    read: (path) => readFileSync(resolve(cwd, path), 'utf8'),
    check(line, answered, version) {
      const problem = lineProblem(line, answered, version);
      if (problem) problems.push(`${problem} in ${line.slice(0, 600)}`);
    },
    spawn({ command = stetBin, args, env, version = 1 } = {}) {
      const client = new Client({ command, args, cwd, env: environment(env), timeoutMs: 60_000 });
      client.onLine = (line, answered) => box.check(line, answered, version);
      client.messages = async (sessionId, params) =>
        (await client.request('_stet/session/messages', { sessionId, ...params })).messages;
      clients.push(client);
      return client;
    },
    async start(options = {}) {
      const client = box.spawn(options);
      client.agent = await (options.version === 2
        ? client.request('initialize', {
            protocolVersion: 2,
            info: { name: 'test', version: '1' },
            capabilities: options.capabilities ?? {},
          })
        : client.initialize(options.capabilities, options.name));
      return client;
    },
    async open(options = {}) {
      const client = await box.start(options);
      const result = await client.newSession(options.params);
      return { client, sessionId: result.sessionId, result };
    },
    async reopen(sessionId, options = {}) {
      const client = await box.start(options);
      return { client, ...(await client.load(sessionId, options.params)) };
    },
    run: (args, { env, input = '' } = {}) =>
      new Promise((done) => {
        const child = execFile(
          stetBin,
          args,
          { cwd, env: environment(env), maxBuffer: 1 << 28 },
          (error, stdout, stderr) => {
            if (/Sanitizer|runtime error:/.test(stderr)) problems.push(stderr);
            done({ code: error?.code ?? error?.signal ?? 0, stdout, stderr });
          },
        );
        child.stdin.on('error', () => {}).end(input);
      }),
    sql: (text) =>
      execFileSync('sqlite3', ['-cmd', '.timeout 10000', db, text], { encoding: 'utf8', maxBuffer: 1 << 28 }).trim(),
    // An idle agent merges the segments of the search indexes, so their words stand in for those.
    dump: () =>
      [
        box.sql('.dump').replace(/^INSERT INTO '?(search|recall)_(data|idx)\b.*\n/gm, ''),
        ...['search', 'recall'].map((index) =>
          box.sql(`CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, ${index}, instance); SELECT * FROM words`),
        ),
      ].join('\n'),
  };

  t.after(async () => {
    // A clean exit lets LeakSanitizer look.
    await Promise.all(
      clients.map(async (client) => {
        client.child.kill('SIGTERM');
        const { signal } = await client.close(5000);
        if (['SIGSEGV', 'SIGABRT', 'SIGBUS'].includes(signal)) problems.push(`${signal}: ${client.stderr}`);
        if (/Sanitizer|runtime error:/.test(client.stderr)) problems.push(client.stderr);
      }),
    );
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    assert.deepEqual([...problems, ...model.rejected.map(({ reason }) => `the mock refused a request: ${reason}`)], []);
  });
  return box;
}
