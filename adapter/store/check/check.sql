-- What must hold between the tables. Each query gives the name of its check, and a sentence for each breach.

WITH used (blob) AS (
  SELECT blob FROM attachments UNION SELECT before FROM file_changes UNION SELECT after FROM file_changes
  UNION SELECT pin FROM sessions UNION SELECT base FROM blobs)
SELECT 'blobs', 'Blob #' || blob || ' is missing.' FROM used WHERE blob NOT NULL AND blob NOT IN (SELECT key FROM blobs)
UNION ALL
SELECT 'blobs', 'Blob #' || key || ' belongs to nothing.' FROM (SELECT key FROM blobs EXCEPT SELECT * FROM used);

-- A deleted session (state 2) loses its rows in batches, so the rules about a session leave it out.
SELECT 'counters', 'Session ' || id || ' counts its messages wrongly.' FROM sessions s
WHERE state != 2 AND (message_count, held_count) !=
      (SELECT total(removed_in IS NULL), count(DISTINCT message) FROM entries WHERE session = s.key);

SELECT 'counters', 'Session ' || id || ' counts its tokens or its cost wrongly.' FROM sessions s
WHERE state != 2 AND
      (SELECT total(m.input_tokens) != s.input_tokens + 0.0 OR total(m.output_tokens) != s.output_tokens + 0.0
              OR abs(total(m.cost) - s.cost) > 1e-9 * (1 + s.cost)
       FROM messages m WHERE m.key IN (SELECT message FROM entries WHERE session = s.key));

SELECT 'counters', 'Session ' || id || ' counts its revisions wrongly.' FROM sessions s
WHERE state != 2
  AND (revision, revision) != (SELECT count(*), coalesce(max(number), 0) FROM revisions WHERE session = s.key);

SELECT 'counters', 'The counter of ' || name || ' would give a key out again.'
FROM (SELECT 'sessions' AS name, max(key) AS last FROM sessions UNION ALL SELECT 'messages', max(key) FROM messages)
LEFT JOIN sqlite_sequence USING (name)
WHERE last > coalesce(seq, 0);

SELECT 'history', 'Session #' || session || ' is missing.'
FROM (SELECT session FROM entries UNION SELECT session FROM revisions UNION SELECT session FROM drafts
      UNION SELECT session FROM reactions UNION SELECT session FROM refusals
      UNION SELECT session FROM natives WHERE session)
WHERE session NOT IN (SELECT key FROM sessions);

SELECT 'history', 'Message #' || message || ' is missing.'
FROM (SELECT message FROM entries UNION SELECT message FROM attachments UNION SELECT message FROM file_changes
      UNION SELECT message FROM reactions UNION SELECT message FROM refusals)
WHERE message NOT IN (SELECT key FROM messages);

SELECT 'history', 'Message ' || id || ' belongs to no session.' FROM messages m
WHERE NOT EXISTS (SELECT 1 FROM entries WHERE message = m.key);

SELECT 'history', 'Session ' || id || ' has unreadable settings.' FROM sessions WHERE NOT json_valid(settings);

-- A revision sets aside the entries from `kept` to the old count, and adds those from `kept` to the new one.
WITH changes AS (
  SELECT session, number, sum(is_added) AS added, sum(NOT is_added) AS removed, min(position) AS first,
         max(iif(is_added, position, -1)) AS last_added, max(iif(is_added, -1, position)) AS last_removed
  FROM (SELECT session, added_in AS number, position, TRUE AS is_added FROM entries
        UNION ALL SELECT session, removed_in, position, FALSE FROM entries WHERE removed_in NOT NULL)
  GROUP BY session, number)
SELECT 'history', 'Session ' || id || ': revision ' || number || ' does not match its entries.'
FROM (SELECT *, lag(message_count, 1, 0) OVER (PARTITION BY session ORDER BY number) AS old_count FROM revisions) r
JOIN sessions s ON s.key = r.session AND s.state != 2 LEFT JOIN changes USING (session, number)
WHERE first IS NOT kept OR added != r.message_count - kept OR last_added >= r.message_count
   OR removed != old_count - kept OR last_removed >= old_count;

SELECT 'history', 'Session ' || id || ': position ' || position || ' has a broken history.'
FROM entries e JOIN sessions s ON s.key = e.session AND s.state != 2
WHERE removed_in <= added_in OR added_in NOT BETWEEN 1 AND s.revision OR removed_in > s.revision
   OR EXISTS (SELECT 1 FROM entries later
              WHERE (later.session, later.position) = (e.session, e.position) AND later.added_in > e.added_in
                AND (e.removed_in IS NULL OR later.added_in < e.removed_in));

-- Each message has one place in it, and the places count up from 0.
SELECT 'history', 'Session ' || id || ' has gaps or repeats in its audit view.'
FROM entries JOIN sessions s ON s.key = session AND s.state != 2
GROUP BY session
HAVING count(sequence) != count(DISTINCT message)
    OR count(sequence) != count(DISTINCT iif(sequence IS NULL, NULL, message))
    OR count(sequence) != count(DISTINCT sequence) OR count(sequence) != max(sequence) + 1;

SELECT 'history', 'Session ' || s.id || ': position ' || position || ' does not match its message.'
FROM entries e CROSS JOIN messages m ON m.key = e.message JOIN sessions s ON s.key = e.session AND s.state != 2
WHERE e.external_id IS NOT m.external_id OR e.has_plan != m.has_plan
   OR (context_from NOT NULL) != (role = 'summary') OR context_from NOT BETWEEN 0 AND position;
