import { host, port, token, done } from './server.mjs';
import assert from 'node:assert/strict';
import http from 'node:http';
import Bitly from 'bitly-node-api';

http.globalAgent = new http.Agent({ keepAlive: false }); // it sends only on a new connection
const client = new Bitly(token);
client.setHost(host, port, 'http');
const { bitlinks } = client;

const short = await bitlinks.shortenLink({ long_url: 'https://example.org/short', domain: 'bit.ly' });
assert.match(short.id, /^s\.example\.com\/a\w{6}$/);
assert.equal(short.link, `https://${short.id}`);
assert.match(short.created_at, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+0000$/);
assert.equal((await bitlinks.shortenLink({ long_url: 'https://example.org/short' })).id, short.id);
await assert.rejects(bitlinks.shortenLink({ long_url: 'no URL' }), { 0: { field: 'long_url', error_code: 'invalid' }, StatusCode: 400 }); // only its errors

const made = await bitlinks.create({ long_url: 'https://example.org/sale', title: 'Sale', tags: ['a', 'b'], keyword: 'spring/sale' });
assert.deepEqual([made.id, made.title, made.tags], ['s.example.com/spring/sale', 'Sale', ['a', 'b']]);
assert.deepEqual(await bitlinks.get(made.id), made);
assert.deepEqual(await bitlinks.update(made.id, { ...made, title: 'Big sale' }), { ...made, title: 'Big sale' });
assert.equal((await bitlinks.expand({ bitlink_id: made.id })).long_url, 'https://example.org/sale');

const { link_clicks: days } = await bitlinks.getClicks('s.example.com/seeded', { unit: 'day', units: 7 });
assert.deepEqual([days.length, days[0].clicks + days[1].clicks], [7, 3]);
assert.equal((await bitlinks.getClicksSummary('s.example.com/seeded')).total_clicks, 43);

const { default_group_guid: guid } = await client.user.get();
assert.deepEqual((await client.groups.list()).groups.map((group) => group.guid), [guid]);
const ids = (page) => page.links.map((link) => link.id);
const first = await bitlinks.getByGroup(guid, { size: 2 });
assert.deepEqual([ids(first), first.pagination.total], [[made.id, short.id], 3]);
assert.deepEqual(ids(await bitlinks.getByGroup(guid, { size: 2, search_after: first.pagination.search_after })), ['s.example.com/seeded']);
assert.deepEqual(ids(await bitlinks.getByGroup(guid, { tags: ['a', 'b'] })), [made.id]);

assert.deepEqual(await bitlinks.delete(short.id), { links_deleted: [{ id: short.id }] });
assert.equal((await bitlinks.get(short.id)).message, 'NOT_FOUND'); // it ignores the status
done();
