// A reporter for `node --test` that passes a run of release 1's tests if only those of changed.mjs fail.
import { inspect } from 'node:util';
import { changed, raced } from './changed.mjs';

export default async function* report(events) {
  const counts = { pass: 0, skipped: 0, changed: 0, broken: 0 };
  for await (const { type, data } of events) {
    if (type === 'test:pass' && data.details.type !== 'suite') {
      counts[data.skip ? 'skipped' : 'pass']++;
      if (data.name in changed && !data.skip) yield `It passes here, though it is listed: ${data.name}\n`;
    } else if (type === 'test:fail' && (data.name in changed || data.name in raced)) {
      counts.changed++;
    } else if (type === 'test:fail' && data.details.error.failureType !== 'subtestsFailed') {
      counts.broken++;
      yield `✖ ${data.name}\n${inspect(data.details.error.cause ?? data.details.error)}\n`;
    }
  }
  yield `Release 1's tests: ${Object.entries(counts).map(([name, count]) => `${count} ${name}`).join(', ')}.\n`;
  if (counts.pass && !counts.broken) yield 'The promise holds.\n';
}
