-- Format 1 of the store. Times are milliseconds since 1970. docs/store.md tells how the tables work together.

CREATE TABLE sessions (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  cwd TEXT NOT NULL,
  title TEXT,
  title_is_fixed INTEGER NOT NULL DEFAULT 0, -- the user chose it
  agent TEXT NOT NULL,
  parent TEXT,                               -- an id, not a key: a fork outlives its parent
  parent_kind TEXT CHECK (parent_kind IN ('fork', 'delegate', 'import')),
  archived INTEGER NOT NULL DEFAULT 0,
  created_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL,
  revision INTEGER NOT NULL DEFAULT 0,
  message_count INTEGER NOT NULL DEFAULT 0,  -- live entries
  held_count INTEGER NOT NULL DEFAULT 0,     -- distinct messages ever held; the three sums are over these
  input_tokens INTEGER NOT NULL DEFAULT 0,
  output_tokens INTEGER NOT NULL DEFAULT 0,
  cost REAL NOT NULL DEFAULT 0,
  compaction_failures INTEGER NOT NULL DEFAULT 0,
  compaction_retry_at INTEGER NOT NULL DEFAULT 0,
  pin INTEGER,                               -- blobs.key of the system prompt and the tool list
  settings TEXT NOT NULL DEFAULT '{}'        -- JSON: mode, model, remembered permissions and the like
) STRICT;
CREATE INDEX sessions_by_activity ON sessions (updated_at);
CREATE INDEX sessions_by_cwd ON sessions (cwd, updated_at);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_pin ON sessions (pin) WHERE pin IS NOT NULL;

-- Immutable. The columns before the checksum repeat what queries need of the body.
CREATE TABLE messages (
  key INTEGER PRIMARY KEY AUTOINCREMENT,     -- never reused, since the search index refers to it
  id TEXT NOT NULL UNIQUE,
  role TEXT NOT NULL,
  audience TEXT,                             -- 'user' or 'assistant' when hidden from the other
  external_id TEXT,
  keep_from TEXT,
  has_plan INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  cost REAL NOT NULL,
  attachment_count INTEGER NOT NULL,
  word_count INTEGER NOT NULL,
  checksum INTEGER NOT NULL,                 -- XXH3-64 of the body
  body TEXT NOT NULL
) STRICT;

-- A message stands at a position in the revisions from added_in up to, but not including, removed_in.
CREATE TABLE entries (
  session INTEGER NOT NULL,
  position INTEGER NOT NULL,
  added_in INTEGER NOT NULL,
  removed_in INTEGER,
  message INTEGER NOT NULL,
  sequence INTEGER,                          -- the order of the audit view; NULL if the session held it before
  external_id TEXT,
  context_from INTEGER,                      -- of a summary: the first position that the model sees in full
  has_plan INTEGER NOT NULL,
  PRIMARY KEY (session, position, added_in)
) STRICT, WITHOUT ROWID;
CREATE INDEX entries_by_message ON entries (message, session);
CREATE INDEX entries_by_sequence ON entries (session, sequence) WHERE sequence IS NOT NULL;
CREATE INDEX entries_by_external_id ON entries (session, external_id) WHERE external_id IS NOT NULL;
CREATE INDEX entries_of_summaries ON entries (session, position) WHERE context_from IS NOT NULL;
CREATE INDEX entries_of_plans ON entries (session, position) WHERE has_plan;

-- Each revision kept the first `kept` entries of the one before, and added the rest.
CREATE TABLE revisions (
  session INTEGER NOT NULL,
  number INTEGER NOT NULL,
  cause TEXT NOT NULL,
  time INTEGER NOT NULL,
  kept INTEGER NOT NULL,
  message_count INTEGER NOT NULL,
  PRIMARY KEY (session, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
  key INTEGER PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,                 -- SHA-256
  data BLOB NOT NULL
) STRICT;

-- The base64 of a large content block. In the body that field is an empty string.
CREATE TABLE attachments (
  message INTEGER NOT NULL,
  block INTEGER NOT NULL,
  blob INTEGER NOT NULL,
  PRIMARY KEY (message, block)
) STRICT, WITHOUT ROWID;
CREATE INDEX attachments_by_blob ON attachments (blob);

-- A file around one tool call of an assistant message. A NULL blob means that there was no file.
CREATE TABLE file_changes (
  message INTEGER NOT NULL,
  call INTEGER NOT NULL,
  path TEXT NOT NULL,
  before INTEGER,
  after INTEGER,
  PRIMARY KEY (message, call, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX file_changes_by_before ON file_changes (before);
CREATE INDEX file_changes_by_after ON file_changes (after);

-- A message while it streams. Part 0 is its JSON so far (the last one counts), 1 is text, 2 is reasoning.
CREATE TABLE drafts (
  session INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  message_id TEXT NOT NULL,
  part INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (session, sequence)
) STRICT, WITHOUT ROWID;

CREATE TABLE reactions (
  session INTEGER NOT NULL,
  message INTEGER NOT NULL,
  author TEXT NOT NULL,
  emoji TEXT NOT NULL,
  time INTEGER NOT NULL,
  PRIMARY KEY (session, message, author)
) STRICT, WITHOUT ROWID;

CREATE TABLE refusals (
  session INTEGER NOT NULL,
  message INTEGER NOT NULL,
  kinds INTEGER NOT NULL,                    -- bits: 1 images, 2 reasoning, 4 reasoning bound to an old prefix
  PRIMARY KEY (session, message)
) STRICT, WITHOUT ROWID;

-- The folded words of each message, by messages.key. The text itself is not stored again.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', columnsize = 0, tokenize = 'ascii');
