// Anthropic Messages. A signature binds its thinking to the model and to everything that came before.
import {
  END_OF_TEXT,
  isObject,
  need,
  needImage,
  needKeys,
  needText,
  needTools,
  pairing,
  sign,
  textOf,
  typed,
} from './common.mjs';

const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

function prefixOf(body, count) {
  const text = JSON.stringify([body.system, body.tools, body.messages.slice(0, count)], (key, value) =>
    key === 'cache_control' ? undefined : value,
  );
  return sign(text);
}

function checkPlainBlock(block) {
  if (block.type === 'image') return needImage(block.source.media_type, block.source.data);
  need(block.type === 'text', `a ${block.type} block is out of place`);
  needText(block.text, 'text content blocks');
}

function checkUserBlocks(blocks, calls) {
  for (const block of blocks) {
    if (block.type !== 'tool_result') {
      calls.settled();
      checkPlainBlock(block);
      continue;
    }
    calls.result(block.tool_use_id);
    blocksOf(block).forEach(checkPlainBlock);
    if (block.is_error)
      need(
        blocksOf(block).length > 0 && blocksOf(block).every((b) => b.type === 'text'),
        'an error result must be text',
      );
  }
  calls.settled();
}

function checkAssistantBlocks(blocks, calls, body, index) {
  calls.settled();
  for (const block of blocks) {
    if (block.type === 'tool_use') {
      calls.call(block.id, block.name);
      need(isObject(block.input), 'tool_use.input must be an object');
    } else if (block.type === 'thinking') {
      needKeys(block, ['type', 'thinking', 'signature']);
      const [own, prefix] = (block.signature ?? '').split('.');
      need(own === sign(body.model, block.thinking), 'Invalid `signature` in `thinking` block');
      need(prefix === prefixOf(body, index), 'This thinking block is bound to a different conversation');
    } else if (block.type !== 'redacted_thinking') {
      need(block.type === 'text', `a ${block.type} block is out of place`);
      checkPlainBlock(block);
    }
  }
  need(blocks.at(-1).type !== 'thinking', 'The final block in an assistant message cannot be `thinking`');
}

export const anthropic = {
  path: /\/messages$/,
  system: (body) => textOf(body.system),
  messages: (body) =>
    body.messages.flatMap((m) => {
      const results = blocksOf(m).filter((block) => block.type === 'tool_result');
      const rest = blocksOf(m).filter((block) => block.type !== 'tool_result');
      return [
        ...results.map((result) => ({ role: 'tool', text: textOf(result.content) })),
        ...(rest.length ? [{ role: m.role, text: textOf(rest) }] : []),
      ];
    }),

  check(body, { headers }) {
    need(headers['anthropic-version'], 'the anthropic-version header is required');
    needKeys(body, [
      'model',
      'max_tokens',
      'stream',
      'system',
      'messages',
      'tools',
      'thinking',
      'output_config',
      'cache_control',
    ]);
    need(Number.isInteger(body.max_tokens) && body.max_tokens > 0, 'max_tokens is required');
    if (body.thinking && /claude/.test(body.model))
      need(
        body.thinking.type !== (/claude-\w+-4[-.][0-5]/.test(body.model) ? 'adaptive' : 'enabled'),
        `thinking.type.${body.thinking.type} is not supported for this model`,
      );
    if (body.thinking?.type === 'enabled')
      need(
        body.thinking.budget_tokens >= 1024 && body.thinking.budget_tokens < body.max_tokens,
        'budget_tokens is out of range',
      );
    if (body.system !== undefined) blocksOf({ content: body.system }).forEach(checkPlainBlock);
    needTools(body.tools ?? [], 'input_schema');
    for (const { input_schema: schema } of body.tools ?? [])
      need(
        !schema.anyOf && !schema.oneOf && !schema.allOf,
        'input_schema does not support oneOf, allOf or anyOf at the top level',
      );

    const calls = pairing(64);
    for (const [index, message] of body.messages.entries()) {
      needKeys(message, ['role', 'content']);
      need(['user', 'assistant'].includes(message.role), `unexpected role ${message.role}`);
      need(message.content.length > 0, 'all messages must have non-empty content');
      if (message.role === 'user') checkUserBlocks(blocksOf(message), calls);
      else checkAssistantBlocks(blocksOf(message), calls, body, index);
    }
    need(
      body.messages[0]?.role === 'user' && body.messages.at(-1).role === 'user',
      'the conversation must begin and end with a user message',
    );
  },

  /** Claude Code asks again without streaming when a stream breaks. */
  whole: ({ id, model, text, usage }) => ({
    id: `msg_${id}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [{ type: 'text', text }],
    stop_reason: 'end_turn',
    usage: { input_tokens: usage.input, output_tokens: usage.output },
  }),

  *events({ id, body, model, text, chunks, reasoning, calls, finish, usage }) {
    let index = 0;
    const start = (content_block) => typed('content_block_start', { index, content_block });
    const delta = (delta) => typed('content_block_delta', { index, delta });
    const stop = () => typed('content_block_stop', { index: index++ });
    const counts = {
      input_tokens: usage.input - usage.cached,
      cache_read_input_tokens: usage.cached,
      output_tokens: 0,
    };
    yield typed('message_start', {
      message: { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [], usage: counts },
    });
    if (reasoning) {
      yield start({ type: 'thinking', thinking: '', signature: '' });
      yield delta({ type: 'thinking_delta', thinking: reasoning });
      if (!text) yield END_OF_TEXT; // so that a cut stream ends before the signature
      yield delta({
        type: 'signature_delta',
        signature: `${sign(model, reasoning)}.${prefixOf(body, body.messages.length)}`,
      });
      yield stop();
    }
    if (text) yield start({ type: 'text', text: '' });
    for (const text of chunks) yield delta({ type: 'text_delta', text });
    yield END_OF_TEXT;
    if (text) yield stop();
    for (const call of calls) {
      yield start({ type: 'tool_use', id: call.id, name: call.name, input: {} });
      yield delta({ type: 'input_json_delta', partial_json: call.args });
      yield stop();
    }
    const stop_reason = finish === 'length' ? 'max_tokens' : (finish ?? (calls.length ? 'tool_use' : 'end_turn'));
    yield typed('message_delta', {
      delta: { stop_reason, stop_sequence: null },
      usage: { input_tokens: null, output_tokens: usage.output },
    });
    yield typed('message_stop', {});
  },
};
