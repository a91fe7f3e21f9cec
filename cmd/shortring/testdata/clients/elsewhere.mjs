// Shows that each way of connecting is shut out. OTHER_PORT is the test's own, too.
import { host, done } from './server.mjs';
import assert from 'node:assert/strict';
import http from 'node:http';
import https from 'node:https';

const port = process.env.OTHER_PORT;
for (const module of [http, https]) {
  await assert.rejects(new Promise((resolve, reject) => module.get({ host, port }, resolve).on('error', reject)), /shut out/);
}
await assert.rejects(fetch(`http://${host}:${port}/`), (error) => /shut out/.test(error.cause));
done();
