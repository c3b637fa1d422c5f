// Gemini's own API. stet does not speak it, so it has no rules here: it serves the agents that stet is compared with.
import { END_OF_TEXT, data } from './common.mjs';

const candidate = (parts, more) => ({ candidates: [{ index: 0, content: { role: 'model', parts }, ...more }] });
const textOfPart = (part) => part.text ?? JSON.stringify(part.functionResponse?.response);

function parsedOrRaw(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function whole({ text, calls, usage: { input, output } }) {
  const parts = calls.map(({ id, name, args }) => ({ functionCall: { id, name, args: parsedOrRaw(args) } }));
  if (text || !calls.length) parts.unshift({ text });
  const usageMetadata = { promptTokenCount: input, candidatesTokenCount: output, totalTokenCount: input + output };
  return { ...candidate(parts, { finishReason: 'STOP' }), usageMetadata };
}

export const gemini = {
  path: /:(streamG|g)enerateContent$/,
  system: (body) => body.systemInstruction?.parts.map(textOfPart).join('\n') ?? '',
  messages: (body) =>
    body.contents.map(({ role, parts }) => ({
      role: parts.at(-1)?.functionResponse ? 'tool' : role === 'model' ? 'assistant' : role,
      text: parts.map(textOfPart).filter(Boolean).join('\n'),
    })),
  whole,
  *events(turn) {
    for (const text of turn.chunks) yield data(candidate([{ text }]));
    yield END_OF_TEXT;
    yield data(whole({ ...turn, text: '' }));
  },
};
