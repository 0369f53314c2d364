// Serves the application, with the bus under /bus, and submits a first purchase.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import express from 'express';
import { EVENT_TYPES } from 'zenith-bus';
import { verifySignature } from 'zenith-bus/verify';
import { openPurchasing } from './purchasing.js';

const [adminKey, secret] = [randomUUID(), randomUUID()];
// Stands in for the application's own sign-in: one session token for each user.
const sessions = new Map(['buyer', 'manager', 'finance', 'cashier'].map((user) => [randomUUID(), user]));
const dataDir = mkdtempSync(path.join(tmpdir(), 'bpmn-approval-'));

const purchasing = await openPurchasing({
  database: { dataDir },
  adminKey,
  allowedHosts: ['127.0.0.1'],
  authenticate: (token) => (sessions.has(token) ? { sub: sessions.get(token) } : undefined),
});

const app = express();
app.use('/bus', purchasing.bus.handler);
app.get('/purchases', async (_request, response) => response.json(await purchasing.list()));
app.post('/purchases', express.json(), async ({ body }, response) => response.json(await purchasing.submit(body)));
app.post('/approvals/:id/withdraw', async ({ params }, response) => {
  await purchasing.withdraw(Number(params.id));
  response.end();
});
// Stands in for another system that subscribes.
app.post('/subscriber', express.raw({ type: 'application/json' }), ({ body, headers }, response) => {
  const event = verifySignature({ body, header: headers['x-zenith-signature'], secret });
  console.log(`✓ signed ${event.type} of ${event.definitionId} ${event.instanceId}`);
  response.end();
});

const server = app.listen(process.env.PORT ?? 0, '127.0.0.1');
purchasing.bus.attach(server, '/bus');
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;

async function configure(resource, fields) {
  const request = { method: 'POST', headers: { Authorization: `Bearer ${adminKey}` }, body: JSON.stringify(fields) };
  const response = await fetch(`${url}/bus/api/workflows/${resource}`, request);
  if (!response.ok) throw new Error((await response.json()).message);
}
await configure('event-subscriptions', { name: 'Subscriber', url: `${url}/subscriber`, events: EVENT_TYPES, secret });
await configure('automations', {
  name: 'Pay for what is approved',
  definitionId: 'purchase',
  trigger: 'approved',
  actions: [
    {
      type: 'startWorkflow',
      definitionId: 'payment',
      titleTemplate: '付款：{{formData.item}}',
      formMapping: { amount: '{{formData.amount}}' },
    },
    { type: 'updateField', fields: { paymentId: '{{steps.0.instanceId}}' } },
  ],
});

console.log(`purchases  ${url}/purchases\noperator   ${url}/bus/#token=${adminKey}`);
for (const [token, user] of sessions) console.log(`${user.padEnd(10)} ${url}/bus/#token=${token}`);
await purchasing.submit({ item: '笔记本电脑', amount: 25800 });
console.log("Open the manager's link, and approve the card.");

await new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
await purchasing.close();
server.close().closeAllConnections();
rmSync(dataDir, { recursive: true });
