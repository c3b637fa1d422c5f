-- The counts of the report, by name.

WITH loss AS (
  SELECT EXISTS (SELECT 1 FROM whole_in_store
                 WHERE name IN ('messages', 'sqlite_autoindex_messages_1', 'entries', 'entries_by_message')) AS is_known,
         (SELECT count(*) FROM lost_messages) AS seen,
         -- Of some messages nothing is left but the count in their session's row.
         (SELECT total(held_count) FROM found_sessions WHERE source = 0 AND parent_kind IS NOT 'fork')
           - (SELECT count(*) FROM messages) AS counted)
SELECT 'sessions', count(*) FROM sessions
UNION ALL SELECT 'messages', count(*) FROM messages
UNION ALL SELECT 'fromBackup', count(*) FROM found_bodies WHERE source = 1 AND id IN (SELECT id FROM messages)
UNION ALL SELECT 'deletedSinceBackup', count(*) FROM deleted_sessions
UNION ALL SELECT 'lostAndFound', count(DISTINCT message) FROM entries
          WHERE session IN (SELECT key FROM sessions WHERE id NOT IN (SELECT id FROM found_sessions))
UNION ALL SELECT 'lostSessions', count(*) FROM known_sessions WHERE id NOT IN (SELECT id FROM sessions)
UNION ALL SELECT 'lostMessages', iif(is_known, seen, max(seen, counted)) FROM loss
UNION ALL SELECT 'lossIsKnown', is_known FROM loss
UNION ALL SELECT 'lostFileChanges', count(*) FROM found_file_changes f LEFT JOIN new_messages USING (source, message)
          WHERE source = 0 AND NOT EXISTS (SELECT 1 FROM file_changes c
                                           WHERE (c.message, c.call, c.path) = (new_message, f.call, f.path));
