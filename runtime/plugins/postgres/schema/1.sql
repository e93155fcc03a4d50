-- Tapes, records and leases. Every call of a store is one statement, which for
-- all but the simplest is one of the functions below. So a call is one round
-- trip, and a process that stalls holds no lock.

CREATE TABLE tapes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text COLLATE "C" NOT NULL UNIQUE,
    last_entry  bigint NOT NULL,
    last_anchor bigint NOT NULL -- 0 without one
);

-- Payload and meta are bytes: jsonb would reorder keys and refuse \u0000, and text would reject invalid UTF-8.
CREATE TABLE entries (
    tape    bigint NOT NULL REFERENCES tapes ON DELETE CASCADE,
    id      bigint NOT NULL,
    kind    text NOT NULL,
    label   bytea, -- SHA-256 of the name of an anchor or an event, which may be too long for an index
    payload bytea NOT NULL,
    meta    bytea NOT NULL,
    date    text NOT NULL,
    PRIMARY KEY (tape, id)
);

-- Ordering by -id keeps the planner from walking the primary key backward in search of a label that is not there.
CREATE INDEX entries_by_label ON entries (tape, kind, label, (-id)) WHERE label IS NOT NULL;

CREATE TABLE records (
    bucket  bytea NOT NULL,
    id      bytea NOT NULL,
    value   bytea NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (bucket, id)
);

-- token is a fencing token: a write under the lease succeeds only while the row still has it.
CREATE TABLE leases (
    name    bytea PRIMARY KEY,
    token   uuid NOT NULL UNIQUE,
    expires timestamptz NOT NULL
);

-- The result of a write: done, empty, held, conflict or lost. place is the 1-based index of the conflicting change or lost token.
CREATE TYPE outcome AS (status text, place integer);

