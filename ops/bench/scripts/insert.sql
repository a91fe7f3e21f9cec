-- The key is 7 characters in random order that never repeat, so that PostgreSQL
-- need not pay for ON CONFLICT: 41 permuted bits, at the top of a bigint, in base64.
\set made :made + 1
\set bits permute(:made * :clients + :client_id, 1 << 41, 1) << 22
INSERT INTO links VALUES (left(encode(int8send(:bits), 'base64'), 7), :stem::text || :made::text || '-' || :client_id::text);
