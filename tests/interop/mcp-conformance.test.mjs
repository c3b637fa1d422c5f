// The official client scenarios: all that 2026-07-28 requires, and those of earlier versions that stet has a use for.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { cannotIsolate, isolated, run } from '../support/mcp/isolation.mjs';
import { supportFile } from '../support/mcp/session.mjs';
import { nodeOfAtLeast } from '../support/node.mjs';

const { node, skip } = nodeOfAtLeast(22);

function runSuite(...args) {
  const command = [process.execPath, supportFile('conformance-run.mjs'), node, ...args];
  const { status, stdout, stderr } = run(cannotIsolate ? command : isolated(command), { timeout: 150_000 });
  assert.equal(status, 0, stdout + stderr);
  return stdout + stderr;
}

test('every scenario that 2026-07-28 requires passes, with its 25 of authorization', { skip }, () => {
  const list = supportFile('../../node_modules/@modelcontextprotocol/conformance/requirements/2026-07-28.yaml');
  const required = /^client:\n(.*?)\n\n/ms.exec(readFileSync(list, 'utf8'))[1].match(/(?<=- )\S+/g);
  assert.equal(required.filter((scenario) => scenario.startsWith('auth/')).length, 25);
  const report = runSuite('--requirements', '2026-07-28');
  for (const scenario of required) assert.match(report, new RegExp(`✓ ${scenario}: [1-9]\\d* passed, 0 failed$`, 'm'));
});

// The schema scenario runs at the version that lets a client merge a root's alternatives.
const EARLIER = [
  ['2025-11-25', 'initialize'],
  ['2025-11-25', 'tools_call'],
  ['2025-11-25', 'sse-retry'],
  ['2025-11-25', 'json-schema-2020-12-preservation'],
  ['2025-11-25', 'elicitation-sep1034-client-defaults'],
  ['2025-03-26', 'auth/2025-03-26-oauth-metadata-backcompat'],
];
for (const [version, scenario] of EARLIER) {
  test(`the scenario ${scenario} of ${version} passes`, { skip }, () => {
    assert.match(runSuite('--scenario', scenario, '--spec-version', version), /Passed: ([1-9]\d*)\/\1, 0 failed/);
  });
}
