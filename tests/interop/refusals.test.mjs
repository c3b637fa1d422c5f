// What one model refuses is left out for that model alone.
import assert from 'node:assert/strict';
import test from 'node:test';
import { sandbox } from '../support/harness.mjs';

test('an image that one model refused is still sent to another, in a fork too', async (t) => {
  const box = await sandbox(t);
  const data = Buffer.from('\x89PNG\r\n\x1a\npixels', 'latin1').toString('base64');
  box.model.reply = ({ raw }) =>
    raw.includes(data) && JSON.parse(raw).model === 'blind' ? { status: 400, error: 'images are not supported' } : 'ok';
  const sendsImage = async (model, sessionId) => {
    const { client } = await box.reopen(sessionId, { args: ['--model', model] });
    await client.prompt(sessionId, 'and now?');
    return box.model.requests.at(-1).raw.includes(data);
  };
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, [{ type: 'image', mimeType: 'image/png', data }]);
  assert.equal(await sendsImage('blind', sessionId), false);
  const fork = await client.request('session/fork', { sessionId, cwd: box.cwd, mcpServers: [] });
  assert.deepEqual([await sendsImage('mock', sessionId), await sendsImage('mock', fork.sessionId)], [true, true]);
});
