// Valid requests that a real service still refuses, each in that service's own words.

export const TOO_LONG = {
  ollama: 'prompt too long; exceeded max context length by 812 tokens',
  copilot: { code: 'model_max_prompt_tokens_exceeded', message: 'prompt token count of 981 exceeds the limit of 900' },
  together: "The input (9812 tokens) is longer than the model's context length (9000 tokens).",
  dashscope: { code: 'invalid_parameter_error', message: 'Range of input length should be [1, 9000]' },
  zai: { code: '1261', message: 'Prompt exceeds max length' },
  unheardOf: 'E4117: no can do',
};

const FILTERED = { code: 'content_filter', message: 'The prompt was filtered.' };
const UNVERIFIED = {
  message: 'Your organization must be verified to generate reasoning summaries.',
  param: 'reasoning.summary',
};

/**
 * The plan of an error for `request`, or undefined. A policy has any of:
 *   bytes         a larger request gets a bare 413, as from a proxy
 *   window        a longer request, in characters, gets a 400 with the error `tooLong`
 *   forbidden     a word that the content filter finds anywhere in the request
 *   isUnverified  OpenAI's refusal to summarise reasoning
 */
export function refusalByPolicy({ bytes, window, tooLong, forbidden, isUnverified }, { raw, body }) {
  if (bytes && Buffer.byteLength(raw) > bytes) return { status: 413, error: '' };
  if (window && raw.length > window) return { status: 400, error: tooLong };
  if (forbidden && raw.includes(forbidden)) return { status: 400, error: FILTERED };
  if (isUnverified && body.reasoning?.summary) return { status: 400, error: UNVERIFIED };
}
