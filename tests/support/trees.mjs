// Workspaces for the tests of undo, under either engine.
import { execFileSync } from 'node:child_process';
import { lstatSync, readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { sandbox } from './harness.mjs';
import { call, chunk, wrapping } from './wrapping.mjs';

/** { path: "mode content" } for everything in a folder but `.git`, with bytes as Latin-1. */
export function treeOf(folder, below = '', tree = {}) {
  const inFolder = (path) => Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, 'latin1')]);
  for (const name of readdirSync(inFolder(below), 'latin1').filter((each) => each !== '.git')) {
    const path = below + name;
    const info = lstatSync(inFolder(path));
    const read = info.isSymbolicLink() ? readlinkSync : readFileSync;
    tree[path] = `${info.mode.toString(8)} ${info.isDirectory() ? '' : read(inFolder(path), 'latin1')}`;
    if (info.isDirectory()) treeOf(folder, `${path}/`, tree);
  }
  return tree;
}

function withShell(box) {
  box.sh = (command, options) =>
    execFileSync('sh', ['-ec', command], { cwd: box.cwd, env: box.environment(), encoding: 'utf8', ...options });
  box.commitAll = () => box.sh('git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm all');
  box.tree = () => treeOf(box.cwd);
  return box;
}

function withSession(box, options, script) {
  const attach = ({ client, sessionId = box.sessionId }) => {
    client.handlers['_test/run'] = ({ command }) => ({ output: box.sh(command) });
    Object.assign(box, { client, sessionId });
  };
  box.send = async (words) => (await box.client.prompt(box.sessionId, words)).text;
  box.turn = (command) => (script(command), box.send('work'));
  box.begin = async () => attach(await box.open(options));
  box.restart = async (params) => {
    const loaded = await box.reopen(box.sessionId, { ...options, params });
    attach(loaded);
    return loaded;
  };
  return withShell(box);
}

async function own(t) {
  const box = await sandbox(t, { env: { STET_MODE: 'auto' } });
  return withSession(box, {}, (command) => box.say({ toolCalls: [{ name: 'shell', arguments: { command } }] }));
}

async function wrapped(t) {
  const box = await wrapping(t);
  const steps = (command) => [
    call('c', { kind: 'execute', status: 'completed' }),
    { request: '_test/run', params: { command } },
    chunk('ok'),
  ];
  return withSession(box, box.wrap({ resume: true, steering: true }), (command) => box.plan(steps(command)));
}

/**
 * Each makes the box of harness.mjs for a test, with:
 *   sh(command), commitAll(), tree()   what the user does in the workspace, and treeOf it
 *   begin(), restart(params)           open a new session, or load it in a new process, as `client` and `sessionId`
 *   turn(command)                      a turn in which the engine runs that command
 *   send(words)                        a prompt; resolves to the text of the reply
 */
export const workspaces = { "stet's own agent": own, 'a wrapped agent': wrapped };
