// A strict, scripted model server on loopback. It speaks OpenAI Chat Completions, OpenAI Responses and
// Anthropic Messages, refuses what the real APIs refuse, and lets a callback decide every other reply.
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { anthropic } from './model/anthropic.mjs';
import { chat } from './model/chat.mjs';
import { END_OF_TEXT, Refusal, data, need } from './model/common.mjs';
import { gemini } from './model/gemini.mjs';
import { refusalByPolicy } from './model/policy.mjs';
import { responses } from './model/responses.mjs';

const apis = { chat, responses, anthropic, gemini };

/**
 * Starts the server and resolves to { url, requests, rejected, reply, policy, models, routes, gets, close }.
 *   requests  every valid model request so far
 *   rejected  [{ api, reason, raw }] for each request that a real API would have refused; it got a 400
 *   reply     may be reassigned at any time
 *   policy    what this service refuses although it is valid: see model/policy.mjs
 *   models    ids or objects for GET /models, which is a 404 while this is unset
 *   routes    { path: body } for other GETs; `gets` lists each GET as { path, headers }
 *
 * With `isLenient` it refuses nothing and speaks Gemini's API too, for other agents, which send what stet never does.
 *
 * reply(request) returns, or resolves to, a string or an object with any of:
 *   text          a string, or an array of strings sent as one chunk each
 *   chunks        how many chunks to cut a string `text` into (default 1)
 *   reasoning     thinking, sent before the text. It is signed for this model and checked when it comes back
 *   toolCalls     [{ name, arguments, id?, signed? }]; string arguments are sent verbatim. In Chat
 *                 Completions a `signed` call carries Gemini's thought signature, which must come back
 *   finish        'length' or 'refusal', in each API's own word for it; any other word is sent as it is
 *   usage         { input, output, cached } tokens to report (default 10, 10 and 0); input includes cached
 *   events        the whole stream instead: strings are sent verbatim, and objects as `data:` events
 *   delayMs       pause before the response headers
 *   chunkDelayMs  pause after each stream event
 *   hang          send the text (or the events), then hold the stream open
 *   drop          send the text (or the events), then cut the connection
 *   status        answer with this HTTP error, with optional `error` (a message or an object) and `headers`
 *
 * request is { api, path, url, headers, raw, body, stream, tools, system, messages, prompt, port, closed }:
 *   tools     the names of the tools on offer
 *   messages  [{ role, text }]; tool results have the role 'tool'
 *   prompt    the text of the last user message
 *   port      the client's port, which tells one connection from another
 *   closed    a promise that resolves when the response ends or the agent hangs up
 */
