// A legacy MCP server, apart from its transport. It is strict about the handshake, lists its tools three
// to a page, and has a tool for each way of behaving.

export const text = (words) => ({ content: [{ type: 'text', text: words }] });

export class LegacyServer {
  #initialized = false;
  #questions = new Map();

  // `announce` sends a message that belongs to no request.
  constructor(announce, extraTools = {}) {
    this.tools = {
      echo: ({ words }) => text(words),
      'dotted.name': () => text('the dotted one'),
      dotted_name: () => text('the plain one'),
      fail: () => ({ ...text('it went wrong'), isError: true }),
      refuse: () => Promise.reject(new Error('no such widget')),
      hang: () => new Promise(() => {}),
      grow: () => {
        this.tools.grown = () => text('new');
        announce({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });
        return text('grew');
      },
      work: (_, { send, progressToken }) => {
        const params = { progressToken, progress: 1, total: 2, message: 'halfway' };
        send({ jsonrpc: '2.0', method: 'notifications/progress', params });
        return this.#ask(send, 'ping').then(() => text('worked'));
      },
      ask: async ({ method }, { send }) => {
        const { result, error } = await this.#ask(send, method);
        return text(JSON.stringify(result ?? error.code));
      },
      ...extraTools,
    };
  }

  #ask(send, method) {
    const id = `question-${this.#questions.size}`;
    send({ jsonrpc: '2.0', id, method });
    return new Promise((resolve) => this.#questions.set(id, resolve));
  }

  #list(cursor) {
    const names = Object.keys(this.tools);
    const start = Number(cursor ?? 0);
    return {
      tools: names.slice(start, start + 3).map((name) => ({ name, inputSchema: { anyOf: [{ type: 'object' }] } })),
      nextCursor: start + 3 < names.length ? String(start + 3) : undefined,
    };
  }

  async #answer({ method, params }, send) {
    if (method === 'initialize') {
      const serverInfo = { name: 'legacy', version: '1' };
      return { protocolVersion: '2025-06-18', capabilities: { tools: { listChanged: true } }, serverInfo };
    }
    if (!this.#initialized) throw new Error('not initialized');
    if (method === 'tools/list') return this.#list(params.cursor);
    return this.tools[params.name](params.arguments, { send, progressToken: params._meta.progressToken });
  }

  // `send` gets the answer, and whatever comes before it.
  async receive(message, send) {
    const { id, method } = message;
    if (method === 'notifications/initialized') this.#initialized = true;
    if (!method) this.#questions.get(id)(message);
    if (!method || id === undefined) return;
    try {
      send({ jsonrpc: '2.0', id, result: await this.#answer(message, send) });
    } catch (error) {
      // With the same data as stet's own error for a closed connection.
      send({ jsonrpc: '2.0', id, error: { code: -32602, message: error.message, data: { reason: 'agent' } } });
    }
  }
}
