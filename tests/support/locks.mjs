// Other programs that keep the store busy.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

async function hold(t, command, args, input) {
  const holder = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(holder, 'exit');
  const release = () => (holder.stdin.end(), exited);
  t.after(release);
  holder.stdin.write(input);
  await once(holder.stdout, 'data');
  return release;
}

/** Each resolves, once it holds the store's write lock, to a function that releases it. */
export const holders = {
  'another stet': (t, box) => hold(t, 'flock', [`${box.db}-lock`, 'cat'], 'held\n'),
  'another SQLite program': (t, box) =>
    hold(t, 'sqlite3', ['-bail', '-cmd', '.timeout 10000', box.db], "BEGIN IMMEDIATE;\nSELECT 'held';\n"),
};
