// Writes a tiny Llama model in GGUF version 3, with seeded random weights and one token for each byte.
import { writeFileSync } from 'node:fs';
import { seeded } from './random.mjs';

const [WIDTH, HIDDEN, HEADS, ALIGNMENT] = [32, 64, 2, 32];
const TYPES = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const [UNKNOWN, CONTROL, BYTE] = [2, 3, 6];
const SPECIAL_TOKENS = ['<unk>', '<s>', '</s>'];

export const tokenOfByte = (byte) => SPECIAL_TOKENS.length + byte;

const bytesOf = (array) => Buffer.from(array.buffer);
const size = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
const encode = {
  uint32: (value) => bytesOf(Uint32Array.of(value)),
  int32: (value) => bytesOf(Int32Array.of(value)),
  float32: (value) => bytesOf(Float32Array.of(value)),
  string: (value) => Buffer.concat([size(Buffer.byteLength(value)), Buffer.from(value)]),
};

function field([key, type, value]) {
  const typed = Array.isArray(value)
    ? [encode.uint32(TYPES.array), encode.uint32(TYPES[type]), size(value.length), ...value.map(encode[type])]
    : [encode.uint32(TYPES[type]), encode[type](value)];
  return Buffer.concat([encode.string(key), ...typed]);
}

/** `template` is the chat template, in Jinja. */
export function writeModel(path, template) {
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`);
  const tokens = [...SPECIAL_TOKENS, ...bytes];
  const fields = [
    ['general.architecture', 'string', 'llama'],
    ['llama.context_length', 'uint32', 65_536],
    ['llama.embedding_length', 'uint32', WIDTH],
    ['llama.feed_forward_length', 'uint32', HIDDEN],
    ['llama.block_count', 'uint32', 1],
    ['llama.attention.head_count', 'uint32', HEADS],
    ['llama.attention.layer_norm_rms_epsilon', 'float32', 1e-5],
    ['tokenizer.ggml.model', 'string', 'llama'],
    ['tokenizer.ggml.tokens', 'string', tokens],
    ['tokenizer.ggml.token_type', 'int32', [UNKNOWN, CONTROL, CONTROL, ...bytes.map(() => BYTE)]],
    ['tokenizer.chat_template', 'string', template],
  ];
  const shapes = {
    token_embd: [WIDTH, tokens.length],
    output_norm: [WIDTH],
    output: [WIDTH, tokens.length],
    'blk.0.attn_norm': [WIDTH],
    'blk.0.attn_q': [WIDTH, WIDTH],
    'blk.0.attn_k': [WIDTH, WIDTH],
    'blk.0.attn_v': [WIDTH, WIDTH],
    'blk.0.attn_output': [WIDTH, WIDTH],
    'blk.0.ffn_norm': [WIDTH],
    'blk.0.ffn_gate': [WIDTH, HIDDEN],
    'blk.0.ffn_up': [WIDTH, HIDDEN],
    'blk.0.ffn_down': [HIDDEN, WIDTH],
  };

  const random = seeded('weights');
  const parts = [
    Buffer.from('GGUF'),
    encode.uint32(3),
    size(Object.keys(shapes).length),
    size(fields.length),
    ...fields.map(field),
  ];
  let weights = Buffer.alloc(0); // every tensor is of floats (type 0), and a whole number of alignments long
  for (const [name, shape] of Object.entries(shapes)) {
    parts.push(
      encode.string(`${name}.weight`),
      encode.uint32(shape.length),
      ...shape.map(size),
      encode.uint32(0),
      size(weights.length),
    );
    const values = Float32Array.from({ length: shape[0] * (shape[1] ?? 1) }, () =>
      shape.length === 1 ? 1 : (random(2001) - 1000) / 10_000,
    );
    weights = Buffer.concat([weights, bytesOf(values)]);
  }
  const head = Buffer.concat(parts);
  writeFileSync(path, Buffer.concat([head, Buffer.alloc(-head.length & (ALIGNMENT - 1)), weights]));
}
