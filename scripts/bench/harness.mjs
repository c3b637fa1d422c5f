// What the benchmarks against peers share: isolation, a throwaway home for each run, tables.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { agents, isInstalled } from './agents.mjs';
import { Client } from '../../tests/support/client.mjs';
import { startModel } from '../../tests/support/model.mjs';

export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const median = (values) => {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
};

// Text that never repeats, so that no loop detector stops the turn.
export const word = (seed) => `${createHash('sha1').update(String(seed)).digest('hex').slice(0, 7)} `;

/** [path, bytes] for every file under `path`, less those that `skip` matches. */
export function filesUnder(path, skip) {
  const stat = !skip?.test(path) && lstatSync(path, { throwIfNoEntry: false });
  if (!stat) return [];
  return stat.isDirectory()
    ? readdirSync(path).flatMap((name) => filesUnder(join(path, name), skip))
    : [[path, stat.size]];
}

export const bytesUnder = (path, skip) => filesUnder(path, skip).reduce((total, [, bytes]) => total + bytes, 0);

const shellArguments = {
  exec_command: (cmd) => ({ cmd, login: false }),
  shell_command: (command) => ({ command, login: false }),
  Bash: (command) => ({ command, description: 'Run a command' }),
  bash: (command) => ({ command, description: 'Run a command' }),
  run_shell_command: (command) => ({ command, description: 'Run a command', is_background: false }),
  shell: (command) => ({ command }),
};

/** A reply that runs `command` with whichever shell is among the names in `tools`. */
export function commandCall(tools, command) {
  const name = Object.keys(shellArguments).find((shell) => tools.includes(shell));
  return { toolCalls: [{ name, arguments: shellArguments[name](command) }] };
}

export const loopbackOnly = () =>
  Object.values(networkInterfaces())
    .flat()
    .every((address) => address.internal);

/** Runs this script again in a new network namespace that has only loopback, if it can. */
export function isolate() {
  process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
  if (process.env.BENCH_ISOLATED) return;
  for (const flags of ['-n', '-rn']) {
    const enter = [flags, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
    if (spawnSync('unshare', [...enter, 'true']).status !== 0) continue;
    const env = { ...process.env, BENCH_ISOLATED: '1' };
    process.exit(spawnSync('unshare', [...enter, ...process.argv], { stdio: 'inherit', env }).status ?? 1);
  }
}

/** The agents that were named, or every installed one. */
export function choose(names) {
  const chosen = names.length ? names : Object.keys(agents).filter(isInstalled);
  for (const name of chosen) {
    if (!agents[name]) throw new Error(`unknown agent ${name}; try ${Object.keys(agents).join(', ')}`);
    if (!isInstalled(name)) throw new Error(`${name} is not installed; see STET_BIN and PEERS_DIR in agents.mjs`);
  }
  return chosen;
}

/**
 * Gives `use` a fresh home, working directory and model for one agent, then removes them.
 * The box is { home, cwd, model, reply, turns, adopt, warmUp, launch, spawn, start }:
 *   reply    the model's callback for conversation turns; titles and the like get a fixed reply
 *   turns    the requests that went to `reply`
 *   adopt(client)  ends that Client with the box
 *   warmUp() uses the home once, so that one-time setup is not measured
 *   launch() the agent's { command, args, env, cwd }
 *   spawn()  a new Client
 *   start()  a new Client, initialized
 * The last three take { args, env } to add to the agent's own.
 */
export async function withAgent(name, use) {
  const agent = agents[name];
  if (agent.packages && !loopbackOnly()) throw new Error('peers run only in a loopback-only network namespace');

  const root = realpathSync(mkdtempSync(join(tmpdir(), 'acp-bench-')));
  const [home, cwd, tmp] = ['home', 'project', 'tmp'].map((dir) => join(root, dir));
  for (const dir of [home, cwd, tmp]) mkdirSync(dir);

  const model = await startModel(
    (request) => {
      if (agent.isSideRequest?.(request)) return '{"title":"Untitled"}';
      box.turns.push(request);
      return box.reply(request);
    },
    { isLenient: true },
  );
  const { command, args = [], env, files = {} } = agent.launch({ url: model.url, home });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === 'string' ? content : JSON.stringify(content));
  }
  const baseEnv = {
    PATH: '/usr/bin:/bin',
    LANG: 'C.UTF-8',
    HOME: home,
    TMPDIR: tmp,
    DO_NOT_TRACK: '1',
    npm_config_offline: 'true',
    XDG_CONFIG_HOME: join(home, '.config'),
    XDG_DATA_HOME: join(home, '.local/share'),
    XDG_STATE_HOME: join(home, '.local/state'),
    XDG_CACHE_HOME: join(home, '.cache'),
  };

  const clients = [];
  const box = {
    home,
    cwd,
    model,
    turns: [],
    reply: () => 'ok',
    launch: (extra = {}) => ({
      command,
      cwd,
      args: [...args, ...(extra.args ?? [])],
      env: { ...baseEnv, ...env, ...extra.env },
    }),
    adopt: (client) => clients[clients.push(client) - 1],
    spawn: (extra) => box.adopt(new Client(box.launch(extra))),
    async start(extra) {
      const client = box.spawn(extra);
      await client.initialize();
      return client;
    },
    async warmUp() {
      const client = await box.start();
      await client.prompt((await client.newSession()).sessionId, 'Warm up.');
      await client.close();
    },
  };
  try {
    return await use(box);
  } finally {
    await Promise.all(clients.map((client) => client.kill()));
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** One line that says what went wrong. */
export function describe(error) {
  const detail = error.data?.details ?? error.data?.message ?? error.data?.error;
  return [error.message, detail]
    .filter((part) => typeof part === 'string')
    .join(': ')
    .replace(/\s+/g, ' ')
    .slice(0, 160);
}

export function table([head, ...rows]) {
  const line = (cells) => `| ${cells.map((cell) => String(cell).replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

/** `results` is { agent: { key: figure, errors } }, and `labels` names each key. */
export function printResults(labels, results, asJson) {
  if (asJson) return console.log(JSON.stringify(results, null, 2));
  const names = Object.keys(results);
  const cell = (value) =>
    typeof value !== 'number' ? (value ?? '-') : value >= 100 ? Math.round(value) : Number(value.toPrecision(3));
  const rows = Object.entries(labels)
    .filter(([key]) => names.some((name) => key in results[name]))
    .map(([key, label]) => [label, ...names.map((name) => cell(results[name][key]))]);
  console.log(table([['', ...names], ...rows]));
  for (const name of names) {
    for (const [part, error] of Object.entries(results[name].errors ?? {})) console.log(`\n${name}, ${part}: ${error}`);
  }
}
