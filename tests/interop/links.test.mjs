import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { repository } from '../support/harness.mjs';

const anchorsOf = (path) =>
  (readFileSync(path, 'utf8').match(/^#+ .*/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .trim()
      .replaceAll(' ', '-'),
  );

test('every link within the manual leads somewhere', () => {
  const pages = [
    'README.md',
    ...readdirSync(join(repository, 'docs'))
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const links = pages.flatMap((page) =>
    [...readFileSync(join(repository, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(
      ([link, file, anchor]) => ({
        name: `${page} ${link}`,
        anchor,
        path: join(repository, file ? join(dirname(page), file) : page),
      }),
    ),
  );
  assert.ok(links.length > pages.length);
  const broken = links.filter(({ path, anchor }) => !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor)));
  assert.deepEqual(
    broken.map(({ name }) => name),
    [],
  );
});
