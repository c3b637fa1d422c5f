// The manual page and the completions keep up with --help.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { repository, stetBin } from '../support/harness.mjs';

const pathOf = (name) => join(repository, name);
const read = (name) => readFileSync(pathOf(name), 'utf8');
const unique = (text, pattern) => [...new Set(text.match(pattern))];

// [{words, options}] for a command and those below it. A word that starts a line of help is a command if it
// has help of its own.
function commandsUnder(words) {
  const { stdout } = spawnSync(stetBin, [...words, '--help'], { encoding: 'utf8' });
  if (!stdout.includes(['Usage: stet', ...words].join(' '))) return [];
  const [help] = stdout.split(/^Examples?:/m);
  const below = unique(help, /(?<=^ +(?:stet )?)(?!stet )[a-z]+(?= |$)/gm).flatMap((word) =>
    commandsUnder([...words, word]),
  );
  return [{ words, options: unique(help, /--[a-z][a-z-]*/g) }, ...below];
}

const commands = commandsUnder([]);

function bashOffers(...words) {
  const script = '. "$0"; COMP_WORDS=(stet "$@"); COMP_CWORD=$#; _stet; echo "${COMPREPLY[@]}"';
  const offered = execFileSync('bash', ['-c', script, pathOf('scripts/completions/stet.bash'), ...words]);
  return String(offered).match(/\S+/g) ?? [];
}

test('--help leads to commands at both levels', () => {
  const names = commands.map(({ words }) => words.join(' '));
  for (const name of ['', 'run', 'sessions list']) assert.ok(names.includes(name), `"${name}" in ${names}`);
});

const FILES = {
  'docs/stet.1': {
    text: read('docs/stet.1')
      .replaceAll('\\-', '-')
      .replaceAll(/\\f[BIR]|^\.B /gm, ''),
    command: (words) => `^\\.TP\\n${words.join(' ')}\\b`,
    option: (option) => option,
  },
  'scripts/completions/stet.zsh': { command: (words) => `'${words.at(-1)}:`, option: (option) => option },
  'scripts/completions/stet.fish': {
    command: (words) => `-a ${words.at(-1)} `,
    option: (option) => `-l ${option.slice(2)}`,
  },
};

for (const [name, { text = read(name), command, option }] of Object.entries(FILES)) {
  test(`${name} has every command and long option`, () => {
    const patterns = commands.flatMap(({ words, options }) => [
      ...(words.length ? [command(words)] : []),
      ...options.map((each) => `${option(each)}(?![a-z-])`),
    ]);
    assert.deepEqual(
      [...new Set(patterns)].filter((pattern) => !new RegExp(pattern, 'm').test(text)),
      [],
    );
  });
}

test('bash offers every command, and every long option where it applies', () => {
  const anywhere = commands.flatMap(({ words }) => bashOffers(...words, '--'));
  for (const { words, options } of commands) {
    if (words.length) assert.ok(bashOffers(...words.slice(0, -1), '').includes(words.at(-1)), words.join(' '));
    // The help of a group of commands also names the options of its members.
    const isGroup = !words.length || commands.some((other) => other.words[0] === words[0] && other.words[words.length]);
    const offered = isGroup ? anywhere : bashOffers(...words, '--');
    assert.deepEqual(
      options.filter((option) => !offered.includes(option)),
      [],
      words.join(' '),
    );
  }
});

test('bash tells the value of an option from a command', () => {
  assert.deepEqual(bashOffers('--db', 'run', 'sessions', 'sh'), ['show']);
  assert.deepEqual(bashOffers('run', '--mode', '=', 'p'), ['plan']);
  assert.deepEqual(bashOffers('wrap', '--', 'agent', '--'), []);
});
