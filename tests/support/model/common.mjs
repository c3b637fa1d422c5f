// What the three mock APIs share: stream framing, signatures and the rules that all of them enforce.
import { createHash } from 'node:crypto';

export const END_OF_TEXT = Symbol('end of text');
export const data = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const typed = (type, value) => `event: ${type}\n${data({ type, ...value })}`;
export const sign = (...parts) => createHash('sha256').update(JSON.stringify(parts)).digest('base64').slice(0, 24);

export function textOf(content) {
  if (!Array.isArray(content)) return content ?? '';
  return content
    .map((part) => part.text ?? textOf(part.content))
    .filter(Boolean)
    .join('\n');
}

export class Refusal extends Error {}

export function need(condition, reason) {
  if (!condition) throw new Refusal(reason);
}

export const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

export function needText(text, what) {
  need(typeof text === 'string' && text.trim(), `${what} must contain non-whitespace text`);
}

export function needKeys(object, allowed) {
  for (const key of Object.keys(object)) need(allowed.includes(key), `unknown field '${key}'`);
}

export function needName(name, longest = 64) {
  need(
    typeof name === 'string' && /^[\w-]+$/.test(name) && name.length <= longest,
    `'${name}' is not a valid name or id`,
  );
}

export function needArguments(text) {
  need(typeof text === 'string' && isObject(JSON.parse(text)), 'arguments must be the text of a JSON object');
}

export function needTools(tools, schemaKey) {
  need(new Set(tools.map((tool) => tool.name)).size === tools.length, 'tool names must be unique');
  for (const tool of tools) {
    needName(tool.name);
    need(tool[schemaKey]?.type === 'object', `the schema of ${tool.name} must have type object`);
  }
}

const MAGIC = { 'image/png': '\x89PNG', 'image/jpeg': '\xff\xd8\xff', 'image/gif': 'GIF8', 'image/webp': 'RIFF' };

export function needImage(type, base64) {
  const bytes = Buffer.from(base64, 'base64');
  need(MAGIC[type] && bytes.toString('latin1', 0, 4).startsWith(MAGIC[type]), `the image is not a valid ${type}`);
  if (type === 'image/png' && bytes.length >= 24)
    need(bytes.readUInt32BE(16) <= 8000 && bytes.readUInt32BE(20) <= 8000, 'an image dimension exceeds 8000 pixels');
}

export function needImageUrl(url) {
  const [, type, base64] = /^data:([^;]+);base64,(.*)$/s.exec(url) ?? [];
  need(type, 'an image must be a data URL');
  needImage(type, base64);
}

/** Follows calls and results through a history: each call gets one result before anything else is said. */
export function pairing(longestId) {
  const seen = new Set();
  const open = new Set();
  return {
    call(id, name) {
      needName(id, longestId);
      needName(name);
      need(!seen.has(id), `the tool call id ${id} is repeated`);
      seen.add(id);
      open.add(id);
    },
    result: (id) => need(open.delete(id), `the tool result ${id} answers no call`),
    settled: () => need(open.size === 0, `tool calls have no result: ${[...open]}`),
  };
}
