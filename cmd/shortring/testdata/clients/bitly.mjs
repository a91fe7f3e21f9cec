import { host, port, token, done } from './server.mjs';
import assert from 'node:assert/strict';
import https from 'node:https';
import bitly from 'bitly';

https.globalAgent.defaultPort = port; // its URL cannot hold one
const as = (secret) => new bitly.BitlyClient(secret, { apiUrl: host });
const client = as(token);
const url = 'https://example.org/é?a=b';

const made = await client.shorten(url);
assert.match(made.link, /^https:\/\/s\.example\.com\/a\w{6}$/);
assert.equal((await client.expand(made.link)).long_url, url);
assert.deepEqual(await client.info(made.id), made);
assert.equal((await client.bitlyRequest(`bitlinks/${made.id}`, { title: 'Café' }, 'PATCH')).title, 'Café');

const { link_clicks: days } = await client.clicks('seeded');
assert.deepEqual([days.length, days[0].clicks + days[1].clicks], [50, 3]);
await assert.rejects(client.clicksByMinute('seeded'), { message: 'INVALID_ARG_UNIT' });
await assert.rejects(client.countries('seeded'), { message: 'NOT_IMPLEMENTED' });
await assert.rejects(as('wrong').shorten(url), { message: 'FORBIDDEN' });

await client.bitlyRequest(`bitlinks/${made.id}`, {}, 'DELETE');
await assert.rejects(client.info(made.id), { message: 'NOT_FOUND' });
done();
