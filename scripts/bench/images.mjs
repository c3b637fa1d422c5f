// The cost of a request that holds 40 images of 1 MB, for each program named, such as an earlier release and this one.
//   node scripts/bench/images.mjs [PROGRAM...]
import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { Client } from '../../tests/support/client.mjs';
import { stetBin } from './agents.mjs';
import { isolate, median, range, table, withAgent } from './harness.mjs';

isolate();
const [IMAGES, IMAGE_BYTES, TIMED_TURNS] = [40, 1e6, 5];

function image() {
  const bytes = randomBytes(IMAGE_BYTES);
  bytes.write('\x89PNG\r\n\x1a\n', 'latin1');
  return { type: 'image', mimeType: 'image/png', data: bytes.toString('base64') };
}

async function measure(box, command) {
  const start = async () => {
    const client = box.adopt(new Client({ ...box.launch(), command }));
    await client.initialize();
    return client;
  };
  let requestBytes;
  box.reply = ({ raw }) => {
    requestBytes = raw.length;
    box.turns.length = box.model.requests.length = 0; // together they would hold gigabytes
    return 'ok';
  };
  const cpuOfTurn = async (client) => {
    const before = client.ownCpuMs();
    await client.prompt(sessionId, 'Look again.');
    if (requestBytes < IMAGES * IMAGE_BYTES) throw new Error('the request does not hold the images');
    return client.ownCpuMs() - before;
  };

  const writer = await start();
  const { sessionId } = await writer.newSession();
  for (const i of range(IMAGES)) await writer.prompt(sessionId, [{ type: 'text', text: `Image ${i}.` }, image()]);
  const cpu = [];
  while (cpu.length < TIMED_TURNS) cpu.push(await cpuOfTurn(writer));
  const peak = writer.peakRssBytes();
  await writer.close();

  const reader = await start();
  await reader.request('session/resume', { sessionId, cwd: box.cwd, mcpServers: [] });
  await cpuOfTurn(reader);
  return [command, ...[median(cpu), peak / 1e6, reader.peakRssBytes() / 1e6].map(Math.round)];
}

const rows = [['', 'CPU of a later turn, ms', 'Peak, MB', 'Peak after a resume, MB']];
for (const program of process.argv.length > 2 ? process.argv.slice(2) : [stetBin]) {
  rows.push(await withAgent('stet', (box) => measure(box, resolve(program))));
}
console.log(table(rows));
