// A generated session in the format of Claude Code.
let seed = 1;
/** Words from a large vocabulary, the first ones most often, so that the search index has real work. */
function prose(words) {
  return Array.from({ length: words }, () => {
    seed = (seed * 48271) % 2147483647;
    return Math.floor(1300 + 50000 ** (seed / 2147483647)).toString(36);
  }).join(' ');
}

/** About `bytes` of JSONL, or `messages` messages if that is less. `length` scales each of them. */
export function sessionText(sessionId, bytes, { messages = Infinity, length = 1 } = {}) {
  let text = '';
  let count = 0;
  const add = (type, content) => {
    const [parentUuid, uuid] = [count ? `${sessionId}-${count}` : null, `${sessionId}-${++count}`];
    const timestamp = new Date(1.7e12 + count * 1000).toISOString();
    const message = { id: uuid, role: type, content };
    text += `${JSON.stringify({ type, uuid, parentUuid, sessionId, cwd: '/srv/project', timestamp, message })}\n`;
  };
  while (text.length < bytes && count < messages) {
    const id = `call-${count}`;
    add('user', prose(40));
    add('assistant', [{ type: 'tool_use', id, name: 'Bash', input: { command: prose(8) } }]);
    add('user', [{ type: 'tool_result', tool_use_id: id, content: prose(600 * length) }]);
    add('assistant', [{ type: 'text', text: prose(200 * length) }]);
  }
  return text;
}
