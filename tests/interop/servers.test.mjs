// What real model servers refuse, and how real models fail, as users of other agents have met it.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { sandbox, textIn } from '../support/harness.mjs';
import { TOO_LONG } from '../support/model/policy.mjs';

const PNG = Buffer.from('\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01', 'latin1');
const image = (fill, bytes) => ({
  type: 'image',
  mimeType: 'image/png',
  data: Buffer.concat([PNG, Buffer.alloc(bytes, fill)]).toString('base64'),
});
const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const isSummary = (request) => request.system.includes('You write the summary');
const words = (word) => `${word} `.repeat(1500);

async function converse(t, env) {
  const box = await sandbox(t, { env: { STET_MODE: 'auto', ...env } });
  box.write('a.txt', 'alpha');
  const { client, sessionId } = await box.open();
  return {
    box,
    client,
    sessionId,
    requests: box.model.requests,
    last: () => box.model.requests.at(-1),
    stored: () => client.messages(sessionId),
    /** The model answers with `plans`, one for each request, and then with "ok". */
    prompt(content, ...plans) {
      box.say(...plans);
      return client.prompt(sessionId, content);
    },
    /** From now on the server refuses each request for which `isRefused` holds. */
    refuse(isRefused, refusal) {
      box.model.reply = (request) => (isRefused(request) ? refusal : 'ok');
    },
  };
}

function assertRequestsOnlyGrow(requests) {
  for (let i = 1; i < requests.length; i++)
    assert.ok(requests[i].raw.startsWith(requests[i - 1].raw.slice(0, -']}'.length)), `request ${i}`);
}

describe('roles alternate, which the mock insists on', () => {
  test('after an early cancel, a cancelled command, an image in a result, a new mode and a compaction', async (t) => {
    const { box, client, sessionId, requests, prompt, stored } = await converse(t, { STET_MODEL: 'devstral' });
    const cancel = () => client.notify('session/cancel', { sessionId });
    await prompt('one', () => (cancel(), { hang: true }));
    const running = prompt('two', calling('shell', { command: 'sleep 60' }));
    await client.until(() => JSON.stringify(client.updates).includes('in_progress'));
    cancel();
    await running;
    box.write('shot.png', PNG);
    await prompt('three', calling('read', { path: 'shot.png' }), () => (cancel(), { hang: true }));
    await prompt('/mode plan');
    assert.equal((await prompt(words('four'))).text, 'ok');
    assertRequestsOnlyGrow(requests);
    assert.ok(!(await stored()).some((message) => textIn(message) === 'Noted.'), 'the store is unchanged');

    await prompt('five');
    await prompt('/compact');
    assert.equal((await prompt('six')).text, 'ok');
  });

  test('in a history with two replies in a row', async (t) => {
    const { client, sessionId, prompt } = await converse(t);
    const messages = ['user', 'assistant', 'assistant'].map((role) => ({ role, content: role }));
    await client.request('_stet/session/save', { sessionId, messages });
    assert.equal((await prompt('go on')).text, 'ok');
  });
});

