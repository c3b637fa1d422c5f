// stet's two engines behind one face, so that a scenario is written once.
import { sandbox } from './harness.mjs';
import { chunk, wrapping } from './wrapping.mjs';

export const KEY = 'sk-test-0123456789abcdef';

async function own(t) {
  const box = await sandbox(t, { env: { STET_API_KEY: KEY } });
  const scripted = [];
  let release;
  const released = new Promise((resolve) => (release = resolve));
  box.model.reply = async ({ prompt }) => {
    const { text, holds, fails } = scripted.shift() ?? { text: `re: ${prompt}` };
    if (fails) return { status: 400, error: 'The model is unwell.' };
    if (holds === 'go') await released;
    return { text, hang: holds === 'cancel' };
  };
  return Object.assign(box, {
    options: (env) => ({ env }),
    script: (...replies) => void scripted.push(...replies),
    go: release,
    sent: () => box.model.requests.map(({ prompt }) => prompt),
  });
}

async function wrapped(t) {
  const box = await wrapping(t);
  const stepsOf = ({ text, holds, fails }) => [
    ...(holds === 'go' ? [{ wait: 'file' }] : []),
    ...(text ? [chunk(text)] : []),
    ...(holds === 'cancel' ? [{ wait: 'cancel' }] : []),
    ...(fails ? [{ error: { code: -32603, message: 'The model is unwell.' } }] : []),
  ];
  const { args, env: base } = box.wrap({ resume: true, close: true, steering: true });
  return Object.assign(box, {
    options: (env) => ({ args, env: { ...base, STET_API_KEY: KEY, ...env } }),
    script: (...replies) => box.plan(...replies.map(stepsOf)),
    sent: () => box.prompts().map((texts) => texts.at(-1)),
  });
}

/**
 * Each makes the box of harness.mjs for a test, with an engine that answers "re: " and the prompt, and:
 *   options(env)         what to give start, open or reopen
 *   script(...replies)   the next replies instead, each with any of:
 *     text               what it says
 *     holds              'go' to say nothing until go() is called; 'cancel' to go on until it is cancelled
 *     fails              it ends in an error
 *   sent()               the words of each prompt that has reached the model, or the wrapped agent
 */
export const engines = { "stet's own agent": own, 'a wrapped agent': wrapped };
