-- From format 1 to format 2. The rows of format 1 stay valid as they are, and are
-- compressed and indexed afterwards, in short batches.

-- A process of release 1 reads the format only when it opens the store. These two names are in its every query of a
-- session or a message, so it fails before it can misread a row or save one.
ALTER TABLE sessions RENAME compaction_retry_at TO cooldown_until;
ALTER TABLE messages RENAME attachment_count TO blob_count;

ALTER TABLE sessions ADD folder TEXT;                           -- `cwd`, with its links resolved
ALTER TABLE sessions ADD state INTEGER NOT NULL DEFAULT 0;      -- 0 listed, 1 being built, 2 deleted and not yet swept
ALTER TABLE sessions ADD redactions INTEGER NOT NULL DEFAULT 0; -- how often its messages were rewritten in place
UPDATE sessions SET folder = real_folder(cwd);
CREATE INDEX sessions_by_folder ON sessions (folder, updated_at);
CREATE INDEX sessions_by_state ON sessions (state) WHERE state;
CREATE TRIGGER release_1 BEFORE INSERT ON sessions WHEN new.folder IS NULL
BEGIN SELECT raise(ABORT, 'a newer stet has upgraded it, so restart stet'); END;

ALTER TABLE messages ADD model TEXT;
ALTER TABLE messages ADD fingerprint INTEGER; -- of what it says. NULL: a row of format 1, not yet in `recall`
ALTER TABLE messages ADD packed BLOB;         -- the body, compressed. Then `body` is empty and `checksum` is of this

ALTER TABLE blobs ADD base INTEGER;           -- the blob that `packed` refers to, which has no base itself
ALTER TABLE blobs ADD packed BLOB;            -- the data, compressed. Then `data` is empty
CREATE INDEX blobs_by_base ON blobs (base) WHERE base IS NOT NULL;

-- A mode is st_mode, with the kind of file; the content of a link is its target. NULL: no file, or a regular one
-- whose permissions are not known. A negative one tells why no content was kept.
ALTER TABLE file_changes ADD before_mode INTEGER;
ALTER TABLE file_changes ADD after_mode INTEGER;
ALTER TABLE file_changes ADD root INTEGER;    -- the length of the workspace's folder at the start of `path`
CREATE INDEX file_changes_by_path ON file_changes (path);

ALTER TABLE reactions ADD is_told INTEGER NOT NULL DEFAULT 0; -- the model is known to have heard of it
CREATE INDEX reactions_by_told ON reactions (session, is_told, time, author);

CREATE TEMP TABLE old_refusals AS SELECT * FROM refusals;
DROP TABLE refusals;
CREATE TABLE refusals (
  session INTEGER NOT NULL,
  message INTEGER NOT NULL,
  model TEXT NOT NULL,                       -- empty: no model in particular
  kinds INTEGER NOT NULL,                    -- bits: 1 images, 2 reasoning, 4 reasoning bound to an old prefix
  PRIMARY KEY (session, message, model)
) STRICT, WITHOUT ROWID;
INSERT INTO refusals SELECT session, message, '', kinds FROM old_refusals;
DROP TABLE old_refusals;

-- Another agent's own id for a session, from an import or from wrapping that agent.
CREATE TABLE natives (
  native_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  session INTEGER NOT NULL,                  -- 0: it was deleted, and must not come back by itself
  revision INTEGER,                          -- that the agent's own session holds, if known
  state TEXT NOT NULL,                       -- JSON
  time INTEGER NOT NULL,
  PRIMARY KEY (native_id, agent, session)
) STRICT, WITHOUT ROWID;
CREATE INDEX natives_by_session ON natives (session);
WITH readable AS (SELECT key, agent, updated_at, iif(json_valid(settings), settings, '{}') AS settings FROM sessions),
ids (id, agent, session, revision, time) AS (
  SELECT json_extract(settings, '$.inner.sessionId'), json_extract(settings, '$.inner.agent'), key,
         json_extract(settings, '$.inner.revision'), updated_at FROM readable
  UNION ALL SELECT json_extract(settings, '$.source.id'), agent, key, NULL, updated_at FROM readable)
INSERT OR IGNORE INTO natives SELECT id, agent, session, iif(typeof(revision) = 'integer', revision, NULL), '{}', time
FROM ids WHERE typeof(id) = 'text' AND typeof(agent) = 'text';

-- The files that were imported, so that one that has not changed is not read again.
CREATE TABLE sources (
  path TEXT PRIMARY KEY,
  stamp TEXT NOT NULL,                       -- its size and time, and the importer's version
  sessions TEXT NOT NULL                     -- JSON: the ids that it gave
) STRICT, WITHOUT ROWID;

-- Beside the exact words of `search`, the stems of what people remember; see message/words.h for the columns.
CREATE VIRTUAL TABLE recall USING fts5 (prose, calls, parts, files, content = '', columnsize = 0,
                                        tokenize = 'porter ascii');

-- No save merges an index, short of a crisis: see store/upkeep/index_merge.h.
INSERT INTO search (search, rank) VALUES ('automerge', 0), ('usermerge', 2), ('crisismerge', 256),
  ('hashsize', 4194304);
INSERT INTO recall (recall, rank) VALUES ('automerge', 0), ('usermerge', 2), ('crisismerge', 256),
  ('hashsize', 4194304);

-- For a search between two times. A column and an index of `messages` would make this migration read every row.
CREATE TABLE message_times (
  time INTEGER NOT NULL,                     -- its createdAt
  message INTEGER NOT NULL,
  PRIMARY KEY (time, message)
) STRICT, WITHOUT ROWID;

-- The rows of format 1 that wait to be converted, by key. Empty when none do.
CREATE TABLE backlog (
  name TEXT PRIMARY KEY,                     -- of their table
  done INTEGER NOT NULL,                     -- keys: messages from the last down, blobs from the first up
  last INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO backlog
SELECT name, 0, last
FROM (SELECT 'messages' AS name, max(key) AS last FROM messages UNION ALL SELECT 'blobs', max(key) FROM blobs)
WHERE last NOT NULL;