describe('a request that is refused', () => {
  for (const [service, tooLong] of Object.entries(TOO_LONG)) {
    test(`as too long, in the words of ${service}, is compacted`, async (t) => {
      const { box, prompt, stored, last } = await converse(t);
      box.model.policy = { window: 36_000, tooLong };
      for (const word of ['alpha', 'bravo', 'delta', 'gamma', 'kappa'])
        assert.equal((await prompt(words(word))).stopReason, 'end_turn');
      assert.ok((await stored()).some(({ role }) => role === 'summary'));
      assert.equal(last().prompt, words('kappa'));
    });
  }

  test('as too long is compacted in `stet run` too, which says so', async (t) => {
    const { box, sessionId, prompt } = await converse(t);
    for (const word of ['alpha', 'bravo']) await prompt(words(word));
    box.say({ status: 400, error: 'prompt token count of 9 exceeds the limit of 8' });
    const { stdout, stderr } = await box.run(['run', '--session', sessionId, 'next']);
    assert.deepEqual([stdout, /Earlier turns were summarised/.test(stderr)], ['ok\n', true]);
  });

  test('for a reason that no compaction would mend is not compacted', async (t) => {
    const { prompt, refuse, requests } = await converse(t);
    for (const word of ['alpha', 'bravo', 'delta']) await prompt(words(word));
    refuse((request) => request.tools.length, { status: 400, error: 'E4118: tools are off' });
    await assert.rejects(prompt('next'), /tools are off.*turn "next"/);
    assert.ok(!requests.some(isSummary));
  });

  test('by a content filter names the turn, and the way back works', async (t) => {
    const { box, prompt } = await converse(t);
    box.write('story.txt', 'FORBIDDEN');
    box.model.policy = { forbidden: 'FORBIDDEN' };
    await prompt('harmless');
    await assert.rejects(
      prompt('read the story', calling('read', { path: 'story.txt' })),
      /content filter.*result in the turn "read the story".*\/undo takes/,
    );
    await assert.rejects(prompt('hello?'), /turn "read the story".*\/undo 2 takes/);
    await prompt('/undo 2');
    await prompt('again');
    await assert.rejects(prompt('FORBIDDEN'), /with the turn "FORBIDDEN".*\/undo takes/);
  });

  const [old, older, fresh, huge] = [image('a', 30_000), image('b', 30_000), image('c', 30_000), image('d', 90_000)];
  for (const [what, newest, lost] of [
    ['the oldest image', fresh, older],
    ['only the new image, if that can never fit', huge, huge],
  ]) {
    test(`with a 413 loses ${what}, and the user is told`, async (t) => {
      const { box, prompt, last, requests } = await converse(t);
      box.model.policy = { bytes: 110_000 };
      await prompt([older]);
      await prompt([old]);
      const { text } = await prompt([{ type: 'text', text: 'What is wrong here?' }, newest]);
      assert.match(text, /too large.*image.*left out/);
      for (const sent of [older, old, newest]) assert.equal(last().raw.includes(sent.data), sent !== lost);
      assert.match(last().prompt, /What is wrong here/);
      assert.ok(!requests.some(isSummary));
    });
  }

  test('with a 413 keeps a new screenshot where old text can make room for it', async (t) => {
    const { box, prompt, last } = await converse(t);
    box.model.policy = { bytes: 70_000 };
    for (const word of ['alpha', 'bravo', 'delta', 'gamma']) await prompt(words(word));
    await prompt([fresh]);
    assert.ok(last().raw.includes(fresh.data));
  });

  test('for an optional field goes again without it, in later processes too', async (t) => {
    const { box, prompt, requests } = await converse(t, { STET_PROVIDER: 'openai', STET_MODEL: 'gpt-5' });
    box.model.policy = { isUnverified: true };
    assert.equal((await prompt('one')).text, 'ok');
    assert.equal((await box.run(['run', 'two'])).code, 0);
    assert.equal(requests.length, 3);
  });

  for (const [error, isRefused] of [
    ['System role not supported', ({ body }) => body.messages[0].role === 'system'],
    ['Tool call IDs should be alphanumeric strings with length 9!', ({ raw }) => raw.includes('"call_')],
    ['Conversation roles must alternate', ({ messages }) => messages.some(({ role }) => role === 'tool')],
  ]) {
    test(`by a template, with "${error}", goes again in a plainer form`, async (t) => {
      const { box, prompt, last, requests } = await converse(t);
      const replies = [calling('read', { path: 'a.txt' }), 'one', 'two'];
      const refusal = { status: 500, error: `Jinja Exception: ${error}` };
      box.model.reply = (request) => (isRefused(request) ? refusal : replies.shift());
      assert.deepEqual([(await prompt('read')).text, (await prompt('more')).text], ['one', 'two']);
      assert.match(last().raw, /coding agent.*a\.txt.*alpha/s);
      assert.equal(requests.length, 4);
    });
  }

  test('for its effort goes again at the default, and the user is told', async (t) => {
    const { prompt, refuse, requests } = await converse(t, { STET_EFFORT: 'high' });
    refuse(({ body }) => body.reasoning_effort, { status: 400, error: '"mock" does not support thinking' });
    assert.match((await prompt('one')).text, /default reasoning effort.*ok$/s);
    await prompt('two');
    assert.equal(requests.length, 3);
  });

  test('for now is sent again when its body says, and the user knows of the wait', async (t) => {
    const { client, sessionId, prompt, requests } = await converse(t);
    const turn = prompt('one', { status: 429, error: { message: 'Slow down.', details: [{ retryDelay: '90s' }] } });
    await client.until(() => JSON.stringify(client.updates).includes('Waiting 90 seconds'));
    client.notify('session/cancel', { sessionId });
    assert.deepEqual([(await turn).stopReason, requests.length], ['cancelled', 1]);
  });
});

