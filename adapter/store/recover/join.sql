-- Joins what was found in the store (source 0) and in the backup (source 1) by ids, since their keys may differ.

-- A row knows its own id better than an index does.
REPLACE INTO found_names SELECT source, 'session', key, id FROM found_sessions;

-- A base may come from either source, since it is named by its hash.
INSERT OR IGNORE INTO found_blobs
SELECT d.hash, content_if_intact(d.hash, NULL, d.packed, b.data) FROM found_differences d
CROSS JOIN blob_hashes n ON (n.source, n.key) = (d.source, d.base) CROSS JOIN found_blobs b ON b.hash = n.hash;

-- A session that was deleted but not yet swept, or never finished, goes with the messages that only it holds.
CREATE TABLE scratch.hidden_sessions AS SELECT source, key FROM found_sessions WHERE state IN (1, 2);
CREATE TABLE scratch.hidden_messages AS
SELECT source, message FROM found_entries GROUP BY source, message HAVING min((source, session) IN hidden_sessions);
DELETE FROM found_bodies WHERE (source, key) IN hidden_messages;
DELETE FROM found_file_changes WHERE (source, message) IN hidden_messages;
DELETE FROM found_entries WHERE (source, session) IN hidden_sessions;
DELETE FROM found_sessions WHERE (source, key) IN hidden_sessions;
DELETE FROM found_names WHERE (kind = 'message' AND (source, key) IN hidden_messages)
                           OR (kind = 'session' AND (source, key) IN hidden_sessions);
INSERT INTO found_last_keys SELECT source, 'sessions', key FROM hidden_sessions;

-- Three integers could be many things. They are an attachment if another row has them in the order of its index.
INSERT INTO found_attachments
SELECT t.* FROM found_triples t
JOIN found_triples i ON (i.source, i.a, i.b, i.c) = (t.source, t.c, t.a, t.b) AND i.rowid != t.rowid;

-- What the store itself still knows that it held.
CREATE TABLE scratch.known_sessions AS SELECT id FROM session_ids WHERE source = 0;
CREATE TABLE scratch.known_messages AS
SELECT key FROM message_ids WHERE source = 0 UNION SELECT message FROM found_entries WHERE source = 0;

-- Keys are never used twice, so they mean the same in a store and its backups. After a recovery they do not.
CREATE TABLE scratch.key_conflicts AS
SELECT key FROM found_names WHERE kind != 'blob' GROUP BY kind, key HAVING min(name) != max(name) LIMIT 1;

-- A session that the store once had, and provably has no more, was deleted on purpose.
CREATE TABLE scratch.deleted_sessions AS
SELECT id FROM session_ids
WHERE source = 1 AND id NOT IN known_sessions
  AND key NOT IN (SELECT session FROM found_entries WHERE source = 0)
  AND key <= (SELECT max(key) FROM (SELECT key FROM session_ids WHERE source = 0
                                    UNION SELECT key FROM found_last_keys WHERE source = 0 AND name = 'sessions'))
  AND ('sessions' IN whole_in_store OR 'sqlite_autoindex_sessions_1' IN whole_in_store)
  AND NOT EXISTS (SELECT 1 FROM key_conflicts);

-- A key that has lost its id takes the backup's. Failing that, a session gets a new one.
INSERT OR IGNORE INTO found_names
SELECT 0, kind, key, name FROM found_names
WHERE source = 1 AND kind != 'blob' AND NOT EXISTS (SELECT 1 FROM key_conflicts);
INSERT OR IGNORE INTO found_names
SELECT source, 'session', session, new_id() FROM (SELECT DISTINCT source, session FROM found_entries);

CREATE TABLE scratch.named_entries (
  session, added_in, position, source, removed_in, message, context_from,
  PRIMARY KEY (session, added_in, position, source)) WITHOUT ROWID;
INSERT OR IGNORE INTO named_entries
SELECT s.id, added_in, position, f.source, removed_in, m.id, context_from FROM found_entries f
JOIN session_ids s ON (s.source, s.key) = (f.source, f.session)
LEFT JOIN message_ids m ON (m.source, m.key) = (f.source, f.message);

CREATE TABLE scratch.named_revisions (
  session, number, source, cause, time, kept,
  PRIMARY KEY (session, number, source)) WITHOUT ROWID;
INSERT OR IGNORE INTO named_revisions
SELECT s.id, number, f.source, cause, time, kept FROM found_revisions f
JOIN session_ids s ON (s.source, s.key) = (f.source, f.session);

-- No checksum ties a blob to its message, so the table, its index and the backup vote. A tie loses the
-- attachment, which is better than a wrong one.
CREATE TABLE scratch.votes (message, block, hash, count, PRIMARY KEY (message, block, hash));
INSERT INTO votes
SELECT m.id, block, b.hash, count(*) FROM found_attachments f
JOIN message_ids m ON (m.source, m.key) = (f.source, f.message)
LEFT JOIN blob_hashes b ON (b.source, b.key) = (f.source, f.blob)
GROUP BY m.id, block, b.hash;
CREATE VIEW scratch.named_attachments AS
SELECT message, block, hash FROM votes v
WHERE NOT EXISTS (SELECT 1 FROM votes
                  WHERE (message, block) = (v.message, v.block) AND hash != v.hash AND count >= v.count);

-- Where the backup tells another history of a session, it gives only bodies.
CREATE TABLE scratch.unwanted AS
SELECT id FROM deleted_sessions
UNION SELECT session FROM named_entries GROUP BY session, added_in, position HAVING min(message) != max(message)
UNION SELECT session FROM named_revisions GROUP BY session, number HAVING min(time) != max(time);
DELETE FROM named_entries WHERE source = 1 AND session IN unwanted;
DELETE FROM named_revisions WHERE source = 1 AND session IN unwanted;
DELETE FROM found_sessions WHERE id IN deleted_sessions;

-- A revision shows in the entries that it added and set aside. As source 2, this counts only if its row is gone.
INSERT INTO named_revisions
SELECT session, number, 2, 'salvage', NULL, min(position)
FROM (SELECT session, added_in AS number, position FROM named_entries
      UNION ALL SELECT session, removed_in, position FROM named_entries WHERE removed_in > added_in)
GROUP BY session, number;

-- The sessions to rebuild: those with a row or an entry.
CREATE TABLE scratch.named_sessions (id PRIMARY KEY, key, cwd, is_only_in_backup);
INSERT OR IGNORE INTO named_sessions
SELECT id, key, cwd,
       id NOT IN known_sessions AND NOT EXISTS (SELECT 1 FROM named_entries WHERE session = s.id AND source = 0)
FROM session_ids s LEFT JOIN found_folders f ON (f.source, f.session) = (s.source, s.key)
WHERE id IN (SELECT id FROM found_sessions) OR id IN (SELECT session FROM named_entries)
ORDER BY s.source;
