import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { until } from './wait.js';

export async function openSocket(baseUrl, options) {
  const socket = new WebSocket(`${baseUrl.replace('http', 'ws')}/api/ws`, options);
  const messages = [];
  socket.on('message', (data) => messages.push(JSON.parse(data)));
  onTestFinished(() => socket.terminate());
  const closed = new Promise((resolve) => socket.on('close', resolve));
  await once(socket, 'open');
  const payloads = (type) => messages.filter((message) => message.type === type).map((message) => message.payload);
  return Object.assign(socket, {
    messages,
    closed,
    payloads,
    until: (type, count = 1) => until(() => payloads(type).length >= count && payloads(type)),
  });
}

/** A socket that has signed in. */
export async function connectAs(baseUrl, token, options) {
  const socket = await openSocket(baseUrl, options);
  socket.send(JSON.stringify({ type: 'auth', token }));
  await socket.until('ready');
  socket.messages.length = 0;
  return socket;
}
