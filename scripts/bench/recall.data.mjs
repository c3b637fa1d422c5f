// The corpora of recall.mjs. One is { sessions: [[{ stored, text }]], questions: [{ kind, query, evidence }] }.
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { seeded } from '../../tests/support/random.mjs';

/** A corpus for each conversation. A turn is a message, with its speaker and the caption of its picture. */
export function readLocomo(path) {
  const files = statSync(path).isDirectory()
    ? readdirSync(path, { recursive: true })
        .filter((name) => /(^|\/)[^./][^/]*\.json$/.test(name))
        .map((name) => join(path, name))
    : [path];
  const samples = files.flatMap((file) => JSON.parse(readFileSync(file, 'utf8'))).filter((sample) => sample.qa);
  if (!samples.length) throw new Error(`${path} holds no LoCoMo conversations.`);
  return samples.map(({ qa, conversation, ...flat }) => {
    const parts = conversation ?? flat;
    const places = new Map();
    const sessions = Object.keys(parts)
      .filter((key) => /^session_\d+$/.test(key))
      .map((key, session) =>
        parts[key].map((turn, message) => {
          places.set(turn.dia_id, { session, message });
          const text = [`${turn.speaker}:`, turn.text, turn.blip_caption].filter(Boolean).join(' ');
          return { text, stored: { role: turn.speaker === parts.speaker_a ? 'user' : 'assistant', content: text } };
        }),
      );
    // Category 5 has no answer in the conversation.
    const questions = qa
      .filter(({ category }) => category !== 5)
      .map(({ question, evidence = [] }) => ({
        kind: 'LoCoMo, as typed',
        query: question,
        evidence: (evidence.join(' ').match(/D\d+:\d+/g) ?? [])
          .filter((id) => places.has(id))
          .map((id) => [places.get(id)]),
      }));
    return { sessions, questions: questions.filter(({ evidence }) => evidence.length) };
  });
}

const contentOf = (message) => message.content.map((block) => block.text ?? '').join('\n');
const callsOf = (message) => (message.toolCalls ?? []).map((call) => (call.arguments ?? '').replace(/\\[nt]/g, ' '));
const commandOf = (message) => message.toolCalls?.find((call) => call.display?.kind === 'execute')?.display.title;
const wordsOf = (text) => text.match(/\b[A-Za-z]{4,20}\b/g) ?? [];
const inOtherForm = (word) => (/(s|ed|ing)$/.test(word) ? word.replace(/(s|ed|ing)$/, '') : `${word}s`);

/** What someone may remember: four words from one stretch of a text, one of them in another form, and for half
 * of the questions a fifth that is wrong. Every message that has that stretch is a right answer. */
function halfRemember(kind, sources, random) {
  const pick = (list) => list[random(list.length)];
  const usable = sources
    .map(({ text, place }) => ({ words: wordsOf(text ?? ''), place }))
    .filter(({ words }) => words.length >= 6);
  const joined = usable.map(({ words }) => words.join(' '));
  return Array.from({ length: usable.length ? 300 : 0 }, (_, number) => {
    const { words } = pick(usable);
    const start = random(Math.max(1, words.length - 15));
    const stretch = words.slice(start, start + 15);
    const left = [...new Set(stretch)];
    const chosen = Array.from({ length: 4 }, () => left.splice(random(left.length), 1)).flat();
    const query = [inOtherForm(chosen[0]), ...chosen.slice(1), ...(number % 2 ? [pick(pick(usable).words)] : [])];
    const wanted = stretch.join(' ');
    const places = usable.filter((_, i) => joined[i].includes(wanted)).map(({ place }) => place);
    return { kind, query: query.join(' '), evidence: [places] };
  });
}

/** Real sessions. A title that their own agent wrote is a question, and is not stored with the session. */
export function readSessions(stet, db, paths) {
  const run = (...args) => execFileSync(stet, [...args, '--db', db], { encoding: 'utf8', maxBuffer: 5e8 });
  const objects = (...args) =>
    run(...args, '--json')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  run('import', ...paths);
  const listed = objects('sessions', 'list').reverse();
  const sessions = listed.map(({ sessionId }) =>
    objects('sessions', 'show', sessionId).map(
      ({ role, content, toolCalls, toolCallId, audience, display, createdAt }) => {
        const stored = { role, content, toolCalls, toolCallId, audience, display, createdAt };
        const isShown = !['system', 'summary'].includes(role) && (audience?.includes('user') ?? true);
        return { stored, text: isShown ? [contentOf(stored), ...callsOf(stored)].join('\n') : '' };
      },
    ),
  );
  const titles = listed.flatMap(({ title }, session) => {
    const start = wordsOf(title ?? '')
      .slice(0, 4)
      .join(' ');
    const isQuoted = sessions[session].some(
      ({ stored, text }) => stored.role === 'user' && wordsOf(text).join(' ').includes(start),
    );
    const evidence = [listed.flatMap((other, i) => (other.title === title ? [{ session: i }] : []))];
    return isQuoted ? [] : [{ kind: "a session, by its agent's title", query: title, evidence }];
  });
  const sources = (role, textOf) =>
    sessions.flatMap((messages, session) =>
      messages.flatMap(({ stored, text }, message) =>
        text && stored.role === role ? [{ text: textOf(stored), place: { session, message } }] : [],
      ),
    );
  const random = seeded('recall');
  const questions = [
    ...titles,
    ...halfRemember('a prompt', sources('user', contentOf), random),
    ...halfRemember('a reply', sources('assistant', contentOf), random),
    ...halfRemember('a command', sources('assistant', commandOf), random),
    ...halfRemember("a tool's output", sources('tool', contentOf), random),
  ];
  return { sessions, questions };
}
