// The CPU time of backup, check, recover and prune, on a store of generated sessions.
// Usage: node scripts/bench/maintenance.mjs [MESSAGES]    STET_BIN names the program.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sessionText } from './claude-session.mjs';

const stet = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
const messages = Number(process.argv[2] ?? 100_000);
const SESSIONS = 100;

const root = mkdtempSync(join(tmpdir(), 'stet-bench-'));
const db = join(root, 'stet.db');

/** User and system time, in seconds. */
function cpuTimeOf(...args) {
  const script = 'TIMEFORMAT="%U %S"; time "$@" >/dev/null';
  const env = { ...process.env, LC_ALL: 'C' };
  const { status, stderr } = spawnSync('bash', ['-c', script, 'bash', stet, ...args, '--db', db], { env });
  if (status !== 0) throw new Error(`stet ${args[0]} failed: ${stderr}`);
  const [user, system] = String(stderr).trim().split('\n').at(-1).split(' ').map(Number);
  return user + system;
}

try {
  const source = join(root, 'source');
  mkdirSync(source);
  for (let i = 0; i < SESSIONS; i++) {
    const text = sessionText(`s${i}`, Infinity, { messages: messages / SESSIONS });
    writeFileSync(join(source, `${i}.jsonl`), i % 10 ? text : text.replaceAll('/srv/project', '/srv/old'));
  }
  cpuTimeOf('import', source);
  console.log(`${messages} messages, in a store of ${(statSync(db).size / 1e6).toFixed(0)} MB`);
  const commands = {
    backup: ['backup', join(root, 'backup.db')],
    check: ['check'],
    recover: ['recover', join(root, 'recovered.db')],
    'prune of a tenth': ['sessions', 'prune', '--cwd', '/srv/old', '--yes'],
  };
  for (const [name, args] of Object.entries(commands)) console.log(`${name}: ${cpuTimeOf(...args).toFixed(1)} s`);
} finally {
  rmSync(root, { recursive: true, force: true });
}
