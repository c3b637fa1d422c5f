// What editors were shown and told of one session, and its comparison with the store.
// Every piece of text is a word that occurs once in a whole run: KIND-JOB-INDEX, where a job is one prompt or save.
import assert from 'node:assert/strict';

export const words = (kind, job, count) => Array.from({ length: count }, (_, index) => `${kind}-${job}-${index} `);
export const wordsIn = (text) => text.match(/\b(ask|think|say|out|end|note)-\d+-\d+ /g) ?? [];
const PLACES = { ask: 'user', note: 'user', think: 'reasoning', say: 'assistant', end: 'assistant', out: 'tool' };

function placedWords(messages) {
  const place = (where, text) => wordsIn(text).map((word) => ({ word, where }));
  return messages.flatMap(({ role, reasoning = '', content }) => [
    ...place('reasoning', reasoning),
    ...place(role, JSON.stringify(content)),
  ]);
}

export class Ledger {
  /** Words that were shown or acknowledged. */
  promised = new Set();
  /** Words that were shown while another process held the store, by a process that was killed before it was free. */
  excused = new Set();
  /** ACP ids of the calls that were shown. */
  calls = new Set();
  /** The words of every save that was sent, which must be stored all together or not at all. */
  saves = [];
  /** Appends that got no answer, for the next process to send again. */
  unanswered = [];

  constructor(sessionId) {
    this.sessionId = sessionId;
  }

  promise(list) {
    for (const word of list) this.promised.add(word);
  }

  /** Throws unless `messages` keeps every promise. Returns how many excused words are missing. */
  verify(messages) {
    const stored = new Set();
    for (const { word, where } of placedWords(messages)) {
      const [kind, job, index] = word.trim().split('-');
      assert(!stored.has(word), `${word}is stored twice`);
      assert(
        index === '0' || stored.has(`${kind}-${job}-${index - 1} `),
        `${word}is stored without the word before it`,
      );
      assert(kind === 'note' || kind === 'ask' || stored.has(`ask-${job}-0 `), `${word}is stored without its prompt`);
      assert.equal(where, PLACES[kind], `${word}is stored in the wrong place`);
      stored.add(word);
    }
    assert.deepEqual(
      [...this.promised].filter((word) => !stored.has(word)),
      [],
      `words are lost from ${this.sessionId}`,
    );
    for (const save of this.saves)
      assert.equal(new Set(save.map((word) => stored.has(word))).size, 1, `the save of ${save[0]}is torn`);

    const calls = new Set(messages.flatMap(({ id, toolCalls = [] }) => toolCalls.map((_, index) => `${id}-${index}`)));
    assert.deepEqual(
      [...this.calls].filter((id) => !calls.has(id)),
      [],
      `calls are lost from ${this.sessionId}`,
    );
    const answered = messages.filter(({ role }) => role === 'tool').map(({ toolCallId }) => toolCallId);
    assert.equal(new Set(answered).size, answered.length, 'a call has two results');
    return [...this.excused].filter((word) => !stored.has(word)).length;
  }
}
