// The life of one process: it opens a session, then prompts and saves until it is killed at a random moment.
import assert from 'node:assert/strict';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../client.mjs';
import { stetBin } from '../harness.mjs';
import { childrenOf } from '../processes.mjs';
import { words, wordsIn } from './ledger.mjs';

const BEHIND = 'text is shown before it is written';
const CAUGHT_UP = 'No text is waiting';
const CAPABILITIES = { _meta: { terminal_output: true } };
/** What a process may be told because of the other seven. */
const REFUSALS = ['session_busy', 'conflict'];
let jobs = 0;

/** Whether its log, at the level info, says that it has shown text which is not written yet. */
export const isBehind = ({ stderr }) => stderr.lastIndexOf(BEHIND) > stderr.lastIndexOf(CAUGHT_UP);

/** The command notes in a file that it ran, and may leave processes that only stet's death can end. */
function scriptOf(job, random) {
  const print = (from) => `for i in ${from} ${from + 1}; do printf 'out-%s-%s ' ${job} $i; done`;
  const background = random(3) ? '' : 'sleep 300 & ';
  const pause = ['', 'sleep 0.005; ', 'sleep 0.02 | cat; '][random(3)];
  const command = `echo ${job} >>ran; ${background}${print(0)}; ${pause}${print(2)}`;
  const toolCalls = [{ id: `call${job}`, name: 'shell', arguments: { command } }];
  const chunkDelayMs = random(3);
  return {
    replies: [
      {
        when: 'ask-',
        thought: words('think', job, random(4)),
        text: words('say', job, 1 + random(5)),
        chunkDelayMs,
        toolCalls,
      },
      { text: words('end', job, 1 + random(4)), chunkDelayMs },
    ],
  };
}

export class Victim {
  /** What the process was doing, as far as its editor could tell: start, stream, tool or save. */
  phase = 'start';
  /** Its children when it was killed. */
  children = [];
  #shown = [];
  #streamed = new Set();
  #isDoomed = false;

  /** `slot` names the files of one of the processes that run side by side. */
  constructor(box, slot, ledger, random) {
    Object.assign(this, { ledger, random, script: join(box.root, `script-${slot}.json`) });
    const env = {
      STET_PROVIDER: 'script',
      STET_SCRIPT: this.script,
      STET_MODEL: undefined,
      STET_MODE: 'auto',
      STET_LOG: 'info',
    };
    this.client = new Client({ command: stetBin, cwd: box.cwd, env: box.environment(env) });
    this.client.onLine = (line) => this.#see(line);
  }

  /** Resolves once the process is dead and the ledger holds all that it showed. */
  async live() {
    const { client, ledger, random } = this;
    const target = ['start', 'stream', 'stream', 'stream', 'tool', 'tool', 'tool', 'save', 'save', 'save'][random(10)];
    this.fuse = { target, steps: random(target === 'stream' ? 10 : 3) };
    try {
      await this.#work();
    } catch (error) {
      if (!this.#isDoomed || !/SIGKILL/.test(error.message)) throw Object.assign(error, { stderr: client.stderr });
    } finally {
      await client.crash();
    }
    assert.doesNotMatch(client.stderr, /Sanitizer|runtime error:/);
    this.wasBehind = isBehind(client);
    this.fellBehind = client.stderr.includes(BEHIND);
    const lastJob = [...this.#streamed].at(-1)?.split('-')[1];
    for (const word of this.#shown) {
      const isExcused = this.wasBehind && word.split('-')[1] === lastJob && this.#streamed.has(word);
      (isExcused ? ledger.excused : ledger.promised).add(word);
    }
  }

  async #work() {
    const { client, ledger, random } = this;
    this.#step('start');
    await client.initialize(CAPABILITIES);
    this.#step('start');
    if (!ledger.sessionId) ledger.sessionId = (await client.newSession()).sessionId;
    else await this.#request(random(4) ? 'session/resume' : 'session/load', { cwd: client.cwd, mcpServers: [] });
    this.#step('start');
    for (;;) {
      try {
        await (random(2) ? this.#prompt() : random(4) ? this.#append() : this.#replace());
      } catch (error) {
        if (!REFUSALS.includes(error.data?.reason)) throw error;
        await sleep(10);
      }
    }
  }

  /** Burns the fuse. At its end comes the kill, at once or a few milliseconds on. */
  #step(phase) {
    this.phase = phase;
    if (phase !== this.fuse.target || this.fuse.steps-- !== 0) return;
    const kill = () => {
      this.children = childrenOf(this.client.child.pid);
      this.#isDoomed = this.client.child.kill('SIGKILL');
      this.killedIn = this.phase;
    };
    const delay = this.random(6);
    if (delay) setTimeout(kill, delay);
    else queueMicrotask(kill);
  }

  #see(line) {
    const { update } = JSON.parse(line).params ?? {};
    if (!update) return;
    const seen = wordsIn(line);
    this.#shown.push(...seen);
    if (update.toolCallId) this.ledger.calls.add(update.toolCallId);
    if (this.job === undefined) return;
    if (update.sessionUpdate.endsWith('_chunk') || update._meta?.terminal_output) {
      for (const word of seen.filter((each) => each.split('-')[1] === `${this.job}`)) {
        assert(!this.#streamed.has(word), `${word}is shown twice`);
        this.#streamed.add(word);
      }
    }
    this.#step(update.toolCallId && !['completed', 'failed'].includes(update.status) ? 'tool' : 'stream');
  }

  #request(method, params) {
    return this.client.request(method, { sessionId: this.ledger.sessionId, ...params });
  }

  async #prompt() {
    const { client, ledger, random } = this;
    const job = (this.job = ++jobs);
    const asked = words('ask', job, 1);
    const script = scriptOf(job, random);
    writeFileSync(`${this.script}.new`, JSON.stringify(script));
    renameSync(`${this.script}.new`, this.script);
    this.phase = 'save';
    const cancel = random(8)
      ? undefined
      : setTimeout(() => client.notify('session/cancel', { sessionId: ledger.sessionId }), random(20));
    const { stopReason } = await client.prompt(ledger.sessionId, asked[0]).finally(() => {
      clearTimeout(cancel);
      this.job = undefined;
    });
    if (stopReason !== 'cancelled') ledger.promise([...asked, ...script.replies[1].text, ...words('out', job, 4)]);
  }

  #notes() {
    const notes = words('note', ++jobs, 1 + this.random(12));
    this.ledger.saves.push(notes);
    return notes.map((word) => ({ role: 'user', content: word, externalId: word }));
  }

  async #save(method, params, notes) {
    const answer = this.#request(method, params);
    this.#step('save');
    await answer;
    this.ledger.promise(notes.map(({ content }) => content));
  }

  async #append() {
    const messages = this.ledger.unanswered.shift() ?? this.#notes();
    await this.#save('_stet/session/append', { messages }, messages).catch((error) => {
      this.ledger.unanswered.push(messages);
      throw error;
    });
  }

  async #replace() {
    const { messages, revision } = await this.#request('_stet/session/messages', { limit: 1e6 });
    const notes = this.#notes();
    await this.#save('_stet/session/save', { messages: [...messages, ...notes], expectedRevision: revision }, notes);
  }
}
