// Times `stet import` on generated Claude Code sessions, and prints its peak memory where /proc tells it.
// Usage: node scripts/bench/import.mjs [MEGABYTES] [SESSIONS]    STET_BIN names the program.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sessionText } from './claude-session.mjs';

const stet = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
const [megabytes = 100, sessions = 100] = process.argv.slice(2).map(Number);

function peakMegabytes(pid) {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1000;
  } catch {
    return 0; // it has ended, or this system has no /proc
  }
}

async function measure(label, args) {
  const start = performance.now();
  const child = spawn(stet, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  let output = '';
  let peak = 0;
  child.stdout.on('data', (chunk) => {
    output += chunk;
  });
  const watch = setInterval(() => {
    peak = Math.max(peak, peakMegabytes(child.pid));
  }, 20);
  const [code] = await once(child, 'close').finally(() => clearInterval(watch));
  if (code !== 0) throw new Error(`stet import exited with ${code}`);
  const seconds = ((performance.now() - start) / 1000).toFixed(2);
  console.log(
    `${label}: ${seconds} s, peak ${peak ? `${peak.toFixed(0)} MB` : 'unknown'}. ${output.trim().split('\n').at(-1)}`,
  );
}

const root = mkdtempSync(join(tmpdir(), 'stet-bench-'));
try {
  const source = join(root, 'source');
  mkdirSync(source);
  for (let i = 0; i < sessions; i++) {
    writeFileSync(join(source, `${i}.jsonl`), sessionText(`s${i}`, (megabytes * 1e6) / sessions));
  }
  const args = ['import', source, '--db', join(root, 'stet.db')];
  await measure(`${megabytes} MB in ${sessions} sessions`, args);
  await measure('The same again', args);
} finally {
  rmSync(root, { recursive: true, force: true });
}
