--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: team; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA team;


--
-- Name: outcome; Type: TYPE; Schema: team; Owner: -
--

CREATE TYPE team.outcome AS (
	status text,
	place integer
);


--
-- Name: page_row; Type: TYPE; Schema: team; Owner: -
--

CREATE TYPE team.page_row AS (
	tape bigint,
	id bigint,
	kind text,
	payload bytea,
	meta bytea,
	date text,
	continues_to bigint
);


--
-- Name: admit(uuid, uuid[]); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.admit(_call uuid, _tokens uuid[]) RETURNS team.outcome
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


--
-- Name: append_entries(uuid, uuid[], text, text[], bytea[], bytea[], bytea[], text[]); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.append_entries(_call uuid, _tokens uuid[], _name text, _kinds text[], _labels bytea[], _payloads bytea[], _metas bytea[], _dates text[]) RETURNS team.outcome
    LANGUAGE plpgsql
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: change_records(bytea[], bytea[], bytea[], bigint[]); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.change_records(_buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS team.outcome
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


--
-- Name: latest(bigint, text, bytea, bigint); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.latest(_tape bigint, _kind text, _label bytea, _before bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN (SELECT id FROM entries WHERE tape = _tape AND kind = _kind AND label = _label AND -id > -_before ORDER BY -id LIMIT 1);
END $$;


--
-- Name: list_records(bytea, bytea, integer, bigint); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.list_records(_bucket bytea, _from bytea, _rows integer, _bytes bigint, OUT id bytea, OUT value bytea, OUT version bigint, OUT continues boolean) RETURNS SETOF record
    LANGUAGE plpgsql STABLE
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: read_page(bigint, bigint, bigint, text[], integer, bigint); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.read_page(_tape bigint, _from bigint, _to bigint, _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF team.page_row
    LANGUAGE plpgsql STABLE
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: read_tape(text, boolean, bytea, bytea[], text[], integer, bigint); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.read_tape(_name text, _from_last_anchor boolean, _anchor bytea, _recall bytea[], _kinds text[], _rows integer, _bytes bigint) RETURNS SETOF team.page_row
    LANGUAGE plpgsql STABLE
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: release_lease(uuid, uuid[], bytea[], bytea[], bytea[], bigint[], uuid); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.release_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[], _token uuid) RETURNS team.outcome
    LANGUAGE plpgsql
    SET search_path TO 'team', 'pg_temp'
    AS $$
DECLARE
    result outcome := write_records(_call, _tokens, _buckets, _ids, _values, _ifs);
BEGIN
    DELETE FROM leases WHERE token = _token;
    RETURN result;
END $$;


--
-- Name: reset_tape(uuid, uuid[], text, text); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.reset_tape(_call uuid, _tokens uuid[], _name text, _archive text) RETURNS team.outcome
    LANGUAGE plpgsql
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: settle(uuid, team.outcome); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.settle(_call uuid, _outcome team.outcome) RETURNS team.outcome
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF _outcome.status <> 'done' THEN
        UPDATE receipts SET outcome = _outcome WHERE call = _call;
    END IF;
    RETURN _outcome;
END $$;


--
-- Name: take_lease(uuid, uuid[], bytea[], bytea[], bytea[], bigint[], bytea, double precision); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.take_lease(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[], _name bytea, _seconds double precision) RETURNS team.outcome
    LANGUAGE plpgsql
    SET search_path TO 'team', 'pg_temp'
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


--
-- Name: write_records(uuid, uuid[], bytea[], bytea[], bytea[], bigint[]); Type: FUNCTION; Schema: team; Owner: -
--

CREATE FUNCTION team.write_records(_call uuid, _tokens uuid[], _buckets bytea[], _ids bytea[], _values bytea[], _ifs bigint[]) RETURNS team.outcome
    LANGUAGE plpgsql
    SET search_path TO 'team', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce(admit(_call, _tokens), settle(_call, change_records(_buckets, _ids, _values, _ifs)));
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: entries; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.entries (
    tape bigint NOT NULL,
    id bigint NOT NULL,
    kind text NOT NULL,
    label bytea,
    payload bytea NOT NULL,
    meta bytea NOT NULL,
    date text NOT NULL
);


--
-- Name: leases; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.leases (
    name bytea NOT NULL,
    token uuid NOT NULL,
    expires timestamp with time zone NOT NULL
);


--
-- Name: receipts; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.receipts (
    call uuid NOT NULL,
    outcome team.outcome DEFAULT ROW('done'::text, 0) NOT NULL,
    made timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: records; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.records (
    bucket bytea NOT NULL,
    id bytea NOT NULL,
    value bytea NOT NULL,
    version bigint NOT NULL
);


--
-- Name: schema_version; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.schema_version (
    version integer
);


--
-- Name: tapes; Type: TABLE; Schema: team; Owner: -
--

CREATE TABLE team.tapes (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    last_entry bigint NOT NULL,
    last_anchor bigint NOT NULL
);


--
-- Name: tapes_id_seq; Type: SEQUENCE; Schema: team; Owner: -
--

ALTER TABLE team.tapes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME team.tapes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: entries; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.entries VALUES (1, 1, 'anchor', '\xb3c6ec81f0864b2036565afbc9137e96d3cd44cb8837f5e189beaf0c5b455ba4', '\x7b226e616d65223a2273657373696f6e2f7374617274222c227374617465223a7b226f776e6572223a2268756d616e227d7d', '\x7b2273657373696f6e5f6964223a22776562686f6f6b3a726f6f6d227d', '2127-01-07T07:55:39.017395+00:00');
INSERT INTO team.entries VALUES (1, 2, 'message', NULL, '\x7b22726f6c65223a2275736572222c22636f6e74656e74223a226368616e6e656c3d24776562686f6f6b7c636861745f69643d726f6f6d5c6e2d2d2d446174653a20323032372d30312d30375430373a35353a33392b30303a30302d2d2d5c6e6265666f7265207468652068616e646f6666227d', '\x7b7d', '2127-01-07T07:55:39.017395+00:00');
INSERT INTO team.entries VALUES (1, 3, 'message', NULL, '\x7b22726f6c65223a22617373697374616e74222c22636f6e74656e74223a226669727374206f7574636f6d6520e29c93227d', '\x7b7d', '2127-01-07T07:55:39.022663+00:00');
INSERT INTO team.entries VALUES (1, 4, 'event', '\xacba25512100f80b56fc3ccd14c65be55d94800cda77585c5f41a887e398f9be', '\x7b226e616d65223a2272756e222c2264617461223a7b22737461747573223a226f6b222c226d6f64656c223a22766c6c6d3a73746f7265642d6d6f64656c222c227573616765223a7b2270726f6d70745f746f6b656e73223a31302c22636f6d706c6574696f6e5f746f6b656e73223a322c22746f74616c5f746f6b656e73223a31327d7d7d', '\x7b7d', '2127-01-07T07:55:39.022663+00:00');
INSERT INTO team.entries VALUES (1, 5, 'anchor', '\xc378d634a0b2319635b4c003ed25edf975a8970e55884111d25e135cd16b77b2', '\x7b226e616d65223a226461792d32222c227374617465223a7b2273756d6d617279223a224974206275696c64732e227d7d', '\x7b7d', '2127-01-07T07:55:39.028244+00:00');
INSERT INTO team.entries VALUES (1, 6, 'event', '\x5d347fd948b66308f502c3f65c8f7e12ff1c5cf8c760bcdfb188ae1ec7b8b618', '\x7b226e616d65223a22636f6d6d616e64222c2264617461223a7b22726177223a22746170652e68616e646f6666206e616d653d6461792d322073756d6d6172793d5c224974206275696c64732e5c22222c226e616d65223a22746170652e68616e646f6666222c22737461747573223a226f6b222c22656c61707365645f6d73223a322c226f7574707574223a2268616e646564206f666620746f206461792d32222c2264617465223a22323132372d30312d30375430373a35353a33392e3032383938332b30303a3030227d7d', '\x7b7d', '2127-01-07T07:55:39.029048+00:00');
INSERT INTO team.entries VALUES (1, 7, 'event', '\x5d347fd948b66308f502c3f65c8f7e12ff1c5cf8c760bcdfb188ae1ec7b8b618', '\x7b226e616d65223a22636f6d6d616e64222c2264617461223a7b22726177223a227363686564756c652e616464205c2252656e6577207468652063657274696669636174655c222061667465725f7365636f6e64733d333135303030303030222c226e616d65223a227363686564756c652e616464222c22737461747573223a226f6b222c22656c61707365645f6d73223a312c226f7574707574223a227363686564756c65643a206639333137376266206e6578743d323033362d31322d33315430343a35353a33392b30313a3030222c2264617465223a22323132372d30312d30375430373a35353a33392e3033333234302b30303a3030227d7d', '\x7b7d', '2127-01-07T07:55:39.033843+00:00');
INSERT INTO team.entries VALUES (1, 8, 'event', '\x5d347fd948b66308f502c3f65c8f7e12ff1c5cf8c760bcdfb188ae1ec7b8b618', '\x7b226e616d65223a22636f6d6d616e64222c2264617461223a7b22726177223a227363686564756c652e616464205c2253756d2075702074686520796561725c222063726f6e3d5c223020392032392032202a5c22222c226e616d65223a227363686564756c652e616464222c22737461747573223a226f6b222c22656c61707365645f6d73223a312c226f7574707574223a227363686564756c65643a203735303563366435206e6578743d323032382d30322d32395430393a30303a30302b30313a3030222c2264617465223a22323132372d30312d30375430373a35353a33392e3033373836382b30303a3030227d7d', '\x7b7d', '2127-01-07T07:55:39.038428+00:00');
INSERT INTO team.entries VALUES (1, 9, 'message', NULL, '\x7b22726f6c65223a2275736572222c22636f6e74656e74223a226368616e6e656c3d24776562686f6f6b7c636861745f69643d726f6f6d5c6e2d2d2d446174653a20323032372d30312d30375430373a35353a33392b30303a30302d2d2d5c6e6c69737420746865206a6f62732c20e4bda0e5a5bd227d', '\x7b7d', '2127-01-07T07:55:39.043405+00:00');
INSERT INTO team.entries VALUES (1, 10, 'tool_call', NULL, '\x7b2263616c6c73223a5b7b226964223a2263616c6c5f31222c2274797065223a2266756e6374696f6e222c2266756e6374696f6e223a7b226e616d65223a227363686564756c655f6c697374222c22617267756d656e7473223a227b7d227d7d5d7d', '\x7b7d', '2127-01-07T07:55:39.045772+00:00');
INSERT INTO team.entries VALUES (1, 11, 'event', '\xacba25512100f80b56fc3ccd14c65be55d94800cda77585c5f41a887e398f9be', '\x7b226e616d65223a2272756e222c2264617461223a7b22737461747573223a226f6b222c226d6f64656c223a22766c6c6d3a73746f7265642d6d6f64656c222c227573616765223a7b2270726f6d70745f746f6b656e73223a31302c22636f6d706c6574696f6e5f746f6b656e73223a322c22746f74616c5f746f6b656e73223a31327d7d7d', '\x7b7d', '2127-01-07T07:55:39.045772+00:00');
INSERT INTO team.entries VALUES (1, 12, 'tool_result', NULL, '\x7b22726573756c7473223a5b223735303563366435206e6578743d323032382d30322d32395430393a30303a30302b30313a3030206d73673d53756d2075702074686520796561725c6e6639333137376266206e6578743d323033362d31322d33315430343a35353a33392b30313a3030206d73673d52656e657720746865206365727469666963617465225d7d', '\x7b7d', '2127-01-07T07:55:39.047018+00:00');
INSERT INTO team.entries VALUES (1, 13, 'message', NULL, '\x7b22726f6c65223a22617373697374616e74222c22636f6e74656e74223a226669727374206f7574636f6d6520e29c93227d', '\x7b7d', '2127-01-07T07:55:39.048847+00:00');
INSERT INTO team.entries VALUES (1, 14, 'event', '\xacba25512100f80b56fc3ccd14c65be55d94800cda77585c5f41a887e398f9be', '\x7b226e616d65223a2272756e222c2264617461223a7b22737461747573223a226f6b222c226d6f64656c223a22766c6c6d3a73746f7265642d6d6f64656c222c227573616765223a7b2270726f6d70745f746f6b656e73223a31302c22636f6d706c6574696f6e5f746f6b656e73223a322c22746f74616c5f746f6b656e73223a31327d7d7d', '\x7b7d', '2127-01-07T07:55:39.048847+00:00');
INSERT INTO team.entries VALUES (11, 1, 'anchor', '\xb3c6ec81f0864b2036565afbc9137e96d3cd44cb8837f5e189beaf0c5b455ba4', '\x7b226e616d65223a2273657373696f6e2f7374617274222c227374617465223a7b226f776e6572223a2268756d616e227d7d', '\x7b2273657373696f6e5f6964223a22776562686f6f6b3a62757379227d', '2127-01-07T07:55:39.054108+00:00');
INSERT INTO team.entries VALUES (11, 2, 'message', NULL, '\x7b22726f6c65223a2275736572222c22636f6e74656e74223a226368616e6e656c3d24776562686f6f6b7c636861745f69643d627573795c6e2d2d2d446174653a20323032372d30312d30375430373a35353a33392b30303a30302d2d2d5c6e68616e67227d', '\x7b7d', '2127-01-07T07:55:39.054108+00:00');


--
-- Data for Name: leases; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.leases VALUES ('\x6b65726e656c2e70726f636573732f364649595952435634484f4c36434e534237534d493447474b53', 'c750ebaf-8f80-4fdf-9429-2f2d12456612', '2027-01-07 07:56:09.009984+00');
INSERT INTO team.leases VALUES ('\x6b65726e656c2e73657373696f6e2f7368617265645f5f32333833396664373531346133643139', 'fc8e41e9-b90a-43fd-a838-5be9bfe9d948', '2027-01-07 07:56:09.053478+00');


--
-- Data for Name: receipts; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.receipts VALUES ('c750ebaf-8f80-4fdf-9429-2f2d12456612', '(done,0)', '2027-01-07 07:55:39.007566+00');
INSERT INTO team.receipts VALUES ('a73a3b20-eaa2-4f97-b2ce-ce38392b6c20', '(done,0)', '2027-01-07 07:55:39.012355+00');
INSERT INTO team.receipts VALUES ('519bfb10-d0d2-44c9-aa05-5af6001f5fc7', '(done,0)', '2027-01-07 07:55:39.016205+00');
INSERT INTO team.receipts VALUES ('c6c5de37-6023-4445-b428-f199f1ca6e55', '(done,0)', '2027-01-07 07:55:39.017511+00');
INSERT INTO team.receipts VALUES ('a98470b9-3115-46ba-8d47-a1a481e387c8', '(done,0)', '2027-01-07 07:55:39.022769+00');
INSERT INTO team.receipts VALUES ('bbe44ab4-9649-4bb4-8bda-97406ae7fa9f', '(done,0)', '2027-01-07 07:55:39.023752+00');
INSERT INTO team.receipts VALUES ('ab408943-aa7d-4ee4-bccb-8b7cf46d98b5', '(done,0)', '2027-01-07 07:55:39.02559+00');
INSERT INTO team.receipts VALUES ('af3a5d99-6621-48fe-ab7f-b73957f5da0f', '(done,0)', '2027-01-07 07:55:39.028339+00');
INSERT INTO team.receipts VALUES ('3477608b-b224-4910-8e24-e3f7c36640e8', '(done,0)', '2027-01-07 07:55:39.029132+00');
INSERT INTO team.receipts VALUES ('84787219-9c1a-4b02-a53c-9bcf88747c20', '(done,0)', '2027-01-07 07:55:39.029683+00');
INSERT INTO team.receipts VALUES ('ec2ffc48-6fe8-42f5-93e4-d1ff02e1d5d9', '(done,0)', '2027-01-07 07:55:39.031327+00');
INSERT INTO team.receipts VALUES ('c8f81394-a8fc-46d9-9a65-afb56aaea657', '(done,0)', '2027-01-07 07:55:39.032401+00');
INSERT INTO team.receipts VALUES ('6489c9e2-a256-4bb6-abdb-9e6cef02f5ee', '(done,0)', '2027-01-07 07:55:39.032831+00');
INSERT INTO team.receipts VALUES ('4f0e9d24-7d46-4c94-95eb-d9a6e31e4908', '(done,0)', '2027-01-07 07:55:39.033955+00');
INSERT INTO team.receipts VALUES ('6c2def0a-6c04-4f4d-bb88-d7431d82cf2d', '(done,0)', '2027-01-07 07:55:39.034506+00');
INSERT INTO team.receipts VALUES ('1825c685-5140-42f5-bdf6-391d50695748', '(done,0)', '2027-01-07 07:55:39.036018+00');
INSERT INTO team.receipts VALUES ('bc70759f-a0a3-4cb7-8b65-70014ab9cc3a', '(done,0)', '2027-01-07 07:55:39.037117+00');
INSERT INTO team.receipts VALUES ('d8d5091b-f417-4bc9-9b5e-0c1c3a7842b0', '(done,0)', '2027-01-07 07:55:39.037518+00');
INSERT INTO team.receipts VALUES ('b969820d-23c8-4f02-a933-4859efb4f651', '(done,0)', '2027-01-07 07:55:39.038528+00');
INSERT INTO team.receipts VALUES ('5cea134a-c67b-4220-9f74-f069509f13e7', '(done,0)', '2027-01-07 07:55:39.039137+00');
INSERT INTO team.receipts VALUES ('47c69c71-e49d-429e-930d-8d34706df09b', '(done,0)', '2027-01-07 07:55:39.041007+00');
INSERT INTO team.receipts VALUES ('db48c31b-5ff9-4ddf-a0da-1e19184e3c3d', '(done,0)', '2027-01-07 07:55:39.041488+00');
INSERT INTO team.receipts VALUES ('2bd34c7a-3e1f-4f4f-a964-ba14137626b8', '(done,0)', '2027-01-07 07:55:39.043495+00');
INSERT INTO team.receipts VALUES ('f98bfd63-439d-441c-bbcd-c6a0f4bb928d', '(done,0)', '2027-01-07 07:55:39.046014+00');
INSERT INTO team.receipts VALUES ('c0108c85-3e4c-457f-9bb1-01c10ed08bd9', '(done,0)', '2027-01-07 07:55:39.047082+00');
INSERT INTO team.receipts VALUES ('1ebfeb32-f90f-4d06-aca7-da4cf3a0f93a', '(done,0)', '2027-01-07 07:55:39.049009+00');
INSERT INTO team.receipts VALUES ('6f461e27-3068-42cd-a3e7-a63159201a15', '(done,0)', '2027-01-07 07:55:39.049547+00');
INSERT INTO team.receipts VALUES ('8b48d5ed-9c08-4c5b-a5d3-f9af7c858cf3', '(done,0)', '2027-01-07 07:55:39.050135+00');
INSERT INTO team.receipts VALUES ('fcba1378-79e2-465b-9cf6-4ffef98d4c0e', '(done,0)', '2027-01-07 07:55:39.050719+00');
INSERT INTO team.receipts VALUES ('10a56b27-7c5e-41b7-be71-c28862a937e1', '(done,0)', '2027-01-07 07:55:39.052728+00');
INSERT INTO team.receipts VALUES ('fc8e41e9-b90a-43fd-a838-5be9bfe9d948', '(done,0)', '2027-01-07 07:55:39.053277+00');
INSERT INTO team.receipts VALUES ('b1c4a847-4555-41de-95a0-0901979f0675', '(done,0)', '2027-01-07 07:55:39.054174+00');
INSERT INTO team.receipts VALUES ('853c630f-f7e5-457a-b712-73f6f2625606', '(done,0)', '2027-01-07 07:55:39.05682+00');
INSERT INTO team.receipts VALUES ('04bd535e-95fa-4504-a28a-adad0d5286ef', '(done,0)', '2027-01-07 07:55:39.057739+00');


--
-- Data for Name: records; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.records VALUES ('\x6b65726e656c2e63686f726573', '\x657870697265', '\x7b22666f726d6174223a312c226174223a22323132372d30312d30375430373a35353a33392e30313231373638385a227d', 1);
INSERT INTO team.records VALUES ('\x7363686564756c652e6a6f6273', '\x6639333137376266', '\x7b22666f726d6174223a312c226964223a226639333137376266222c2273657373696f6e5f6964223a22776562686f6f6b3a726f6f6d222c226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a22726f6f6d222c226f70657261746f72223a747275652c226d657373616765223a2252656e657720746865206365727469666963617465222c2274696d657a6f6e65223a224575726f70652f5061726973222c226e657874223a22323033362d31322d33315430333a35353a33392e3033313838303938315a227d', 1);
INSERT INTO team.records VALUES ('\x7363686564756c652e6a6f6273', '\x3735303563366435', '\x7b22666f726d6174223a312c226964223a223735303563366435222c2273657373696f6e5f6964223a22776562686f6f6b3a726f6f6d222c226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a22726f6f6d222c226f70657261746f72223a747275652c226d657373616765223a2253756d207570207468652079656172222c2263726f6e223a223020392032392032202a222c2274696d657a6f6e65223a224575726f70652f5061726973222c226e657874223a22323032382d30322d32395430383a30303a30305a227d', 1);
INSERT INTO team.records VALUES ('\x7363686564756c652e7374616d70', '\x6a6f6273', '\x7b7d', 2);
INSERT INTO team.records VALUES ('\x6b65726e656c2e6d65737361676573', '\x6536343231366438613761336436343461353736653636643837363063636233', '\x7b22666f726d6174223a312c2270726f6772657373223a22646f6e65222c226174223a22323132372d30312d30375430373a35353a33392e3034393435303837395a222c226d657373616765223a7b226964223a22646f6e652d31222c226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a22726f6f6d222c2273657373696f6e5f6964223a22776562686f6f6b3a726f6f6d222c22636f6e74656e74223a22227d2c226279223a22364649595952435634484f4c36434e534237534d493447474b53222c226f7574707574223a226669727374206f7574636f6d6520e29c93222c227265706c696573223a5b7b226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a22726f6f6d222c2273657373696f6e5f6964223a22776562686f6f6b3a726f6f6d222c22636f6e74656e74223a226669727374206f7574636f6d6520e29c93222c227265706c795f746f223a22646f6e652d31227d5d7d', 3);
INSERT INTO team.records VALUES ('\x6b65726e656c2e6d65737361676573', '\x6566613361353131323964333464666466316535333739333662303934373633', '\x7b22666f726d6174223a312c2270726f6772657373223a22626567756e222c226174223a22323132372d30312d30375430373a35353a33392e3035333136313735345a222c226d657373616765223a7b226964223a22737461727465642d31222c226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a2262757379222c2273657373696f6e5f6964223a22776562686f6f6b3a62757379222c22636f6e74656e74223a22227d2c226279223a22364649595952435634484f4c36434e534237534d493447474b53227d', 2);
INSERT INTO team.records VALUES ('\x6b65726e656c2e6d65737361676573', '\x3265623162383236653762333032366233343035343836373139623934356332', '\x7b22666f726d6174223a312c2270726f6772657373223a2277616974696e67222c226174223a22323132372d30312d30375430373a35353a33392e3035373539353334335a222c226d657373616765223a7b226964223a2277616974696e672d31222c226368616e6e656c223a22776562686f6f6b222c22636861745f6964223a2262757379222c2273657373696f6e5f6964223a22776562686f6f6b3a62757379222c22636f6e74656e74223a227468652077616974696e67206d657373616765222c226f70657261746f72223a747275657d7d', 1);
INSERT INTO team.records VALUES ('\x6b65726e656c2e6c696e6573', '\x7368617265645f5f32333833396664373531346133643139', '\x7b22666f726d6174223a312c2273657373696f6e223a22776562686f6f6b3a62757379222c22706c61636573223a5b7b226b6579223a226566613361353131323964333464666466316535333739333662303934373633222c226368616e6e656c223a22776562686f6f6b222c226f776e6572223a22364649595952435634484f4c36434e534237534d493447474b53227d2c7b226b6579223a223265623162383236653762333032366233343035343836373139623934356332222c226368616e6e656c223a22776562686f6f6b222c226f776e6572223a22364649595952435634484f4c36434e534237534d493447474b53227d5d7d', 2);


--
-- Data for Name: schema_version; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.schema_version VALUES (1);


--
-- Data for Name: tapes; Type: TABLE DATA; Schema: team; Owner: -
--

INSERT INTO team.tapes OVERRIDING SYSTEM VALUE VALUES (1, 'shared__a4721d98fb2aecd8', 14, 5);
INSERT INTO team.tapes OVERRIDING SYSTEM VALUE VALUES (11, 'shared__23839fd7514a3d19', 2, 1);


--
-- Name: tapes_id_seq; Type: SEQUENCE SET; Schema: team; Owner: -
--

SELECT pg_catalog.setval('team.tapes_id_seq', 11, true);


--
-- Name: entries entries_pkey; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (tape, id);


--
-- Name: leases leases_pkey; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (name);


--
-- Name: leases leases_token_key; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.leases
    ADD CONSTRAINT leases_token_key UNIQUE (token);


--
-- Name: receipts receipts_pkey; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (call);


--
-- Name: records records_pkey; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (bucket, id);


--
-- Name: tapes tapes_name_key; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.tapes
    ADD CONSTRAINT tapes_name_key UNIQUE (name);


--
-- Name: tapes tapes_pkey; Type: CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.tapes
    ADD CONSTRAINT tapes_pkey PRIMARY KEY (id);


--
-- Name: entries_by_label; Type: INDEX; Schema: team; Owner: -
--

CREATE INDEX entries_by_label ON team.entries USING btree (tape, kind, label, ((- id))) WHERE (label IS NOT NULL);


--
-- Name: receipts_by_age; Type: INDEX; Schema: team; Owner: -
--

CREATE INDEX receipts_by_age ON team.receipts USING btree (made);


--
-- Name: entries entries_tape_fkey; Type: FK CONSTRAINT; Schema: team; Owner: -
--

ALTER TABLE ONLY team.entries
    ADD CONSTRAINT entries_tape_fkey FOREIGN KEY (tape) REFERENCES team.tapes(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


