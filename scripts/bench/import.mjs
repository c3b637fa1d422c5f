// Times `stet import` on generated Claude Code sessions, and prints its peak memory where /proc tells it.
// Usage: node scripts/bench/import.mjs [MEGABYTES] [SESSIONS]    STET_BIN names the program.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const stet = process.env.STET_BIN ?? fileURLToPath(new URL('../../build/stet', import.meta.url));
const [megabytes = 100, sessions = 100] = process.argv.slice(2).map(Number);

let seed = 1;
/** Words from a large vocabulary, the first ones most often, so that the search index has real work. */
function prose(words) {
  return Array.from({ length: words }, () => {
    seed = (seed * 48271) % 2147483647;
    return Math.floor(1300 + 50000 ** (seed / 2147483647)).toString(36);
  }).join(' ');
}

function sessionText(sessionId, bytes) {
  let text = '';
  let count = 0;
  const add = (type, content) => {
    const [parentUuid, uuid] = [count ? `${sessionId}-${count}` : null, `${sessionId}-${++count}`];
    const timestamp = new Date(1.7e12 + count * 1000).toISOString();
    const message = { id: uuid, role: type, content };
    text += `${JSON.stringify({ type, uuid, parentUuid, sessionId, cwd: '/srv/project', timestamp, message })}\n`;
  };
  while (text.length < bytes) {
    const id = `call-${count}`;
    add('user', prose(40));
    add('assistant', [{ type: 'tool_use', id, name: 'Bash', input: { command: prose(8) } }]);
    add('user', [{ type: 'tool_result', tool_use_id: id, content: prose(600) }]);
    add('assistant', [{ type: 'text', text: prose(200) }]);
  }
  return text;
}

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
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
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
