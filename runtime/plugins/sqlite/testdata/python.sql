-- A database in the layout of the Python store, with two tapes whose ids interleave.
CREATE TABLE tapes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE tape_entries (id INTEGER PRIMARY KEY AUTOINCREMENT, tape_id INTEGER NOT NULL REFERENCES tapes (id) ON DELETE CASCADE,
    kind TEXT NOT NULL, text TEXT, anchor_name TEXT, payload_json TEXT NOT NULL, meta_json TEXT NOT NULL, entry_date TEXT NOT NULL,
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE tape_store_metadata (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tape_entry_vector_index (id INTEGER PRIMARY KEY, tape_id INTEGER NOT NULL REFERENCES tapes (id) ON DELETE CASCADE,
    entry_id INTEGER NOT NULL, kind TEXT NOT NULL, created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, UNIQUE (tape_id, entry_id));
CREATE INDEX idx_tape_entries_kind ON tape_entries (tape_id, kind, id);
CREATE INDEX idx_tape_entries_anchor_name ON tape_entries (tape_id, anchor_name, id) WHERE kind = 'anchor';
CREATE INDEX idx_tape_entries_text ON tape_entries (tape_id, text, id) WHERE text IS NOT NULL;
CREATE INDEX idx_tape_entry_vector_index_lookup ON tape_entry_vector_index (tape_id, kind, entry_id);

INSERT INTO tapes (id, name) VALUES (1, 't'), (2, 'embedded');
INSERT INTO tape_entries (tape_id, kind, text, anchor_name, payload_json, meta_json, entry_date) VALUES
    (1, 'event', 'model_switch', NULL, '{"name": "model_switch", "data": {}}', '{}', '2026-03-01T09:00:01+00:00'),
    (2, 'message', 'hello', NULL, '{"content": "hello"}', '{}', '2026-03-01T09:00:02+00:00'),
    (1, 'event', 'score', NULL, '{"name": "score", "data": {"value": NaN}}', '{}', '2026-03-01T09:00:03+00:00'),
    (1, 'anchor', 'greeted', 'greeted', '{"name": "greeted"}', '{}', '2026-03-01T09:00:04+00:00'),
    (1, 'message', '你好', NULL, '{"content": "你好"}', 'null', '2026-03-01T09:00:05+00:00');

-- The Python store's virtual table of embeddings, whose extension we do not have.
INSERT INTO tape_store_metadata VALUES ('vector_dimensions', '3');
INSERT INTO tape_entry_vector_index (tape_id, entry_id, kind) VALUES (2, 2, 'message');
PRAGMA writable_schema = ON;
INSERT INTO sqlite_schema VALUES ('table', 'tape_entry_vectors', 'tape_entry_vectors', 0,
    'CREATE VIRTUAL TABLE tape_entry_vectors USING vec0(embedding float[3])');
PRAGMA writable_schema = RESET;
