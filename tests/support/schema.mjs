// Checks lines that an agent writes against the official ACP schemas and stet's own.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import Ajv from 'ajv/dist/2020.js';

const require = createRequire(import.meta.url);
const own = (name) => JSON.parse(readFileSync(new URL(`../../schema/${name}.schema.json`, import.meta.url), 'utf8'));
const ajv = new Ajv({
  strict: false,
  validateFormats: false,
  inlineRefs: false,
  validateSchema: false,
  code: { optimize: false },
});
const schemas = new Map();

// The unstable schemas are supersets that also describe fork, archive and set_title.
function schemaOf(version) {
  if (!schemas.has(version)) {
    const { $defs } = require(`@agentclientprotocol/sdk/schema/v${version}/schema.unstable.json`);
    ajv.addSchema({ $defs }, `v${version}`);
    schemas.set(version, $defs);
  }
  return schemas.get(version);
}

function check(ref, value) {
  const validate = ajv.getSchema(ref);
  return validate(value) ? undefined : `${ref}: ${ajv.errorsText(validate.errors).slice(0, 400)}`;
}

function checkExtension(method, part, value) {
  if (!schemas.has('stet')) {
    schemas.set('stet', own('extensions'));
    ajv.addSchema(own('message'), 'message.schema.json').addSchema(schemas.get('stet'), 'extensions');
  }
  const name = `${method.replaceAll('/', '.')}.${part}`;
  return schemas.get('stet').$defs[name]
    ? check(`extensions#/$defs/${name}`, value)
    : `schema/extensions.schema.json lacks ${name}`;
}

function checkPart(version, method, suffix, value) {
  if (method.startsWith('_stet/')) return checkExtension(method, suffix === 'Response' ? 'result' : 'params', value);
  const definitions = schemaOf(version);
  const name = Object.keys(definitions).find((key) => key.endsWith(suffix) && definitions[key]['x-method'] === method);
  return name && check(`v${version}#/$defs/${name}`, value);
}

const isWellFormed = (value) =>
  typeof value === 'string' ? !/\p{Surrogate}/u.test(value) : Object.values(value ?? {}).every(isWellFormed);

/** What is wrong with a line, or undefined. `answered` is the method of the request that it answers. */
export function lineProblem(line, answered, version = 1) {
  let message;
  try {
    message = JSON.parse(line);
  } catch {
    return 'not JSON';
  }
  const { jsonrpc, id, method, params, result, error, ...extra } = message;
  if (jsonrpc !== '2.0' || Object.keys(extra).length) return 'not a JSON-RPC 2.0 message';
  if (!isWellFormed(message)) return 'a lone surrogate';
  if (method) return checkPart(version, method, id === undefined ? 'Notification' : 'Request', params);
  if (id === undefined || 'result' in message === 'error' in message)
    return 'a response needs an id, and a result or an error';
  if (error) return Number.isInteger(error.code) && /^.+$/.test(error.message) ? undefined : 'a malformed error';
  return (
    answered && checkPart(answered === 'initialize' ? result.protocolVersion : version, answered, 'Response', result)
  );
}
