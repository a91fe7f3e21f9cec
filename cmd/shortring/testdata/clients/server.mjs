// The server under test. Its base URL is https://s.example.com, and it has one link: "seeded",
// with 40 imported clicks and 3 of today.
//
// Importing this shuts out every other address, so a client that falls back to its default host
// fails before it looks that name up.
import net from 'node:net';

export const host = '127.0.0.1';
export const port = Number(process.env.PORT);
export const token = process.env.TOKEN;

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [to] = args.flat();
  if (to.host !== host || Number(to.port) !== port) {
    throw new Error(`shut out: ${to.host}:${to.port}`);
  }
  return connect.apply(this, args);
};

// A script that ends before its last line, as when a promise never settles, must not pass.
process.exitCode = 1;
export function done() {
  process.exitCode = 0;
}
