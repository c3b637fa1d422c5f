// Working habits: instructions, skills, pins, queueing, steering, and histories that providers refuse.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { ofKind, sandbox, textIn, textOf } from '../support/harness.mjs';
import { holders } from '../support/locks.mjs';

const call = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
const last = (box) => box.model.requests.at(-1);
const image = (label) => ({
  type: 'image',
  mimeType: 'image/png',
  data: Buffer.from(`\x89PNG\r\n\x1a\n${'\0'.repeat(16)}${label.repeat(500)}`, 'latin1').toString('base64'),
});

/** A reply that waits until the test lets it go. */
function gate() {
  const held = { reply: () => new Promise((resolve) => (held.open = resolve)) };
  return held;
}

test('AGENTS.md files are read from the repository root down, however they were saved', async (t) => {
  const box = await sandbox(t);
  mkdirSync(join(box.cwd, '.git'));
  writeFileSync(join(box.cwd, '.git/HEAD'), 'ref: refs/heads/main\n');
  box.write('../AGENTS.md', 'OUTSIDE');
  box.write('AGENTS.md', '\ufeffROOT\r\nrules');
  box.write('a/AGENTS.md', Buffer.from('\ufeffMIDDLE', 'utf16le'));
  box.write('a/b/c/AGENTS.md', 'BELOW');
  symlinkSync(box.write('../secret.txt', 'SECRET'), join(box.cwd, 'a/b/AGENTS.md'));
  const { client, sessionId } = await box.open({ params: { cwd: join(box.cwd, 'a/b') } });
  assert.match(
    (await client.prompt(sessionId, 'hello')).text,
    /Instructions were left out.*a\/b\/AGENTS\.md is a link/,
  );
  assert.match(last(box).system, /\n\nROOT\nrules[^]*\n\nMIDDLE/);
  assert.doesNotMatch(last(box).system, /OUTSIDE|BELOW|SECRET/);
});

test("a client's system prompt is appended or overrides, and is kept for later processes", async (t) => {
  const box = await sandbox(t);
  const systemPrompt = (mode) => ({ systemPrompt: { mode, content: [{ type: 'text', text: 'Speak French.' }] } });
  const { sessionId } = await box.open({ params: systemPrompt('append') });
  await (await box.reopen(sessionId)).client.prompt(sessionId, 'hello');
  assert.match(last(box).system, /^You are stet[^]*Speak French\.\n$/);
  await (await box.reopen(sessionId, { params: systemPrompt('override') })).client.prompt(sessionId, 'again');
  assert.equal(last(box).system, 'Speak French.');
});

test('a skill is listed to the model, offered as a command, and stored as it was sent', async (t) => {
  const box = await sandbox(t);
  const file = box.write(
    '.agents/skills/x/SKILL.md',
    '\ufeff---\r\nName: "Ship It"\r\ndescription: >\r\n  Makes a\r\n  release\r\n---\r\nTag it first.\r\n',
  );
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, '/ship-it version 2');
  const offered = ofKind(client.updates, 'available_commands_update')[0].availableCommands;
  assert.equal(offered.find((command) => command.name === 'ship-it').description, 'Makes a release');
  assert.ok(last(box).system.includes(`- ship-it (${file}): Makes a release`));
  assert.match(last(box).raw, /\/ship-it version 2.*Tag it first\./);
  box.write(file, 'changed');
  const again = await box.reopen(sessionId);
  assert.equal(textOf(again.updates, 'user_message_chunk'), '/ship-it version 2');
  await again.client.prompt(sessionId, 'next');
  assert.match(last(box).raw, /Tag it first\./);
});

test('instructions and skills are found in any letter case, with any line ends and in any script', async (t) => {
  const box = await sandbox(t);
  box.write('Agents.MD', '\r\rONE\rTWO\r\r');
  box.write(join(box.home, '.config/stet/AGENTS.md'), '\ufeff \n');
  const file = box.write(
    '.claude/skills/a/skill.md',
    '---\rname: lint # for now\rdescription : "Says \\"no\\" # twice"\r---\rLINT',
  );
  box.write('.claude/skills/b/SKILL.md', "---\nname: 发布\ndescription: 'It''s out'\n---\nRELEASE");
  box.write('.claude/skills/Révision/SKILL.md', 'REVIEW it');
  for (const name of ['发布', '测试']) box.write(`.agents/skills/${name}/SKILL.md`, name);
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, '/b');
  const offered = ofKind(client.updates, 'available_commands_update')[0].availableCommands.slice(-5);
  assert.deepEqual(
    offered.map(({ name, description }) => [name.replace(/-[0-9a-f]{6}$/, '-X'), description]),
    [
      ['skill-X', '发布'],
      ['skill-X', '测试'],
      ['revision', 'REVIEW it'],
      ['lint', 'Says "no" # twice'],
      ['b', "It's out"],
    ],
  );
  assert.match(last(box).prompt, /RELEASE$/);
  assert.deepEqual(last(box).system.match(/# Instructions[^#]*/g), [
    `# Instructions from ${box.cwd}/Agents.MD\n\nONE\nTWO\n\n`,
  ]);
  assert.ok(last(box).system.includes(file));
});

