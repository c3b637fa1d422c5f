// A small ACP agent for `stet wrap` to stand in front of. It answers "re: " and the prompt's last text.
//   node agent.mjs FOLDER OPTIONS
// FOLDER keeps its sessions, and heard.jsonl with every message that it was sent. OPTIONS is JSON, with any of:
//   name, version   what it calls itself, and the protocol that it answers with
//   resume, close   offer that method; with 'slow', a close takes until FOLDER/go exists
//   load            offer session/load: 'before' or 'after' says when it replays, and 'blank' that it does not
//   commands        the names of its slash commands
//   early           updates to send before it answers session/new
//   login           refuse sessions until `authenticate`
//   echo            repeat each prompt as user_message_chunk
//   steering        take `_session/steering`
// A prompt's `_meta.steps` replaces the reply, and so does the next line of FOLDER/planned.jsonl. Each step has one of:
//   update, notify, request   sent with the session's id; the answers to requests come back in `_meta.answers`
//   raw                       a line for stdout, in which SESSION stands for the id
//   stream                    that many numbered chunks
//   wait                      'cancel', or 'file' until FOLDER/go exists
//   spawn                     start a command in a group of its own, and end it a moment after input ends
//   forget                    lose the session, as an agent does whose engine has died
//   exit, error, result       end the process, or answer the prompt; steps after an answer still run
// The method `_fake/play` takes such `steps` too. With `_meta.isSlow`, session/new waits for FOLDER/go.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const [folder, optionsText = '{}'] = process.argv.slice(2);
const options = JSON.parse(optionsText);
const sessions = new Map();
const waiting = new Map();
const commands = [];
let lastId = 0;
let isSignedIn = !options.login;

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const update = (sessionId, update) => send({ method: 'session/update', params: { sessionId, update } });
const chunk = (text, sessionUpdate = 'agent_message_chunk') => ({ sessionUpdate, content: { type: 'text', text } });
const refusal = (code, message) => Object.assign(new Error(message), { code });
const fileOf = (sessionId) => join(folder, `${sessionId}.log`);

async function untilGo() {
  while (!existsSync(join(folder, 'go'))) await sleep(5);
}

function takePlannedSteps() {
  const file = join(folder, 'planned.jsonl');
  const [first, ...rest] = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  if (!first) return undefined;
  writeFileSync(file, rest.join('\n'));
  return JSON.parse(first);
}

const request = (method, params) =>
  new Promise((resolve) => {
    waiting.set(`ask-${++lastId}`, resolve);
    send({ id: `ask-${lastId}`, method, params });
  });

function describe(sessionId) {
  const { mode, model } = sessions.get(sessionId);
  const named = (key) => (id) => ({ [key]: id, name: id });
  return {
    modes: { currentModeId: mode, availableModes: ['ask', 'plan'].map(named('id')) },
    configOptions: [
      {
        id: 'model',
        name: 'Model',
        type: 'select',
        currentValue: model,
        options: ['small', 'large'].map(named('value')),
      },
    ],
  };
}

function open(sessionId) {
  if (!isSignedIn) throw refusal(-32000, 'Sign in first.');
  if (!existsSync(fileOf(sessionId))) throw refusal(-32002, 'No such session.');
  sessions.set(sessionId, { mode: 'ask', model: 'small' });
  const availableCommands = (options.commands ?? []).map((name) => ({ name, description: 'Its own' }));
  if (options.commands) update(sessionId, { sessionUpdate: 'available_commands_update', availableCommands });
  return describe(sessionId);
}

async function play(id, sessionId, steps) {
  const answers = [];
  const session = sessions.get(sessionId) ?? {};
  session.isBusy = true;
  for (const step of steps) {
    if (step.update) update(sessionId, step.update);
    if (step.notify) send({ method: step.notify, params: { sessionId, ...step.params } });
    if (step.request) answers.push(await request(step.request, { sessionId, ...step.params }));
    if (step.raw) process.stdout.write(`${step.raw.replaceAll('SESSION', sessionId)}\n`);
    for (let i = 0; i < (step.stream ?? 0); i++)
      if (!update(sessionId, chunk(`${i} `))) await once(process.stdout, 'drain');
    if (step.stream) writeFileSync(join(folder, 'streamed'), '');
    if (step.wait === 'cancel') await new Promise((resolve) => (sessions.get(sessionId).cancel = resolve));
    if (step.wait === 'file') await untilGo();
    if (step.spawn) commands.push(spawn('sh', ['-c', `exec ${step.spawn}`], { detached: true, stdio: 'ignore' }));
    if (step.forget) sessions.delete(sessionId);
    if (step.exit) await new Promise(() => process.stdout.write('', () => process.exit(step.exit)));
    if (step.error || step.result) send({ id, error: step.error, result: step.result });
  }
  session.isBusy = false;
  const stopReason = steps.some((step) => step.wait === 'cancel') ? 'cancelled' : 'end_turn';
  if (!steps.some((step) => step.error || step.result)) send({ id, result: { stopReason, _meta: { answers } } });
}

