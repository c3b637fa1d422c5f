-- Lets one connection read a store of format 1 as if 2.sql had run, and changes nothing in the file. So a backup, a
-- read-only store and a store that is waiting for its migration are read by the same queries as any other.

CREATE TEMP VIEW sessions AS
SELECT *, compaction_retry_at AS cooldown_until, real_folder(cwd) AS folder, 0 AS state, 0 AS redactions
FROM main.sessions;
CREATE TEMP VIEW messages AS
SELECT *, attachment_count AS blob_count, NULL AS model, NULL AS fingerprint, NULL AS packed FROM main.messages;
CREATE TEMP VIEW blobs AS SELECT *, NULL AS base, NULL AS packed FROM main.blobs;
CREATE TEMP VIEW file_changes AS
SELECT *, NULL AS before_mode, NULL AS after_mode, NULL AS root FROM main.file_changes;
CREATE TEMP VIEW reactions AS SELECT *, FALSE AS is_told FROM main.reactions;
CREATE TEMP VIEW refusals AS SELECT *, '' AS model FROM main.refusals;

CREATE TEMP TABLE natives (native_id, agent, session, revision, state, time);
CREATE TEMP TABLE sources (path, stamp, sessions);
CREATE TEMP TABLE message_times (time, message);
CREATE TEMP TABLE backlog (name, done, last);
CREATE VIRTUAL TABLE temp.recall USING fts5 (prose, calls, parts, files, content = '', tokenize = 'porter ascii');
