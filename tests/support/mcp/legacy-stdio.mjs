// usage: node legacy-stdio.mjs [ignores-discover|dies-of-discover|chatty|lavish]
// Appends its pid and each message that it gets to received.jsonl in its working folder.
import { appendFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { LegacyServer, text } from './legacy.mjs';

const quirk = process.argv[2];
const send = (message) => console.log(JSON.stringify(message));
const server = new LegacyServer(send, {
  has: ({ name }) => text(String(name in process.env)),
  leak: ({ name }) => {
    console.error(`logged ${process.env[name]}`);
    console.log(`printed ${process.env[name]}`);
    return text(`returned ${process.env[name]}`);
  },
  ...(quirk === 'lavish' && {
    picture: ({ bytes }) => ({ content: [{ type: 'image', mimeType: 'image/png', data: 'A'.repeat(bytes) }] }),
  }),
  crash: ({ name }) => {
    writeFileSync(2, `cannot use ${process.env[name]}\n`);
    process.exit(3);
  },
});

if (quirk === 'chatty') {
  console.log('Welcome!\n{"not": "json-rpc"}\n[1, 2');
  // More than a pipe holds, and nothing is answered until it has all been read.
  await new Promise((resolve) => process.stderr.write('chatter\n'.repeat(40_000), resolve));
}

for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line);
  appendFileSync('received.jsonl', `${JSON.stringify({ pid: process.pid, ...message })}\n`);
  if (message.method === 'server/discover' && quirk === 'dies-of-discover') process.exit(1);
  if (message.method !== 'server/discover' || quirk !== 'ignores-discover') server.receive(message, send);
}
