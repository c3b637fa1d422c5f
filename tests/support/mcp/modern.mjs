// A server of the modern era, made with the official library. Run as a program, it serves stdio and refuses
// the legacy handshake; with the argument `late` it reads nothing until that handshake has been sent.
import { PassThrough } from 'node:stream';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { text } from './legacy.mjs';

// Over HTTP each request gets a new server, so what lasts is in `state`.
export function modernServer(state) {
  const server = new McpServer({ name: 'modern', version: '1' });
  const addGrown = () => server.registerTool('grown', {}, () => text('new'));
  const inputSchema = z.object({ words: z.string().meta({ 'x-mcp-header': 'Words' }) });
  server.registerTool('echo', { inputSchema }, ({ words }) => text(words));
  server.registerTool('grow', {}, () => {
    state.grown = true;
    addGrown();
    state.onGrown?.();
    return text('grew');
  });
  server.registerTool('hang', {}, ({ mcpReq }) => {
    state.signal = mcpReq.signal;
    return new Promise(() => {});
  });
  server.registerTool('resume', {}, ({ mcpReq }) => {
    const given = mcpReq.requestState();
    return given ? text(`resumed from ${given}`) : { resultType: 'input_required', requestState: 'step 1' };
  });
  if (state.grown) addGrown();
  return server;
}

if (import.meta.url === new URL(process.argv[1], 'file:').href) {
  const input = new PassThrough();
  if (process.argv[2] === 'late') input.cork();
  process.stdin.pipe(input);
  process.stdin.on('data', (bytes) => bytes.includes('"initialize"') && input.uncork());
  serveStdio(() => modernServer({}), { legacy: 'reject', transport: new StdioServerTransport(input) });
}
