// The way that hosted providers are reached: over TLS, with HTTP/2 on offer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sandbox } from '../support/harness.mjs';
import { httpsFront } from '../support/https.mjs';
import { INTERNAL, hanging, refused, wired } from '../support/wire.mjs';

const MIB = 1024 * 1024;

async function overHttps(t, { trusted = true, host = '127.0.0.1' } = {}) {
  const box = await sandbox(t);
  const front = await httpsFront(t, box.model.url, box.root);
  const env = {
    STET_BASE_URL: `${front.url.replace('127.0.0.1', host)}/v1`,
    SSL_CERT_FILE: trusted ? front.certificate : undefined,
  };
  const client = wired(await box.start({ env }));
  return { box, front, client, session: await client.open() };
}

for (const [what, options] of [
  ['of an unknown authority', { trusted: false }],
  ['for another name', { host: 'localhost' }],
]) {
  test(`a certificate ${what} is refused at once, before the key is sent`, async (t) => {
    const { box, client, session } = await overHttps(t, options);
    assert.match(
      (await refused(session.turn('hello'), INTERNAL, 'provider')).message,
      /certificate .* not trusted.*SSL_CERT_FILE/,
    );
    assert.deepEqual([box.model.requests, box.model.gets], [[], []]);
    assert.doesNotMatch(client.stderr, /Trying again/);
  });
}

test('large prompts and replies go whole, and a busy or departing server is asked again', async (t) => {
  const { box, front, session } = await overHttps(t);
  const [question, answer] = ['why é ', 'so 😀 '].map((words) => words.repeat(200_000));
  box.say({ status: 429, headers: { 'retry-after-ms': '1' } }, { text: answer, chunks: 500 });
  await session.turn(question);
  assert.ok(box.model.requests[1].prompt.endsWith(question));
  for (const connection of front.connections) connection.destroy();
  await session.turn('again');
  assert.ok((await session.texts()).join('|') === [question, answer, 'again', 'ok'].join('|'));
});

test('a cancel stops its model at once, and leaves the streams of other sessions', async (t) => {
  const { box, client, session } = await overHttps(t);
  await session.turn('connect');
  const other = await client.open();
  let answer;
  box.say(hanging('begun'), () => new Promise((resolve) => (answer = resolve)));
  const cancelled = session.turn('first');
  await client.shows('begun');
  const kept = other.turn('second');
  await client.until(() => answer);
  session.cancel();
  assert.equal(await cancelled, 'cancelled');
  await box.model.requests[1].closed;
  answer('whole');
  assert.deepEqual([await kept, await other.texts()], ['end_turn', ['second', 'whole']]);
});

test('turn after turn takes no new handshake', async (t) => {
  const { front, session } = await overHttps(t);
  for (let i = 0; i < 20; i++) await session.turn('next');
  assert.ok(front.connections.length < 10, `${front.connections.length} connections`);
});

test('a reader that stops and goes on gets the whole of a long reply', async (t) => {
  const { box, client, session } = await overHttps(t);
  const chunks = Array.from({ length: 600 }, (_, i) => `${i} ${'word '.repeat(4000)}`);
  box.say({ text: chunks });
  client.child.stdout.pause();
  const turn = client.prompt(session.sessionId, 'flood');
  await client.until(() => Number(box.sql('SELECT total(length(data)) FROM drafts')) > MIB / 4);
  client.child.stdout.resume();
  assert.ok((await turn).text === chunks.join(''));
});