-- A receipt makes a write idempotent: a retry with the same call ID returns the first outcome and writes nothing.
CREATE TABLE receipts (
    call    uuid PRIMARY KEY,
    outcome outcome NOT NULL DEFAULT ('done', 0),
    made    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX receipts_by_age ON receipts (made);

-- settle records the outcome of a call, and returns it.
CREATE FUNCTION settle(_call uuid, _outcome outcome) RETURNS outcome
LANGUAGE plpgsql AS $$
BEGIN
    IF _outcome.status <> 'done' THEN
        UPDATE receipts SET outcome = _outcome WHERE call = _call;
    END IF;
    RETURN _outcome;
END $$;

-- admit starts a write. It returns an outcome if the write must not proceed: _call
-- is a duplicate, or one of _tokens is lost. Otherwise it returns null, and locks
-- those leases against takeover until the write has committed.
CREATE FUNCTION admit(_call uuid, _tokens uuid[]) RETURNS outcome
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO receipts (call) VALUES (_call) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN (SELECT outcome FROM receipts WHERE call = _call);
    END IF;
    IF random() < 0.01 THEN
        DELETE FROM receipts WHERE call = ANY (ARRAY(
            SELECT call FROM receipts WHERE made < now() - interval '10 minutes' ORDER BY made LIMIT 1000 FOR UPDATE SKIP LOCKED));
        DELETE FROM leases WHERE name = ANY (ARRAY(
            SELECT name FROM leases WHERE expires < now() - interval '10 minutes' LIMIT 1000 FOR UPDATE SKIP LOCKED));
    END IF;
    FOR i IN 1 .. coalesce(cardinality(_tokens), 0) LOOP
        PERFORM FROM leases WHERE token = _tokens[i] FOR KEY SHARE;
        IF NOT FOUND THEN
            RETURN settle(_call, ('lost', i)::outcome);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

-- change_records makes changes in order, up to the first conflict. A null value
-- deletes, and an expected version of -1 is any.
CREATE FUNCTION change_records(_buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS outcome
LANGUAGE plpgsql AS $$
DECLARE
    c record;
BEGIN
    FOR c IN SELECT * FROM unnest(_buckets, _ids, _values, _ifs) WITH ORDINALITY AS u (bucket, id, value, expected, place) LOOP
        IF c.value IS NULL AND c.expected = 0 THEN
            PERFORM WHERE NOT EXISTS (SELECT FROM records WHERE bucket = c.bucket AND id = c.id);
        ELSIF c.value IS NULL THEN
            DELETE FROM records WHERE bucket = c.bucket AND id = c.id AND c.expected IN (-1, version);
        ELSIF c.expected IN (-1, 0) THEN
            INSERT INTO records AS r VALUES (c.bucket, c.id, c.value, 1)
            ON CONFLICT (bucket, id) DO UPDATE SET value = excluded.value, version = r.version + 1 WHERE c.expected = -1;
        ELSE
            UPDATE records SET value = c.value, version = version + 1 WHERE bucket = c.bucket AND id = c.id AND version = c.expected;
        END IF;
        IF NOT FOUND AND c.expected <> -1 THEN
            RETURN ('conflict', c.place)::outcome;
        END IF;
    END LOOP;
    RETURN ('done', 0)::outcome;
END $$;

CREATE FUNCTION write_records(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS outcome
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN coalesce(admit(_call, _tokens), settle(_call, change_records(_buckets, _ids, _values, _ifs)));
END $$;

-- take_lease makes the call's id the lease's token.
CREATE FUNCTION take_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[],
    _name bytea, _seconds double precision) RETURNS outcome
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    result outcome := admit(_call, _tokens);
    term interval := make_interval(secs => _seconds);
BEGIN
    IF result.status = 'done' THEN -- The caller counts the term from this attempt.
        UPDATE leases SET expires = clock_timestamp() + term WHERE token = _call;
        RETURN CASE WHEN FOUND THEN result ELSE ('held', 0)::outcome END;
    ELSIF result.status IS NOT NULL THEN
        RETURN result;
    END IF;
    INSERT INTO leases AS l VALUES (_name, _call, clock_timestamp() + term)
    ON CONFLICT (name) DO UPDATE SET token = _call, expires = clock_timestamp() + term WHERE l.expires <= clock_timestamp();
    IF NOT FOUND THEN
        SET LOCAL synchronous_commit = off; -- Those who wait for a lease ask often, and change nothing.
        RETURN settle(_call, ('held', 0)::outcome);
    END IF;
    result := change_records(_buckets, _ids, _values, _ifs);
    IF result.status <> 'done' THEN
        DELETE FROM leases WHERE token = _call;
    END IF;
    RETURN settle(_call, result);
END $$;

CREATE FUNCTION release_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[],
    _token uuid) RETURNS outcome
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    result outcome := write_records(_call, _tokens, _buckets, _ids, _values, _ifs);
BEGIN
    DELETE FROM leases WHERE token = _token;
    RETURN result;
END $$;

CREATE FUNCTION append_entries(_call uuid, _tokens uuid[], _name text,
    _kinds text[], _labels bytea[], _payloads bytea[], _metas bytea[], _dates text[]) RETURNS outcome
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    result outcome := admit(_call, _tokens);
    added bigint := cardinality(_kinds);
    anchor bigint := (SELECT max(place) FROM unnest(array_positions(_kinds, 'anchor')) AS place);
    _tape bigint;
    base bigint;
BEGIN
    IF result.status IS NOT NULL THEN
        RETURN result;
    END IF;
    INSERT INTO tapes AS t (name, last_entry, last_anchor) VALUES (_name, added, coalesce(anchor, 0))
    ON CONFLICT (name) DO UPDATE SET last_entry = t.last_entry + added, last_anchor = coalesce(t.last_entry + anchor, t.last_anchor)
    RETURNING id, last_entry - added INTO _tape, base;
    INSERT INTO entries
    SELECT _tape, base + place, kind, label, payload, meta, date
    FROM unnest(_kinds, _labels, _payloads, _metas, _dates) WITH ORDINALITY AS u (kind, label, payload, meta, date, place);
    RETURN ('done', 0)::outcome;
END $$;

-- reset_tape renames a tape or, with an empty new name, deletes it.
CREATE FUNCTION reset_tape(_call uuid, _tokens uuid[], _name text, _archive text) RETURNS outcome
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    result outcome := admit(_call, _tokens);
BEGIN
    IF result.status IS NOT NULL THEN
        RETURN result;
    ELSIF _archive = '' THEN
        DELETE FROM tapes WHERE name = _name;
    ELSE
        UPDATE tapes SET name = _archive WHERE name = _name;
    END IF;
    RETURN settle(_call, (CASE WHEN FOUND THEN 'done' ELSE 'empty' END, 0)::outcome);
END $$;

-- A row of a page of entries. If the page is full, its last row has the tape's last id at the time of the first page.
CREATE TYPE page_row AS (tape bigint, id bigint, kind text, payload bytea, meta bytea, date text, continues_to bigint);

-- read_page returns entries from one id to another, up to _rows rows or _bytes bytes.
-- With sorting off, the planner reads them in the order of the index, and only as far as is needed.
CREATE FUNCTION read_page(_tape bigint, _from bigint, _to bigint, _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF page_row
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_sort = off SET jit = off AS $$
DECLARE
    r page_row;
BEGIN
    IF NOT EXISTS (SELECT FROM tapes WHERE id = _tape) THEN
        RAISE 'the tape was reset' USING ERRCODE = 'TP002';
    END IF;
    FOR r IN
        SELECT tape, id, kind, payload, meta, date, 0 FROM entries
        WHERE tape = _tape AND id BETWEEN _from AND _to AND (coalesce(cardinality(_kinds), 0) = 0 OR kind = ANY (_kinds))
        ORDER BY id
    LOOP
        _rows := _rows - 1;
        _bytes := _bytes - octet_length(r.payload) - octet_length(r.meta);
        IF (_rows <= 0 OR _bytes <= 0) AND r.id < _to THEN
            r.continues_to := _to;
        END IF;
        RETURN NEXT r;
        EXIT WHEN r.continues_to > 0;
    END LOOP;
END $$;

-- latest returns the id of the last entry of a kind and label that is before an id.
CREATE FUNCTION latest(_tape bigint, _kind text, _label bytea, _before bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SET enable_sort = off SET jit = off AS $$
BEGIN
    RETURN (SELECT id FROM entries WHERE tape = _tape AND kind = _kind AND label = _label AND -id > -_before ORDER BY -id LIMIT 1);
END $$;

-- read_tape returns the carry-over events named in _recall, and the first page from the start.
CREATE FUNCTION read_tape(_name text, _from_last_anchor boolean, _anchor bytea, _recall bytea[],
    _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF page_row
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    t tapes;
    start bigint := 0;
    recalled bigint;
BEGIN
    SELECT * INTO t FROM tapes WHERE name = _name;
    IF _anchor IS NOT NULL THEN
        start := latest(t.id, 'anchor', _anchor, t.last_entry + 1);
        IF start IS NULL THEN
            RAISE 'no such anchor' USING ERRCODE = 'TP001';
        END IF;
    ELSIF t.id IS NULL THEN
        RETURN;
    ELSIF _from_last_anchor THEN
        start := t.last_anchor;
    END IF;
    FOR recalled IN SELECT DISTINCT latest(t.id, 'event', label, start) FROM unnest(_recall) AS label ORDER BY 1 LOOP
        RETURN QUERY SELECT tape, id, kind, payload, meta, date, 0::bigint FROM entries WHERE tape = t.id AND id = recalled;
    END LOOP;
    RETURN QUERY SELECT * FROM read_page(t.id, start, t.last_entry, _kinds, _rows, _bytes);
END $$;

-- list_records returns a bucket's records from an id on, up to _rows rows or _bytes bytes.
CREATE FUNCTION list_records(_bucket bytea, _from bytea, _rows integer, _bytes bigint,
    OUT id bytea, OUT value bytea, OUT version bigint, OUT continues boolean) RETURNS SETOF record
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_sort = off SET jit = off AS $$
BEGIN
    FOR id, value, version IN SELECT r.id, r.value, r.version FROM records AS r WHERE r.bucket = _bucket AND r.id >= _from ORDER BY r.id LOOP
        _rows := _rows - 1;
        _bytes := _bytes - octet_length(value);
        continues := _rows <= 0 OR _bytes <= 0;
        RETURN NEXT;
        EXIT WHEN continues;
    END LOOP;
END $$;
