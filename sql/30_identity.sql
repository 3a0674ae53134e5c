\pset format unaligned
\pset tuples_only on

-- With no identity, an UPDATE stops the stream, and stays in the slot.
CREATE TABLE keyless (id int NOT NULL, name text);
INSERT INTO keyless VALUES (1, 'one');
UPDATE keyless SET name = 'uno';
SELECT refusal();
SELECT events('on-error', 'skip');

-- Each cure works: FULL, a unique index, a primary key.
ALTER TABLE keyless REPLICA IDENTITY FULL;
UPDATE keyless SET name = 'eins';
CREATE UNIQUE INDEX keyless_id ON keyless (id);
ALTER TABLE keyless REPLICA IDENTITY USING INDEX keyless_id;
UPDATE keyless SET name = 'un';
ALTER TABLE keyless REPLICA IDENTITY DEFAULT, ADD PRIMARY KEY (id);
UPDATE keyless SET name = 'yksi';
SELECT events();

-- A filter needs the old value, and the output needs the key.
CREATE TABLE documents (id int PRIMARY KEY, shared bool, body text);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
INSERT INTO documents VALUES (1, false, repeat('x', 10000));
UPDATE documents SET shared = true;
SELECT refusal('query', 'SELECT id FROM documents WHERE shared');
SELECT refusal('query', 'SELECT shared FROM documents');
SELECT refusal('query', 'SELECT id FROM documents', 'route-by', 'shared');

-- upsert needs only the key.  The WAL does not hold the untouched long value.
SELECT events('query', 'SELECT id, body FROM documents WHERE shared', 'upsert', 'on');

-- Without upsert, a row cannot enter the filter without that value.
ALTER TABLE documents ALTER shared SET NOT NULL;
CREATE UNIQUE INDEX documents_identity ON documents (id, shared);
ALTER TABLE documents REPLICA IDENTITY USING INDEX documents_identity;
UPDATE documents SET shared = false;
SELECT refusal('query', 'SELECT id, body FROM documents WHERE NOT shared');
SELECT events('query', 'SELECT id, shared, body FROM documents');

DROP TABLE keyless, documents;
CALL discard_events();