export async function startModel(reply = () => 'ok', { isLenient = false } = {}) {
  const issued = new Map(); // call id -> what must come back with that call
  const server = http.createServer({ noDelay: true, keepAliveTimeout: 600_000 }, (req, res) => {
    serve(model, issued, req, res).catch((error) => {
      if (res.headersSent) res.destroy();
      else sendError(res, 500, error.message);
    });
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const model = {
    url: `http://127.0.0.1:${server.address().port}`,
    requests: [],
    rejected: [],
    gets: [],
    routes: {},
    policy: {},
    models: undefined,
    reply,
    isLenient,
    close: () =>
      new Promise((resolve) => {
        server.close(resolve);
        server.closeAllConnections();
      }),
  };
  return model;
}

async function serve(model, issued, req, res) {
  const parts = [];
  for await (const part of req) parts.push(part);
  const path = req.url.split('?')[0];
  if (req.method === 'GET') return serveGet(model, path, req, res);
  if (model.isLenient && /count_?tokens$/i.test(path)) return sendJson(res, 200, { input_tokens: 10, totalTokens: 10 });
  const api = Object.keys(apis).find((name) => apis[name].path.test(path));
  if (!api || req.method !== 'POST') return sendError(res, 404, 'not found');

  const bytes = Buffer.concat(parts);
  const raw = bytes.toString();
  let body;
  try {
    body = model.isLenient ? JSON.parse(raw) : parseBody(bytes);
    if (!model.isLenient) apis[api].check(body, { headers: req.headers, issued });
  } catch (error) {
    const reason = error instanceof Refusal ? error.message : `malformed request: ${error.message}`;
    model.rejected.push({ api, reason, raw });
    return sendError(res, 400, reason);
  }
  const messages = apis[api].messages(body);
  const request = {
    api,
    path,
    url: req.url,
    headers: req.headers,
    raw,
    body,
    messages,
    stream: body.stream === true || path.endsWith(':streamGenerateContent'),
    system: apis[api].system(body),
    tools: (body.tools ?? [])
      .flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool)
      .map((tool) => tool.name ?? tool.type),
    prompt: messages.findLast((m) => m.role === 'user')?.text ?? '',
    port: req.socket.remotePort,
    closed: new Promise((resolve) => res.once('close', resolve)),
  };
  model.requests.push(request);

  const answer = refusalByPolicy(model.policy, request) ?? (await model.reply(request));
  const plan = typeof answer === 'string' ? { text: answer } : answer;
  if (plan.delayMs) await sleep(plan.delayMs, null, { ref: false });
  if (plan.status) return sendError(res, plan.status, plan.error ?? 'scripted error', plan.headers);
  if (!request.stream) return sendJson(res, 200, apis[api].whole(turnOf(plan, body)));
  const events = plan.events
    ? [...plan.events.map((event) => (typeof event === 'string' ? event : data(event))), END_OF_TEXT]
    : apis[api].events(turnOf(plan, body), issued);
  await stream(res, events, plan, request.closed);
}

function serveGet(model, path, req, res) {
  model.gets.push({ path, headers: req.headers });
  if (model.routes[path]) return sendJson(res, 200, model.routes[path]);
  if (!model.models || !path.endsWith('/models')) return sendError(res, 404, 'not found');
  sendJson(res, 200, { object: 'list', data: model.models.map((m) => (typeof m === 'string' ? { id: m } : m)) });
}

function parseBody(bytes) {
  const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  const refuseLoneSurrogates = (key, value) => {
    need(typeof value !== 'string' || !/\p{Surrogate}/u.test(value), 'a string holds a lone surrogate');
    return value;
  };
  const body = JSON.parse(text, /\\ud[89a-f]/i.test(text) ? refuseLoneSurrogates : undefined);
  need(typeof body.model === 'string' && body.model, 'model is required');
  need(body.stream === true, 'this server only streams');
  need(body.tools?.length !== 0, 'tools may not be empty');
  return body;
}

let serial = 0;

function turnOf(plan, body) {
  const id = ++serial;
  const chunks = Array.isArray(plan.text) ? plan.text : cut(plan.text ?? '', plan.chunks ?? 1);
  return {
    id,
    body,
    chunks,
    text: chunks.join(''),
    model: body.model,
    reasoning: plan.reasoning,
    finish: plan.finish,
    usage: { input: 10, output: 10, cached: 0, ...plan.usage },
    calls: (plan.toolCalls ?? []).map((call, i) => ({
      ...call,
      id: call.id ?? `call_${id}_${i}`,
      args: typeof call.arguments === 'string' ? call.arguments : JSON.stringify(call.arguments ?? {}),
    })),
  };
}

async function stream(res, events, plan, closed) {
  res.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' }).flushHeaders();
  for (const event of events) {
    if (res.destroyed) return;
    if (event === END_OF_TEXT) {
      if (plan.hang) return;
      if (plan.drop) return void res.write('\n', () => res.destroy());
      continue;
    }
    if (!res.write(event)) await Promise.race([new Promise((resolve) => res.once('drain', resolve)), closed]);
    if (plan.chunkDelayMs) await sleep(plan.chunkDelayMs);
  }
  res.end();
}

function cut(text, count) {
  const points = count > 1 ? [...text] : [text];
  const at = (i) => Math.floor((i * points.length) / count);
  return Array.from({ length: count }, (_, i) => points.slice(at(i), at(i + 1)).join('')).filter(Boolean);
}

function sendJson(res, status, value, headers) {
  res.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
}

function sendError(res, status, error, headers) {
  const type = status < 500 ? 'invalid_request_error' : 'api_error';
  sendJson(
    res,
    status,
    { type: 'error', error: typeof error === 'string' ? { type, message: error } : error },
    headers,
  );
}
