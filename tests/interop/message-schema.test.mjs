// schema/message.schema.json says what stet's own validation does.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { repository, sandbox } from '../support/harness.mjs';

const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(
  JSON.parse(readFileSync(join(repository, 'schema/message.schema.json'), 'utf8')),
);

const text = { type: 'text', text: 'a' };
const display = {
  title: 't',
  kind: 'edit',
  locations: [{ path: '/a', line: 1 }],
  content: [
    { type: 'diff', path: '/a', oldText: 'a', newText: 'b' },
    { type: 'content', content: text },
  ],
  entries: [{ content: 'c', priority: 'low', status: 'pending' }],
};
const examples = [
  {
    role: 'user',
    content: [
      { ...text, annotations: {}, _meta: {} },
      { type: 'image', data: '', mimeType: 'image/png' },
    ],
  },
  { role: 'user', content: [{ type: 'resource_link', uri: 'u', name: 'n', title: 't', description: 'd', size: 1 }] },
  {
    role: 'user',
    content: [
      { type: 'resource', resource: { uri: 'u', text: 't' } },
      { type: 'resource', resource: { uri: 'u', blob: '', mimeType: 'm' } },
    ],
  },
  {
    role: 'system',
    content: 'a',
    id: 'i',
    externalId: 'e',
    audience: ['user', 'assistant'],
    createdAt: '2024-01-01T00:00:00Z',
    _meta: {},
    live: true,
    reactions: [],
  },
  {
    role: 'assistant',
    reasoning: 'r',
    providerData: 1,
    stopReason: 's',
    model: 'm',
    usage: { inputTokens: 1, outputTokens: 1, cost: 0.5 },
  },
  {
    role: 'assistant',
    toolCalls: [{ id: 'c', name: 'n', arguments: '', providerData: {}, _meta: {} }, { display: {} }],
  },
  { role: 'tool', content: [], toolCallId: 'c', isError: false, display },
  { role: 'summary', content: 'a', keepFrom: 'earlier' },
];
const REPLACEMENTS = [undefined, null, true, -1, 0.5, 2e12, '', 'a\0', 'user', 'assistant', 'tool', [], [1], {}];

/** Every copy of `value` in which one part is removed, replaced, or given one more member. */
function* variants(value) {
  yield* REPLACEMENTS;
  if (typeof value !== 'object') return;
  if (!Array.isArray(value))
    yield* [
      { ...value, extra: 1 },
      { ...value, extra: null },
    ];
  for (const [key, member] of Object.entries(value))
    for (const variant of variants(member)) yield Object.assign(structuredClone(value), { [key]: variant });
}

test('the schema takes exactly the messages that stet takes, and all that it gives', async (t) => {
  const { client, sessionId } = await (await sandbox(t)).open();
  // A message is validated before the revision is checked, so a stale one keeps these from being stored.
  const isTaken = (message) =>
    client
      .request('_stet/session/save', { sessionId, messages: [message], expectedRevision: 1 })
      .catch(({ data }) => ({ conflict: true, invalid_message: false })[data.reason]);
  const messages = JSON.parse(JSON.stringify(examples.flatMap((example) => [...variants(example)])));
  const disagreements = [];
  for (const message of messages)
    if ((await isTaken(message)) !== fitsSchema(message)) disagreements.push(JSON.stringify(message));
  assert.deepEqual(disagreements, []);

  await client.request('_stet/session/save', {
    sessionId,
    messages: [{ role: 'user', content: '', id: 'earlier' }, ...examples],
  });
  for (const message of await client.messages(sessionId, { view: 'audit' }))
    assert.ok(fitsSchema(message), JSON.stringify(message));
});
