-- The layout that the Python store reads and writes. It adds, when it opens the
-- database, the table and the indexes that only it uses.

CREATE TABLE IF NOT EXISTS tapes (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE IF NOT EXISTS tape_entries (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    tape_id      INTEGER NOT NULL REFERENCES tapes (id) ON DELETE CASCADE,
    kind         TEXT NOT NULL,
    text         TEXT,
    anchor_name  TEXT,
    payload_json TEXT NOT NULL,
    meta_json    TEXT NOT NULL,
    entry_date   TEXT NOT NULL,
    created_at   TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE IF NOT EXISTS tape_entry_vector_index (
    id         INTEGER PRIMARY KEY,
    tape_id    INTEGER NOT NULL REFERENCES tapes (id) ON DELETE CASCADE,
    entry_id   INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (tape_id, entry_id)
);

CREATE INDEX IF NOT EXISTS idx_tape_entries_kind ON tape_entries (tape_id, kind, id);
CREATE INDEX IF NOT EXISTS idx_tape_entries_anchor_name ON tape_entries (tape_id, anchor_name, id) WHERE kind = 'anchor';

-- Two indexes of ours, which SQLite keeps current whoever writes: a tape's
-- entries in order, and its events by name. Python may write NaN, which is not JSON.

CREATE INDEX IF NOT EXISTS idx_tape_entries_order ON tape_entries (tape_id, id);
CREATE INDEX IF NOT EXISTS idx_tape_entries_event_name ON tape_entries
    (tape_id, CASE WHEN json_valid(payload_json) THEN json_extract(payload_json, '$.name') END, id)
    WHERE kind = 'event';

PRAGMA user_version = 1;
