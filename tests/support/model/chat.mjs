// Chat Completions, with DeepSeek's rule for reasoning, Gemini's for signatures, and Mistral's for order and ids.
import {
  END_OF_TEXT,
  data,
  need,
  needArguments,
  needImageUrl,
  needKeys,
  needText,
  needTools,
  pairing,
  sign,
  textOf,
} from './common.mjs';

const FIELDS = {
  system: ['role', 'content'],
  user: ['role', 'content'],
  tool: ['role', 'content', 'tool_call_id'],
  assistant: ['role', 'content', 'tool_calls', 'reasoning_content', 'reasoning', 'reasoning_text', 'reasoning_details'],
};

function checkContent({ role, content }) {
  if (!Array.isArray(content)) return needText(content, `a ${role} message`);
  need(content.length > 0 && (role === 'user' || role === 'system'), `a ${role} message cannot have these parts`);
  for (const part of content) {
    if (part.type === 'image_url') needImageUrl(part.image_url.url);
    else needText(part.text, 'a text part');
  }
}

function checkCall(call, message, model, issued) {
  needArguments(call.function.arguments);
  need(
    !/stral/i.test(model) || /^[a-z0-9]{9}$/i.test(call.id),
    `Tool call id was ${call.id} but must be a-z, A-Z, 0-9, with a length of 9.`,
  );
  const signature = call.extra_content?.google?.thought_signature;
  const original = issued.get(call.id);
  if (original?.model === model) {
    need(
      !original.reasoning || message.reasoning_content === original.reasoning,
      'reasoning_content must be passed back',
    );
    need(!original.signature || signature === original.signature, 'a function call is missing its thought_signature');
  } else if (original) {
    need(!original.signature || signature !== original.signature, 'the thought signature is not valid for this model');
    need(
      !original.reasoning || message.reasoning_content !== original.reasoning,
      'the reasoning_content is from another model',
    );
  }
}

/** Gemma's and Mistral's chat templates, and Mistral's API. */
function checkOrder({ role }, before) {
  need(role === 'tool' || role !== before?.role, 'Conversation roles must alternate user/assistant/user/assistant/...');
  need(role !== 'user' || before?.role !== 'tool', "Unexpected role 'user' after role 'tool'");
}

export const chat = {
  path: /\/chat\/completions$/,
  system: (body) => textOf(body.messages.find((m) => m.role === 'system')?.content),
  messages: (body) => body.messages.map((m) => ({ role: m.role, text: textOf(m.content) })),

  check(body, { issued }) {
    needTools(
      (body.tools ?? []).map((tool) => tool.function),
      'parameters',
    );
    const calls = pairing(40);
    for (const [index, message] of body.messages.entries()) {
      need(
        FIELDS[message.role] && (message.role !== 'system' || index === 0),
        `the role ${message.role} is out of place`,
      );
      needKeys(message, FIELDS[message.role]);
      checkOrder(message, body.messages[index - 1]);
      if (message.role === 'tool') calls.result(message.tool_call_id);
      else calls.settled();
      need(message.tool_calls?.length !== 0, 'tool_calls may not be empty');
      if (message.content || !message.tool_calls) checkContent(message);
      for (const call of message.tool_calls ?? []) {
        calls.call(call.id, call.function.name);
        checkCall(call, message, body.model, issued);
      }
    }
    calls.settled();
    need(['user', 'tool'].includes(body.messages.at(-1)?.role), 'the last message must be from the user or a tool');
  },

  *events({ id, model, chunks, reasoning, calls, finish, usage }, issued) {
    const base = { id: `chatcmpl-${id}`, created: 1, model, object: 'chat.completion.chunk' };
    const delta = (delta, finish_reason = null) => data({ ...base, choices: [{ index: 0, delta, finish_reason }] });
    yield delta({ role: 'assistant', content: '' });
    if (reasoning) yield delta({ reasoning_content: reasoning });
    for (const content of chunks) yield delta({ content });
    yield END_OF_TEXT;
    for (const [index, call] of calls.entries()) {
      const signature = call.signed && sign(model, call.id);
      const extra = signature && { extra_content: { google: { thought_signature: signature } } };
      issued.set(call.id, { model, reasoning, signature });
      yield delta({
        tool_calls: [{ index, id: call.id, type: 'function', function: { name: call.name, arguments: '' }, ...extra }],
      });
      yield delta({ tool_calls: [{ index, function: { arguments: call.args } }] });
    }
    yield delta({}, finish === 'refusal' ? 'content_filter' : (finish ?? (calls.length ? 'tool_calls' : 'stop')));
    yield data({
      ...base,
      choices: [],
      usage: {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        total_tokens: usage.input + usage.output,
        prompt_tokens_details: { cached_tokens: usage.cached },
      },
    });
    yield 'data: [DONE]\n\n';
  },
};
