// The model's question for the user.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sandbox } from '../support/harness.mjs';

const QUESTION = { question: 'Which database?', options: ['SQLite', 'Postgres'] };
const asking = (args = QUESTION) => ({ toolCalls: [{ name: 'ask', arguments: args }] });
const withForms = { capabilities: { elicitation: { form: {} } } };
const lastResult = (box) => box.model.requests.at(-1).messages.findLast(({ role }) => role === 'tool').text;

async function ask(box, { client, sessionId }, args) {
  box.say(asking(args));
  await client.prompt(sessionId, 'Set it up.');
  return lastResult(box);
}

test('a form carries the question, and both it and the answer are replayed', async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'plan' } });
  const session = await box.open(withForms);
  const answer = (reply, args) => {
    session.client.handlers['elicitation/create'] = () => reply;
    return ask(box, session, args);
  };
  assert.equal(await answer({ action: 'accept', content: { answer: 'Postgres' } }), 'The user answered: Postgres');
  const { params } = session.client.calls[0];
  assert.deepEqual([params.message, params.requestedSchema.properties.answer.enum], Object.values(QUESTION));
  assert.equal(await answer({ action: 'accept', content: { other: 'Files' } }), 'The user answered: Files');
  assert.match(await answer({ action: 'accept', content: { answer: '8080' } }, { question: 'Which port?' }), /8080/);
  assert.match(await answer({ action: 'decline' }), /gave no answer/);
  assert.match(await answer({}, { question: 'Which?', options: [' '] }), /none of them blank/);

  const { client, updates } = await box.reopen(session.sessionId, withForms);
  assert.match(JSON.stringify(updates), /Which database\?.*The user answered: Postgres/);
  assert.deepEqual(client.calls, []);
  const definition = box.model.requests[0].body.tools.find((tool) => tool.function.name === 'ask');
  assert.ok(JSON.stringify(definition).length < 350);
});

test('without forms the answers are the options of a permission request, in auto mode too', async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const session = await box.open();
  const pick = (name) => {
    session.client.handlers['session/request_permission'] = ({ options }) => ({
      outcome: { outcome: 'selected', optionId: options.find((option) => option.name === name).optionId },
    });
    return ask(box, session);
  };
  assert.equal(await pick('Postgres'), 'The user answered: Postgres');
  assert.equal(session.client.calls[0].params.toolCall.title, QUESTION.question);
  assert.match(await pick('None of these'), /gave no answer/);
  assert.match(await ask(box, session, { question: 'Which port?' }), /Ask it in your reply/);
});

test('where options cannot be shown, nothing waits and the model is told to ask in its reply', async (t) => {
  const box = await sandbox(t);
  const neovim = await box.open({ name: 'CodeCompanion.nvim' });
  assert.match(await ask(box, neovim), /Ask it in your reply/);
  assert.deepEqual(neovim.client.calls, []);
  box.say(asking());
  assert.equal((await box.run(['run', 'Set it up.'])).code, 0);
  assert.match(lastResult(box), /Ask it in your reply/);
});

test('a cancel or a crash during a question leaves the session usable', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open(withForms);
  client.handlers['elicitation/create'] = () => new Promise(() => {});
  box.say(asking(), asking());
  const cancelled = client.prompt(sessionId, 'Set it up.');
  await client.until(() => client.calls[0]);
  client.notify('session/cancel', { sessionId });
  assert.equal((await cancelled).stopReason, 'cancelled');
  client.prompt(sessionId, 'Once more.').catch(() => {});
  await client.until(() => client.calls[1]);
  await client.crash();
  assert.equal((await (await box.reopen(sessionId)).client.prompt(sessionId, 'SQLite.')).text, 'ok');
});
