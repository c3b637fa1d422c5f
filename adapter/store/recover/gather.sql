-- The rows as they were read from the disk. `source` is 0 for the damaged store and 1 for the backup.

-- The id of a session or a message, or the hash of a blob, by its key.
CREATE TABLE scratch.found_names (source, kind, key, name, PRIMARY KEY (source, kind, key)) WITHOUT ROWID;
CREATE VIEW scratch.session_ids AS SELECT source, key, name AS id FROM found_names WHERE kind = 'session';
CREATE VIEW scratch.message_ids AS SELECT source, key, name AS id FROM found_names WHERE kind = 'message';
CREATE VIEW scratch.blob_hashes AS SELECT source, key, name AS hash FROM found_names WHERE kind = 'blob';

-- Only those that match their checksum or their hash.
CREATE TABLE scratch.found_bodies (id NOT NULL UNIQUE, source, key, blob_count, checksum, body, packed);
CREATE TABLE scratch.found_blobs (hash NOT NULL UNIQUE, data NOT NULL);

-- Blobs that need their base to be read.
CREATE TABLE scratch.found_differences (source, hash, base, packed);

CREATE TABLE scratch.found_sessions (
  source, key, id, cwd, title, title_is_fixed, agent, parent, parent_kind, archived, created_at, updated_at,
  revision, held_count, compaction_failures, cooldown_until, pin, settings, state,
  UNIQUE (id, source));
CREATE TABLE scratch.found_folders (source, session, cwd, PRIMARY KEY (source, session));
CREATE TABLE scratch.found_entries (
  source, session, position, added_in, removed_in, message, context_from,
  PRIMARY KEY (source, session, position, added_in)) WITHOUT ROWID;
CREATE TABLE scratch.found_revisions (
  source, session, number, cause, time, kept,
  PRIMARY KEY (source, session, number)) WITHOUT ROWID;
CREATE TABLE scratch.found_attachments (source, message, block, blob);
CREATE TABLE scratch.found_file_changes (
  source, message, call, path, before, after, before_mode, after_mode, root,
  PRIMARY KEY (source, message, call, path));
CREATE TABLE scratch.found_drafts (source, session, sequence, message_id, part, data);
CREATE TABLE scratch.found_reactions (source, session, message, author, emoji, time);
CREATE TABLE scratch.found_refusals (source, session, message, model, kinds);
CREATE TABLE scratch.found_natives (source, native_id, agent, session, revision, state, time);
CREATE TABLE scratch.found_last_keys (source, name, key);

-- Rows of three integers from pages that no tree leads to.
CREATE TABLE scratch.found_triples (source, a, b, c);

-- The tables and indexes that were read to their last row.
CREATE TABLE scratch.found_whole (source, name);
CREATE VIEW scratch.whole_in_store AS SELECT name FROM found_whole WHERE source = 0;