const methods = {
  initialize: () => ({
    protocolVersion: options.version ?? 1,
    agentInfo: { name: options.name ?? 'fake', version: '1' },
    _meta: options.steering && { steering: { supported: true } },
    authMethods: [{ id: 'key', name: 'Key' }],
    agentCapabilities: {
      loadSession: Boolean(options.load),
      promptCapabilities: { audio: true },
      sessionCapabilities: { resume: options.resume && {}, close: options.close && {} },
      _meta: { fake: true },
    },
  }),
  authenticate() {
    isSignedIn = true;
    return {};
  },
  'session/new'({ _meta }, id) {
    if (_meta?.isSlow) return void untilGo().then(() => send({ id, result: methods['session/new']({}) }));
    const sessionId = `inner-${randomUUID()}`;
    writeFileSync(fileOf(sessionId), '');
    const described = open(sessionId);
    for (const early of options.early ?? []) update(sessionId, early);
    return { sessionId, ...described };
  },
  'session/resume': ({ sessionId }) => open(sessionId),
  'session/load'({ sessionId }, id) {
    const described = open(sessionId);
    const replay = () => update(sessionId, chunk(`replayed: ${readFileSync(fileOf(sessionId), 'utf8')}`));
    if (options.load === 'before') replay();
    if (options.load !== 'after') return described;
    // In one write, since stet takes a pause for the end of the replay.
    process.stdout.cork();
    send({ id, result: described });
    replay();
    process.stdout.uncork();
  },
  'session/close'({ sessionId }, id) {
    if (options.close !== 'slow') return {};
    untilGo().then(() => send({ id, result: sessions.delete(sessionId) && {} }));
  },
  'providers/set': () => ({}),
  'session/set_mode'({ sessionId, modeId }) {
    sessions.get(sessionId).mode = modeId;
    return {};
  },
  'session/set_config_option'({ sessionId, value }) {
    sessions.get(sessionId).model = value;
    return { configOptions: describe(sessionId).configOptions };
  },
  'session/cancel': ({ sessionId }) => void sessions.get(sessionId)?.cancel?.(),
  'session/prompt'({ sessionId, prompt, _meta }, id) {
    if (!sessions.has(sessionId)) throw refusal(-32002, 'No such session.');
    const reply = `re: ${prompt.at(-1).text}`;
    if (options.echo) for (const content of prompt) update(sessionId, { sessionUpdate: 'user_message_chunk', content });
    appendFileSync(fileOf(sessionId), reply);
    play(id, sessionId, _meta?.steps ?? takePlannedSteps() ?? [{ update: chunk(reply) }]);
  },
  '_session/steering'({ sessionId, prompt, _meta }) {
    if (!options.steering) throw refusal(-32601, 'Method not found.');
    if (sessions.get(sessionId).isBusy) return { outcome: 'injected' };
    if (_meta?.steering?.idleBehavior === 'promptRequired')
      return { outcome: 'promptRequired', reason: 'noRunningTurn' };
    setImmediate(() => update(sessionId, chunk(`re: ${prompt.at(-1).text}`)));
    return { outcome: 'startedNewTurn' };
  },
  '_fake/echo': (params) => ({ params, sessionId: params.sessionId, pid: process.pid, key: process.env.STET_API_KEY }),
  '_fake/play': ({ sessionId, steps }, id) => void play(id, sessionId, steps),
  '_fake/hang': (params, id) =>
    void waiting.set(id, () => send({ id, error: { code: -32800, message: 'Cancelled.' } })),
  '$/cancel_request': ({ requestId }) => void waiting.get(requestId)?.(),
};

console.error('the agent has started');
createInterface({ input: process.stdin })
  .on('close', async () => {
    if (commands.length) await sleep(100);
    for (const command of commands) command.kill();
    process.exit(0);
  })
  .on('line', (line) => {
    appendFileSync(join(folder, 'heard.jsonl'), `${line}\n`);
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) return waiting.get(id)(error ? { error } : result);
    try {
      if (!methods[method]) throw refusal(-32601, 'Method not found.');
      const answer = methods[method](params, id);
      if (answer && id !== undefined) send({ id, result: answer });
    } catch ({ code, message }) {
      if (id !== undefined) send({ id, error: { code, message, data: { from: 'fake' } } });
    }
  });
