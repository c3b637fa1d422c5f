// OpenAI Responses without storage: reasoning comes back encrypted, together with the item that followed it.
import {
  END_OF_TEXT,
  need,
  needArguments,
  needImageUrl,
  needText,
  needTools,
  pairing,
  sign,
  textOf,
  typed,
} from './common.mjs';

function checkContent(content, textType) {
  if (!Array.isArray(content)) return needText(content, 'content');
  need(content.length > 0, 'content may not be empty');
  for (const part of content) {
    if (part.type === 'input_image' && textType === 'input_text') {
      needImageUrl(part.image_url);
    } else {
      need(part.type === textType, `a ${part.type} part is out of place`);
      needText(part.text, 'a text part');
    }
  }
}

const isOutput = (item) => item?.role === 'assistant' || item?.type === 'function_call';

function checkItem(item, next, calls, model) {
  if (item.type === 'reasoning') {
    need(
      item.encrypted_content === sign(model, item.id),
      `The encrypted content for item ${item.id} could not be verified`,
    );
    need(
      isOutput(next) || next?.type === 'reasoning',
      `Item ${item.id} of type 'reasoning' was provided without its required following item`,
    );
  } else if (item.type === 'function_call') {
    calls.call(item.call_id, item.name);
    needArguments(item.arguments);
  } else if (item.type === 'function_call_output') {
    calls.result(item.call_id);
    checkContent(item.output, 'input_text');
  } else {
    need(item.role === 'user' || item.role === 'assistant', `unexpected role ${item.role}`);
    if (item.role === 'user') calls.settled();
    checkContent(item.content, item.role === 'user' ? 'input_text' : 'output_text');
  }
}

export const responses = {
  path: /\/responses$/,
  system: (body) => body.instructions ?? '',
  // One assistant message stands for all the items of a reply, as in the other APIs.
  messages: ({ input }) =>
    input
      .filter((item) => item.type !== 'reasoning')
      .filter((item, i, items) => item.type !== 'function_call' || !isOutput(items[i - 1]))
      .map((item) => ({
        role: item.role ?? (isOutput(item) ? 'assistant' : 'tool'),
        text: textOf(item.content ?? item.output),
      })),

  check(body, { issued }) {
    need(body.store === false, 'this server stores nothing');
    needTools(body.tools ?? [], 'parameters');
    const calls = pairing(64);
    const ids = new Set();
    for (const [index, item] of body.input.entries()) {
      checkItem(item, body.input[index + 1], calls, body.model);
      if (!item.id) continue;
      need(!ids.has(item.id), `Duplicate item found with id ${item.id}`);
      ids.add(item.id);
      const reasoning = issued.get(item.id);
      need(!reasoning || ids.has(reasoning), `Item ${item.id} was provided without its required 'reasoning' item`);
    }
    calls.settled();
    need(body.input.length > 0 && !isOutput(body.input.at(-1)), 'the input must end with the user or a tool');
  },

  *events({ id, model, text, chunks, reasoning, calls, finish, usage }, issued) {
    const output = [];
    let sequence = 0;
    const event = (type, value) => typed(`response.${type}`, { sequence_number: sequence++, ...value });
    const about = (type, value) => event(type, { output_index: output.length, ...value });
    const done = (item) => {
      if (reasoning && item.type !== 'reasoning') issued.set(item.id, `rs_${id}`);
      return event('output_item.done', { output_index: output.push(item) - 1, item });
    };
    const response = { id: `resp_${id}`, object: 'response', created_at: 1, model };
    yield event('created', { response: { ...response, status: 'in_progress', output: [], usage: null } });
    if (reasoning) {
      const item = { type: 'reasoning', id: `rs_${id}`, summary: [] };
      yield about('output_item.added', { item: { ...item, encrypted_content: 'unfinished' } });
      yield about('reasoning_summary_part.added', { summary_index: 0, part: { type: 'summary_text', text: '' } });
      yield about('reasoning_summary_text.delta', { summary_index: 0, delta: reasoning });
      if (!text) yield END_OF_TEXT;
      yield done({
        ...item,
        summary: [{ type: 'summary_text', text: reasoning }],
        encrypted_content: sign(model, item.id),
      });
    }
    const message = {
      type: 'message',
      id: `msg_${id}`,
      role: 'assistant',
      phase: calls.length ? 'commentary' : 'final_answer',
    };
    if (text) yield about('output_item.added', { item: { ...message, status: 'in_progress', content: [] } });
    for (const delta of chunks) yield about('output_text.delta', { item_id: message.id, content_index: 0, delta });
    yield END_OF_TEXT;
    if (text)
      yield done({ ...message, status: 'completed', content: [{ type: 'output_text', text, annotations: [] }] });
    for (const [index, call] of calls.entries()) {
      const item = { type: 'function_call', id: `fc_${id}_${index}`, call_id: call.id, name: call.name };
      yield about('output_item.added', { item: { ...item, status: 'in_progress', arguments: '' } });
      yield about('function_call_arguments.delta', { item_id: item.id, delta: call.args });
      yield done({ ...item, status: 'completed', arguments: call.args });
    }
    const status = finish ? 'incomplete' : 'completed';
    const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[finish] ?? finish;
    const counts = {
      input_tokens: usage.input,
      output_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      input_tokens_details: { cached_tokens: usage.cached },
    };
    yield event(status, {
      response: { ...response, status, output, incomplete_details: finish ? { reason } : null, usage: counts },
    });
  },
};