describe('a reply that leads nowhere', () => {
  const malformed = { status: 400, error: { code: 'tool_use_failed', message: 'missing properties: path' } };
  for (const [reply, reason] of [
    [{ text: '' }, /empty/],
    [{ reasoning: 'hm', text: '\n' }, /empty/],
    [{ finish: 'never_heard_of' }, /never_heard_of/],
    [{ text: 'Call me', finish: 'content_filter: RECITATION' }, /RECITATION/],
    [{ finish: 'function_call_filter: MALFORMED_FUNCTION_CALL' }, /MALFORMED_FUNCTION_CALL/],
    [malformed, /missing properties: path/],
  ]) {
    test(`${JSON.stringify(reply)} is explained to the model, and in the end to the user`, async (t) => {
      const { prompt, last } = await converse(t);
      assert.match((await prompt('one', calling('read', { path: 'a.txt' }), reply)).text, /ok$/);
      assert.match(last().prompt, reason);
      await assert.rejects(prompt('two', reply, reply, reply), reason);
      assert.equal((await prompt('three')).text, 'ok');
    });
  }

  for (const [reply, told] of [
    [{ text: 'half', finish: 'never_heard_of' }, /never_heard_of/],
    [{ text: 'Let me look.', finish: 'tool_calls' }, /no call arrived/],
    [{ ...calling('write', '{"path": "b'), finish: 'length' }, /limit on output tokens/],
  ]) {
    test(`${JSON.stringify(reply)} ends the turn, and both sides hear why`, async (t) => {
      const { prompt, last } = await converse(t);
      assert.match((await prompt('one', reply)).text, told);
      await prompt('two');
      assert.match(last().raw, told);
    });
  }

  test('is tried again during a compaction, even after some of the summary', async (t) => {
    const { prompt, stored } = await converse(t);
    for (const word of ['alpha', 'bravo']) await prompt(words(word));
    await prompt('/compact', { reasoning: 'hm', text: 'half', drop: true }, 'whole');
    assert.match(textIn((await stored()).at(-1)), /^whole/);
  });

  test('a failing call that is repeated is warned of, and then stopped', async (t) => {
    const { box, prompt, requests } = await converse(t);
    box.model.reply = () => calling('read', { path: `missing-${requests.length % 2}` });
    const { stopReason, text } = await prompt('go');
    assert.deepEqual([stopReason, requests.length], ['max_turn_requests', 11]);
    assert.match(text, /repeated the same call 6 times/);
    assert.match(requests[5].prompt, /repeated the same call 3 times/);
  });

  test('both sides hear of a stop at maxTurnRequests, and the model in a later process too', async (t) => {
    const { box, client, sessionId, prompt, last } = await converse(t, { STET_MAX_TURN_REQUESTS: '2' });
    const look = (pattern) => calling('glob', { pattern });
    assert.match((await prompt('go', look('a*'), look('b*'))).text, /limit on requests, `maxTurnRequests`/);
    await client.close();
    await box.run(['run', '--session', sessionId, 'go on']);
    assert.match(last().raw, /stopped at the limit on requests.*go on/);
  });

  test('a test that keeps failing between edits is no repetition', async (t) => {
    const { prompt, last } = await converse(t);
    const round = (i) => [calling('write', { path: `${i}.c`, content: 'x' }), calling('read', { path: 'missing' })];
    assert.equal((await prompt('go', ...[0, 1, 2, 3, 4, 5, 6].flatMap(round))).text, 'ok');
    assert.doesNotMatch(last().raw, /repeated the same/);
  });
});
