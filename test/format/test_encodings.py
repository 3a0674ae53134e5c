"""In a database of any encoding the output is valid UTF-8 JSON."""

import psycopg2.errors
import pytest

from harness.database import Database, changes, parse_json

WORDS = {"UTF8": "żółw😀", "LATIN1": "déjàÿ", "WIN1251": "ёжик№", "EUC_CN": "中文表",
         "EUC_JIS_2004": "か゚𠀋", "SQL_ASCII": "żółw😀"}

# Bytes that the database accepts but that are no Unicode character.
UNTRANSLATABLE = {"WIN1251": b"\x98", "EUC_CN": b"\xaa\xa1", "SQL_ASCII": b"\xe9"}


@pytest.mark.parametrize("encoding", WORDS)
def test_names_and_values_arrive_as_unicode(server, encoding):
    word = WORDS[encoding]
    with Database(server, encoding) as db:
        db(f"""CREATE SCHEMA "{word}"; CREATE TYPE label AS ENUM ('{word}');
               CREATE TYPE pair AS ("{word}" text);
               CREATE TABLE "{word}"."{word}" ("{word}" text PRIMARY KEY, list varchar[], j json,
                                               b jsonb, label label, pair pair, long text);
               CREATE PUBLICATION "{word}" FOR TABLE "{word}"."{word}" WHERE ("{word}" <> '{word}')
            """)
        slot = db.slot()
        for key in (word, f'{word}"\\{word}\n'):
            db(f"""INSERT INTO "{word}"."{word}" SELECT key, ARRAY[key, NULL],
                       json_build_object(key, key), jsonb_build_object(key, key), '{word}',
                       ROW(key)::pair, repeat(key, 2000) FROM (VALUES (%s)) given (key)""", key)
        db("SELECT pg_logical_emit_message(true, %s, %s::text)", word, word)
        [row] = db.result(f'SELECT * FROM "{word}"."{word}" WHERE "{word}" <> \'{word}\'')

        relation, insert, message = events = slot.peek(
            publications=f'"{word}"', tables=f'"{word}".*', include_relations="on", messages="on")
        assert (relation["table"], relation["key"]) == (word, [word])
        assert insert == {"op": "insert", "schema": word, "table": word, "key": {word: key},
                          "new": row}
        assert (message["prefix"], message["content"]) == (word, word)

        output = slot.recvlogical(include_relations="on", messages="on").stdout
        assert output.isascii() == (encoding != "UTF8")
        assert changes([parse_json(line) for line in output.splitlines()])[2:] == events[1:]


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1251", "EUC_CN"])
def test_every_character_equals_the_servers_conversion(server, encoding):
    codec = {"LATIN1": "latin1", "WIN1251": "cp1251", "EUC_CN": "gb2312"}[encoding]
    high = range(0x80, 0x100)
    codes = ([bytes([lead, trail]) for lead in high for trail in high] if encoding == "EUC_CN"
             else [bytes([code]) for code in high])
    text = b"".join(code for code in codes if len(code.decode(codec, "ignore")) == 1)
    with Database(server, encoding) as db:
        db("CREATE TABLE t (v text)")
        slot = db.slot()
        db("INSERT INTO t VALUES (convert_from(%s, %s))", text + text, encoding)
        assert [event["new"] for event in slot.read()] == db.result("TABLE t")


@pytest.mark.parametrize("encoding", UNTRANSLATABLE)
def test_a_character_without_an_equivalent_is_never_guessed_at(server, encoding):
    odd = UNTRANSLATABLE[encoding]
    with Database(server, encoding) as db:
        db("CREATE TABLE t (v text)")
        slot = db.slot()
        db("INSERT INTO t VALUES ('before'), ('secret' || convert_from(%s, %s)), ('after')",
           odd, encoding)
        with pytest.raises(psycopg2.errors.UntranslatableCharacter) as refusal:
            slot.read()
        assert '"public.t"' in str(refusal.value) and "secret" not in str(refusal.value)
        assert [event.get("new") or event["sqlstate"] for event in slot.read(on_error="skip")] == [
            {"v": "before"}, "22P05", {"v": "after"}]

        # A prefix has no other form, so only the odd character is replaced.
        db("SELECT pg_logical_emit_message(true, convert_from(%s, %s) || %s, %s)",
           odd, encoding, WORDS[encoding], odd)
        [message] = slot.read(messages="on")
        assert message["prefix"] == "\ufffd" + WORDS[encoding]
        assert "content_base64" in message and "content" not in message
