-- Once the sessions are saved again, puts back what stands beside their messages.

-- From the keys of each source to those of the new store.
CREATE TEMP VIEW new_sessions AS
SELECT source, i.key AS session, s.key AS new_session, n.is_only_in_backup
FROM session_ids i JOIN sessions s USING (id) JOIN named_sessions n USING (id);
CREATE TEMP VIEW new_messages AS
SELECT source, i.key AS message, m.key AS new_message FROM message_ids i JOIN messages m USING (id);

-- The backup is asked only where the store cannot say, so that what was taken back stays so.
INSERT OR IGNORE INTO reactions
SELECT new_session, new_message, author, emoji, time, FALSE FROM found_reactions
JOIN new_sessions USING (source, session) JOIN new_messages USING (source, message)
WHERE (source = 0 OR is_only_in_backup OR 'reactions' NOT IN whole_in_store)
  AND EXISTS (SELECT 1 FROM entries e WHERE (e.message, e.session) = (new_message, new_session))
ORDER BY source;

INSERT OR IGNORE INTO refusals
SELECT new_session, new_message, model, kinds FROM found_refusals
JOIN new_sessions USING (source, session) JOIN new_messages USING (source, message)
WHERE EXISTS (SELECT 1 FROM entries e WHERE (e.message, e.session) = (new_message, new_session))
ORDER BY source;

-- A revision's number means the same only in a session that has lost nothing.
INSERT OR IGNORE INTO natives
SELECT native_id, f.agent, coalesce(new_session, 0),
       iif((s.revision, s.held_count) IN (SELECT revision, held_count FROM found_sessions WHERE id = s.id),
           f.revision, NULL), f.state, time
FROM found_natives f LEFT JOIN new_sessions USING (source, session) LEFT JOIN sessions s ON s.key = new_session
WHERE new_session NOT NULL OR (session = 0 AND source = 0)
ORDER BY source;

INSERT OR IGNORE INTO drafts
SELECT new_session, sequence, message_id, part, data FROM found_drafts JOIN new_sessions USING (source, session)
WHERE (source = 0 OR is_only_in_backup) AND message_id NOT IN (SELECT id FROM messages);

-- A change with one side lost is dropped, since a NULL would tell an undo to remove the file.
CREATE TABLE scratch.named_changes AS
SELECT new_message, call, path, b.hash AS before, a.hash AS after, before_mode, after_mode, root, min(f.source)
FROM found_file_changes f JOIN new_messages USING (source, message)
LEFT JOIN blob_hashes b ON (b.source, b.key) = (f.source, f.before)
LEFT JOIN blob_hashes a ON (a.source, a.key) = (f.source, f.after)
WHERE (f.before IS NULL OR b.hash IN (SELECT hash FROM found_blobs))
  AND (f.after IS NULL OR a.hash IN (SELECT hash FROM found_blobs))
GROUP BY new_message, call, path;

CREATE TABLE scratch.named_pins AS
SELECT id, hash, min(f.source) FROM found_sessions f
LEFT JOIN blob_hashes b ON (b.source, b.key) = (f.source, f.pin)
WHERE pin IS NULL OR hash IN (SELECT hash FROM found_blobs)
GROUP BY id;

-- As they are, in the order in which they were stored. The backlog then compresses them.
INSERT OR IGNORE INTO blobs (hash, data)
SELECT hash, data FROM found_blobs
WHERE hash IN (SELECT before FROM named_changes UNION SELECT after FROM named_changes
               UNION SELECT hash FROM named_pins)
ORDER BY rowid;
INSERT INTO backlog SELECT 'blobs', 0, coalesce(max(key), 0) FROM blobs;
INSERT INTO file_changes
SELECT new_message, call, path, (SELECT key FROM blobs WHERE hash = before), (SELECT key FROM blobs WHERE hash = after),
       before_mode, after_mode, root
FROM named_changes;
UPDATE sessions SET pin = b.key FROM named_pins p JOIN blobs b USING (hash) WHERE p.id = sessions.id;

-- For the report. The id is NULL where only the key is left.
CREATE TABLE scratch.lost_messages AS
SELECT k.key, i.id FROM known_messages k LEFT JOIN message_ids i ON (i.source, i.key) = (0, k.key)
WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = i.id);