test('a skill that cannot be used, and a file that is not UTF-8, are named', async (t) => {
  const box = await sandbox(t);
  box.write('.agents/skills/README.md', 'no skill');
  box.write('../elsewhere/SKILL.md', 'OUTSIDE');
  symlinkSync(join(box.root, 'elsewhere'), join(box.cwd, '.agents/skills/linked'));
  box.write('AGENTS.md', Buffer.from('Use caf\xe9 tabs', 'latin1'));
  const { client, sessionId } = await box.open();
  const { text } = await client.prompt(sessionId, 'hello');
  assert.match(text, /AGENTS\.md is not UTF-8[^]*A skill was left out.*linked\/SKILL\.md is a link/);
  assert.doesNotMatch(text, /README/);
  assert.match(last(box).system, /Use caf. tabs/);
});

test('the informative commands answer without a model call, and a path is not a command', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  const answers = {
    '/help': /`\/undo \[N\]/,
    '/MODEL': /openai-compatible\/mock/,
    '/tools': /`shell`/,
    '/context': /of 1000000 tokens/,
    '/version': /^stet \d/,
  };
  for (const [command, answer] of Object.entries(answers))
    assert.match((await client.prompt(sessionId, command)).text, answer);
  assert.equal(box.model.requests.length, 0);
  const mention = [
    { type: 'text', text: 'copy ' },
    { type: 'resource_link', name: 'a', uri: 'file:///a' },
    { type: 'text', text: ' /tmp' },
  ];
  for (const prompt of ['/tmp is full', '/usr/bin', mention])
    assert.equal((await client.prompt(sessionId, prompt)).text, 'ok');
});

test('a mentioned file reaches the model with a path that its tools can take', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  const link = (uri) => ({ type: 'resource_link', name: 'x', uri });
  await client.prompt(sessionId, [link('file:///my%20caf%C3%A9/100%.c#L5:15'), link('file:///raw space.c')]);
  assert.match(last(box).prompt, /#L5:15 is \/my café\/100%\.c\]\s*\[file:\/\/\/raw space\.c\]/);
});

test('news goes in as a hidden message, and each request repeats the last', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'one');
  await client.request('session/set_mode', { sessionId, modeId: 'plan' });
  await client.prompt(sessionId, 'two');
  box.write('AGENTS.md', 'too late for this session');
  const again = await box.reopen(sessionId, { params: { cwd: box.home } });
  await again.client.prompt(sessionId, 'three');
  assert.equal(textOf(again.updates, 'user_message_chunk'), 'onetwo');
  assert.equal(last(box).raw.match(/mode is \\"plan/g).length, 1);
  assert.ok(last(box).raw.includes(`working directory is ${box.home}`));
  const bodies = box.model.requests.map((request) => request.raw);
  bodies.slice(1).forEach((body, i) => assert.ok(body.startsWith(bodies[i].slice(0, -2))));
});

test('a tool that is no longer allowed is dropped from the pin, and the system prompt stays', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, 'one');
  box.write(join(box.home, '.config/stet/config.json'), '{"permissions": {"deny": ["fetch"]}}');
  box.write('AGENTS.md', 'too late for this session');
  await (await box.reopen(sessionId)).client.prompt(sessionId, 'two');
  const [before, after] = box.model.requests;
  assert.deepEqual([after.tools, after.system], [before.tools.filter((name) => name !== 'fetch'), before.system]);
});

test('a process takes up the pin that another has made since its last turn', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  await client.prompt(sessionId, '/context');
  await (await box.reopen(sessionId)).client.prompt(sessionId, 'one');
  box.write('AGENTS.md', 'too late for this session');
  await client.prompt(sessionId, 'two');
  assert.equal(box.model.requests[1].system, box.model.requests[0].system);
});

test('a prompt sent mid-turn waits its turn, and /steer joins the running one at its next step', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  const held = gate();
  box.say(held.reply, 'steered', 'second done');
  const turns = ['first', 'second', '/steer use tabs'].map((text) => client.prompt(sessionId, text));
  await client.request('session/list', {});
  await client.until(() => held.open);
  held.open(call('glob', { pattern: '*' }));
  assert.deepEqual(
    (await Promise.all(turns)).map((turn) => turn.stopReason),
    ['end_turn', 'end_turn', 'end_turn'],
  );
  const stored = (await client.messages(sessionId)).map((m) => (m.role === 'tool' ? 'result' : textIn(m)));
  assert.deepEqual(stored, ['first', '', 'result', 'use tabs', 'steered', 'second', 'second done']);
});

test('a turn stops at its cap on requests, with every call answered', async (t) => {
  const box = await sandbox(t, { env: { STET_MAX_TURN_REQUESTS: '3' } });
  box.model.reply = () => call('glob', { pattern: '*' });
  const { client, sessionId } = await box.open();
  assert.equal((await client.prompt(sessionId, 'loop')).stopReason, 'max_turn_requests');
  assert.equal(box.model.requests.length, 3);
  assert.equal((await client.messages(sessionId)).at(-1).role, 'tool');
});

test('blank replies, reasoning alone and silent tools leave the session usable', async (t) => {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  const { client, sessionId } = await box.open();
  box.say(' \n', { reasoning: 'hm' }, call('shell', { command: 'true' }), '');
  for (const prompt of ['a', ' ', 'c']) await client.prompt(sessionId, prompt);
  assert.equal((await client.prompt(sessionId, 'd')).text, 'ok');
  assert.ok(
    last(box)
      .messages.find((m) => m.role === 'tool')
      .text.trim(),
  );
});

for (const error of ['image dimensions exceed the limit', 'bad request']) {
  test(`an image refused with "${error}" stays stored, and only it is left out from then on`, async (t) => {
    const box = await sandbox(t);
    const [good, bad] = [image('good'), image('bad')];
    box.model.reply = (request) => (request.raw.includes(bad.data) ? { status: 400, error } : 'ok');
    const { client, sessionId } = await box.open();
    await client.prompt(sessionId, [good]);
    assert.match((await client.prompt(sessionId, [bad])).text, /refused an image.*left out/);
    const again = await box.reopen(sessionId);
    assert.deepEqual(
      ofKind(again.updates, 'user_message_chunk').map((u) => u.content),
      [good, bad],
    );
    const before = box.model.requests.length;
    assert.equal((await again.client.prompt(sessionId, 'plain')).text, 'ok');
    assert.deepEqual([box.model.requests.length - before, last(box).raw.includes(good.data)], [1, true]);
  });
}

test('a refusal that has nothing to do with an image does not cost the image', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  box.say({ status: 400, error: 'no such model' }, { status: 400, error: 'no such model' });
  await assert.rejects(client.prompt(sessionId, [image('good')]), /no such model/);
  await client.prompt(sessionId, 'again');
  assert.ok(last(box).raw.includes(image('good').data));
});

test('a turn that the model refused stays in the history, but is not sent again, nor summarised', async (t) => {
  const box = await sandbox(t);
  const { client, sessionId } = await box.open();
  box.say('re one', call('glob', { pattern: 'NASTY' }), { text: 'no', finish: 'refusal' });
  await client.prompt(sessionId, 'one');
  assert.equal((await client.prompt(sessionId, 'NASTY')).stopReason, 'refusal');
  const again = await box.reopen(sessionId);
  assert.equal(textOf(again.updates, 'user_message_chunk'), 'oneNASTY');
  await again.client.prompt(sessionId, 'three');
  assert.deepEqual(
    last(box)
      .messages.filter((m) => m.role !== 'system')
      .map((m) => m.text.replace(/^\[From stet: .*declined.*/, '(told)')),
    ['one', 're one', '(told)', 'Noted.', 'three'],
  );
  await again.client.prompt(sessionId, '/compact');
  assert.match(last(box).prompt, /re one/);
  assert.doesNotMatch(last(box).prompt, /NASTY/);
});

for (const ending of ['the session is closed', 'stet is told to exit']) {
  test(`text that was shown while the store was busy is still written when ${ending}`, async (t) => {
    const box = await sandbox(t, { env: { STET_LOG: 'warn' } });
    const { client, sessionId } = await box.open();
    let release;
    box.say(async () => (release = await holders['another stet'](t, box)) && { text: 'shown', hang: true });
    client.prompt(sessionId, 'go').catch(() => {});
    await client.until(() => textOf(client.updates));
    const ended = ending.includes('closed')
      ? client.request('session/close', { sessionId })
      : client.child.kill('SIGTERM') && client.exited;
    await client.until(() => client.stderr.includes('Waiting for the store'));
    await Promise.all([release(), ended]);
    assert.equal(textOf((await box.reopen(sessionId)).updates), 'shown');
  });
}
