-- A dump of a schema at version 1, which every later release must open. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA sample;
CREATE TYPE sample.outcome AS (
	status text,
	place integer
);
CREATE TYPE sample.page_row AS (
	tape bigint,
	id bigint,
	kind text,
	payload bytea,
	meta bytea,
	date text,
	continues_to bigint
);
CREATE FUNCTION sample.admit(_call uuid, _tokens uuid[]) RETURNS sample.outcome
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION sample.append_entries(_call uuid, _tokens uuid[], _name text, _kinds text[], _labels bytea[], _payloads bytea[], _metas bytea[], _dates text[]) RETURNS sample.outcome
    LANGUAGE plpgsql
    SET search_path TO 'sample', 'pg_temp'
    AS $$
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
CREATE FUNCTION sample.change_records(_buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS sample.outcome
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION sample.latest(_tape bigint, _kind text, _label bytea, _before bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN (SELECT id FROM entries WHERE tape = _tape AND kind = _kind AND label = _label AND -id > -_before ORDER BY -id LIMIT 1);
END $$;
CREATE FUNCTION sample.list_records(_bucket bytea, _from bytea, _rows integer, _bytes bigint, OUT id bytea, OUT value bytea, OUT version bigint, OUT continues boolean) RETURNS SETOF record
    LANGUAGE plpgsql STABLE
    SET search_path TO 'sample', 'pg_temp'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    FOR id, value, version IN SELECT r.id, r.value, r.version FROM records AS r WHERE r.bucket = _bucket AND r.id >= _from ORDER BY r.id LOOP
        _rows := _rows - 1;
        _bytes := _bytes - octet_length(value);
        continues := _rows <= 0 OR _bytes <= 0;
        RETURN NEXT;
        EXIT WHEN continues;
    END LOOP;
END $$;
CREATE FUNCTION sample.read_page(_tape bigint, _from bigint, _to bigint, _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF sample.page_row
    LANGUAGE plpgsql STABLE
    SET search_path TO 'sample', 'pg_temp'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION sample.read_tape(_name text, _from_last_anchor boolean, _anchor bytea, _recall bytea[], _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF sample.page_row
    LANGUAGE plpgsql STABLE
    SET search_path TO 'sample', 'pg_temp'
    AS $$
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
CREATE FUNCTION sample.release_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[], _token uuid) RETURNS sample.outcome
    LANGUAGE plpgsql
    SET search_path TO 'sample', 'pg_temp'
    AS $$
DECLARE
    result outcome := write_records(_call, _tokens, _buckets, _ids, _values, _ifs);
BEGIN
    DELETE FROM leases WHERE token = _token;
    RETURN result;
END $$;
CREATE FUNCTION sample.reset_tape(_call uuid, _tokens uuid[], _name text, _archive text) RETURNS sample.outcome
    LANGUAGE plpgsql
    SET search_path TO 'sample', 'pg_temp'
    AS $$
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
CREATE FUNCTION sample.settle(_call uuid, _outcome sample.outcome) RETURNS sample.outcome
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF _outcome.status <> 'done' THEN
        UPDATE receipts SET outcome = _outcome WHERE call = _call;
    END IF;
    RETURN _outcome;
END $$;
CREATE FUNCTION sample.take_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[], _name bytea, _seconds double precision) RETURNS sample.outcome
    LANGUAGE plpgsql
    SET search_path TO 'sample', 'pg_temp'
    AS $$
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
CREATE FUNCTION sample.write_records(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS sample.outcome
    LANGUAGE plpgsql
    SET search_path TO 'sample', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce(admit(_call, _tokens), settle(_call, change_records(_buckets, _ids, _values, _ifs)));
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE sample.entries (
    tape bigint NOT NULL,
    id bigint NOT NULL,
    kind text NOT NULL,
    label bytea,
    payload bytea NOT NULL,
    meta bytea NOT NULL,
    date text NOT NULL
);
CREATE TABLE sample.leases (
    name bytea NOT NULL,
    token uuid NOT NULL,
    expires timestamp with time zone NOT NULL
);
CREATE TABLE sample.receipts (
    call uuid NOT NULL,
    outcome sample.outcome DEFAULT ROW('done'::text, 0) NOT NULL,
    made timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE sample.records (
    bucket bytea NOT NULL,
    id bytea NOT NULL,
    value bytea NOT NULL,
    version bigint NOT NULL
);
CREATE TABLE sample.schema_version (
    version integer
);
CREATE TABLE sample.tapes (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    last_entry bigint NOT NULL,
    last_anchor bigint NOT NULL
);
ALTER TABLE sample.tapes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sample.tapes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO sample.entries VALUES (1, 1, 'event', '\xdee98a637cf28f691967985bad926896e28ae8cdfdf6ef9c400bc56d4a1f93ff', '\x7b226e616d65223a226d6f64656c5f737769746368222c2264617461223a6e756c6c7d', '\x7b7d', '2026-03-01T09:00:01.000000+00:00');
INSERT INTO sample.entries VALUES (1, 2, 'anchor', '\x4e6800f571622ea722e570d410a7089d70e3f7a797ef22b6fc47119015a9a42f', '\x7b226e616d65223a2267726565746564227d', '\x7b7d', '2026-03-01T09:00:02.000000+00:00');
INSERT INTO sample.entries VALUES (1, 3, 'message', NULL, '\x7b22636f6e74656e74223a2022e4bda0e5a5bd227d', '\x7b2272756e5f6964223a2231227d', '2026-03-01T09:00:03.000000+00:00');
INSERT INTO sample.receipts VALUES ('365ce688-80ce-474b-9480-fe20f3bb18db', '(done,0)', '2027-01-02 08:36:34.806841+00');
INSERT INTO sample.receipts VALUES ('d6c36ee4-9421-4e9a-81e1-f7be89d94ba4', '(done,0)', '2027-01-02 08:36:34.809876+00');
INSERT INTO sample.records VALUES ('\x7363686564756c65', '\x6a6f622f31', '\x7b2263726f6e223a22302039202a202a2031227d', 2);
INSERT INTO sample.schema_version VALUES (1);
INSERT INTO sample.tapes OVERRIDING SYSTEM VALUE VALUES (1, 't', 3, 2);
SELECT pg_catalog.setval('sample.tapes_id_seq', 1, true);
ALTER TABLE ONLY sample.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (tape, id);
ALTER TABLE ONLY sample.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sample.leases
    ADD CONSTRAINT leases_token_key UNIQUE (token);
ALTER TABLE ONLY sample.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (call);
ALTER TABLE ONLY sample.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (bucket, id);
ALTER TABLE ONLY sample.tapes
    ADD CONSTRAINT tapes_name_key UNIQUE (name);
ALTER TABLE ONLY sample.tapes
    ADD CONSTRAINT tapes_pkey PRIMARY KEY (id);
CREATE INDEX entries_by_label ON sample.entries USING btree (tape, kind, label, ((- id))) WHERE (label IS NOT NULL);
CREATE INDEX receipts_by_age ON sample.receipts USING btree (made);
ALTER TABLE ONLY sample.entries
    ADD CONSTRAINT entries_tape_fkey FOREIGN KEY (tape) REFERENCES sample.tapes(id) ON DELETE CASCADE;
