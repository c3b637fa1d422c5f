// Calls the reference server over HTTP and prints the results. Run it only in a network namespace of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { everything, withSession } from './session.mjs';

const env = { PATH: process.env.PATH, PORT: '3001' };
const server = spawn(process.execPath, [everything, 'streamableHttp'], { env, stdio: ['ignore', 'ignore', 'pipe'] });
try {
  for (let said = ''; !said.includes('listening');) said += await once(server.stderr, 'data');
  await withSession([{ type: 'http', name: 'all', url: `http://127.0.0.1:${env.PORT}/mcp` }], async (session) => {
    console.log(await session.call('mcp__all__echo', { message: 'over HTTP' }));
    console.log(await session.call('mcp__all__get-sum', { a: 2, b: 3 }));
    console.log(await session.call('mcp__all__trigger-long-running-operation', { duration: 0.1, steps: 2 }));
  });
} finally {
  server.kill();
}
