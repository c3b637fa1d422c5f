// stet wrap in front of a real agent, which gets a network of its own with nothing but the mock on it.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { repository, stetBin } from '../support/harness.mjs';

test("a session begun in Codex resumes there, moves to stet's own agent, and comes back", (t) => {
  if (process.platform !== 'linux') return t.skip('network namespaces need Linux');
  const env = { ...process.env, STET_BIN: stetBin, PEERS_DIR: join(repository, 'tests') };
  const { status, stderr } = spawnSync(process.execPath, [join(repository, 'tests/support/journey.mjs'), 'codex-zed'], {
    env,
    encoding: 'utf8',
  });
  if (status === 77) return t.skip('no loopback-only network namespace can be made here; that needs unshare and ip');
  assert.equal(status, 0, stderr);
});
