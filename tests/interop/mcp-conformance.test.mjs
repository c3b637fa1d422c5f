// The official client scenarios. Left out are those for what stet does not offer: OAuth, elicitation and
// the skills extension. The schema scenario runs at the version that lets a client merge a root's alternatives.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cannotIsolate, isolated, run } from '../support/mcp/isolation.mjs';
import { supportFile } from '../support/mcp/session.mjs';
import { nodeOfAtLeast } from '../support/node.mjs';

const SCENARIOS = {
  '2025-11-25': ['initialize', 'tools_call', 'sse-retry', 'json-schema-2020-12-preservation'],
  '2026-07-28': [
    'tools_call',
    'request-metadata',
    'sep-2322-client-request-state',
    'http-standard-headers',
    'http-custom-headers',
    'http-invalid-tool-headers',
    'json-schema-ref-no-deref',
  ],
};

const suite = supportFile('../../node_modules/@modelcontextprotocol/conformance/dist/index.js');
const { node, skip } = nodeOfAtLeast(22);

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`the scenario ${scenario} of ${version} passes`, { skip }, () => {
      // The suite hands this to a shell, so the paths travel in variables.
      const client = ['--command', '"$CLIENT_NODE" "$CLIENT"'];
      const env = { ...process.env, CLIENT_NODE: process.execPath, CLIENT: supportFile('conformance-client.mjs') };
      const command = [node, suite, 'client', ...client, '--scenario', scenario, '--spec-version', version];
      const { status, stdout, stderr } = run(cannotIsolate ? command : isolated(command), { env });
      assert.equal(status, 0, stdout + stderr);
      assert.match(stdout + stderr, /Passed: ([1-9]\d*)\/\1, 0 failed/);
    });
  }
}
