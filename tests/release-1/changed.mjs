// The tests of release 1 that fail today, by title, and why. docs/upgrading.md tells users of the results.

/** Release 1 expected a wrong result. */
const corrected = {
  'AGENTS.md files are read from the repository root down, however they were saved':
    'an empty `.git` folder is no repository, as for git',
  'a turn that the model refused stays in the history, but is not sent again, nor summarised':
    'the model is told that a turn is left out',
  "a delegate works in a hidden session under its parent's permissions, and its edits can be undone":
    'a file that undo removes is listed as removed',
  "an undo, in a fork too, counts a delegate's commands and spares a change between two of its edits":
    'a file that undo removes is listed as removed',
  'Zed: a failure is an error that holds the advice, never a refusal': "Zed would print an error's `data`",
  'rewind lists the prompts and goes back to one, and history shows the way back': '/history has one row for a turn',
  'openai-compatible: reasoning that was cut before its signature does not go back': 'the reply is asked for again',
  'anthropic: reasoning that was cut before its signature does not go back': 'the reply is asked for again',
  'openai: reasoning that was cut before its signature does not go back': 'the reply is asked for again',
  "after a crash in mid-turn the agent's own session is not trusted": "the agent's own session goes on",
  'after a crash its words are kept, and the next prompt starts it, set up as before':
    "the agent's own session goes on",
  'two processes make one history, and one turn runs at a time': 'an agent is handed only the turns that it missed',
  'the next agent learns what each call was given and what came of it, and a replay stays as it was':
    'an agent is handed only the turns that it missed',
  'a long account keeps the start and the end within its bound': 'an agent is handed only the turns that it missed',
};

/** The test takes a list to be complete, and it has grown. */
const added = {
  'INIT-002 208: asked for version 1, it answers in version 1': 'the answer has a `_meta`',
  'MODES-001 002, ERROR-004 007: modes': 'the mode `sandbox`',
  '"always" answers survive a restart, and cover nothing more': 'the option `allow_project`',
  'an export fits its schema, and comes back through a pipe as the same bytes': 'a session has `natives`',
  'a command that was not allowed is not said to have run': '`plan` runs commands, where there is a sandbox',
};

/** The test reaches into the store with SQL, and so knows format 1. */
const notBlackBox = {
  'a store from a newer stet is refused untouched': 'it takes format 2 for a newer one',
  'the end of input saves a reply, ends a command, and exits with 0': 'bodies are compressed',
  'SIGTERM saves a reply, ends a command, and exits with 0': 'bodies are compressed',
  'an editor that is gone saves a reply, ends a command, and exits with 0': 'bodies are compressed',
};

const MERGED = 'a merge of the index changes a dump';

/** These look at the store's files too, and fail only if stet gets idle in between. tests/interop has them mended. */
export const raced = {
  'a save whose last message is bad changes nothing, on disk or in memory, and the next one works': MERGED,
  'in version 1, each parameter of the wrong type is refused, and changes nothing': MERGED,
  'in version 2, each parameter of the wrong type is refused, and changes nothing': MERGED,
  'a full disk stops the turn and says so, and saving goes on when there is room': 'a checkpoint makes room in the log',
};

export const changed = { ...corrected, ...added, ...notBlackBox };
