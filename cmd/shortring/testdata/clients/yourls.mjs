import { host, port, token, done } from './server.mjs';
import assert from 'node:assert/strict';
import http from 'node:http';
import { promisify } from 'node:util';
import Yourls from 'yourls';

http.globalAgent.defaultPort = port; // its URL cannot hold one
const as = (signature) => (action, ...args) => promisify(Yourls.prototype[action]).apply(new Yourls(`http://${host}`, signature), args);
const call = as(token);
const url = 'https://example.org/a?b=c&d=%2F#e';

const made = await call('shorten', url);
assert.deepEqual([made.status, made.statusCode, made.url.url], ['success', '200', url]);
assert.equal(made.shorturl, `https://s.example.com/${made.url.keyword}`);
assert.match(made.url.date, /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/);
const again = await call('shorten', url);
assert.deepEqual([again.status, again.code, again.shorturl], ['fail', 'error:url', made.shorturl]);

assert.equal((await call('vanity', 'https://example.org/sale', 'sale')).shorturl, 'https://s.example.com/sale');
assert.equal((await call('vanity', 'https://example.org/other', 'sale')).code, 'error:keyword');

assert.equal((await call('expand', made.shorturl)).longurl, url);
assert.equal((await call('expand', 'sale')).longurl, 'https://example.org/sale');
assert.equal((await call('expand', 'nothing')).errorCode, '404');

assert.equal((await call('urlstats', 'seeded')).link.clicks, 43);
assert.deepEqual((await call('dbstats'))['db-stats'], { total_links: 3, total_clicks: 43 });
assert.equal((await call('stats', 5, 'top')).statusCode, '404'); // it sends url-stats by mistake

const refused = await as('wrong')('shorten', url);
assert.deepEqual([refused.errorCode, refused.message], ['403', 'Please log in']);
done();
