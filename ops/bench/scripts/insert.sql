-- Each key has 7 characters. Keys come in random order and never repeat, so PostgreSQL need not
-- pay for ON CONFLICT. A key is the base64 form of 41 permuted bits at the top of a bigint.
\set made :made + 1
\set bits permute(:made * :clients + :client_id, 1 << 41, 1) << 22
INSERT INTO links VALUES (left(encode(int8send(:bits), 'base64'), 7), :stem::text || :made::text || '-' || :client_id::text);
