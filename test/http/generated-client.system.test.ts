import { cpSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { ConnectorTypes } from '../../src/connectors/types.ts';
import { EVENT_TYPES } from '../../src/events/types.ts';
import { verifySignature } from '../../src/verify.ts';
import { receiver, useBus } from '../support/bus.js';
import { ROOT } from '../support/cli.js';
import { ADMIN_KEY, SUBSCRIPTIONS } from '../support/client.js';
import { scratchFolder } from '../support/databases.js';
import { shell } from '../support/install.js';

const SECRET = 'a-secret-for-the-first-delivery';

describe('the OpenAPI document', () => {
  const bus = useBus();
  const read = () => bus.as(undefined).request('GET', '/api/openapi.json');
  const operationsIn = (items) => Object.values(items).flatMap(Object.values);

  it('gives each operation a name of its own, a tag and a description, and requires each body', async () => {
    const { paths, webhooks, tags } = await read();
    const operations = [...operationsIn(paths), ...operationsIn(webhooks)];
    const names = operations.map(({ operationId }) => operationId);
    expect(names).toEqual([...new Set(names)]);
    expect(names).toEqual(expect.arrayContaining(['listSubscriptions', 'createConnector', 'retryJob', 'retryJobs']));
    for (const { operationId, tags: own, description, requestBody } of operations) {
      expect(operationId).toMatch(/^[a-z]+([A-Z][a-z]+)+$/);
      expect(own, operationId).toEqual([expect.stringMatching(/^[a-z-]+$/)]);
      expect(tags).toContainEqual({ name: own[0] });
      expect(description, operationId).toMatch(/^[A-Z].+\. .+\.$/);
      if (requestBody) expect(requestBody.required, operationId).toBe(true);
    }
    expect(paths[`${SUBSCRIPTIONS}/deliveries/list`].get.tags).toEqual(['deliveries']);
  });

  it('has a shape for each type of connector', async () => {
    const { schemas } = (await read()).components;
    const follow = (reference) => schemas[reference.split('/').at(-1)];
    for (const { discriminator } of [schemas.Connector, schemas.NewConnector]) {
      expect(Object.keys(discriminator.mapping)).toEqual(new ConnectorTypes().all.map(({ name }) => name));
      const configOf = (type) => follow(follow(discriminator.mapping[type]).properties.config.$ref);
      expect(configOf('email').required).toEqual(['host', 'port', 'from']);
      expect(configOf('sms').anyOf.map(({ properties }) => properties.provider.const)).toContain('twilio');
    }
  });

  it('describes the body and the headers of each delivery as they arrive', async () => {
    const { webhooks, components } = await read();
    expect(Object.keys(webhooks)).toEqual(EVENT_TYPES);
    const [api, server] = [await bus.tenant(), await receiver()];
    await api.subscribe(server.url, { events: EVENT_TYPES });
    const samples = (await api.get('/api/workflows/event-types')).map(({ sample }) => sample);
    await api.publish(samples.map(({ eventId: _id, occurredAt: _at, tenantId: _tenant, ...sample }) => sample));

    for (const { json, headers } of await server.untilRequests(EVENT_TYPES.length)) {
      const { requestBody, parameters } = webhooks[json.type].post;
      const whole = JSON.stringify({ ...requestBody.content['application/json'].schema, $defs: components.schemas });
      const body = z.fromJSONSchema(JSON.parse(whole.replaceAll('#/components/schemas/', '#/$defs/')));
      expect(body.safeParse(json).error).toBeUndefined();
      expect(body.safeParse({ ...json, eventId: undefined }).success).toBe(false);
      const sent = Object.keys(headers).filter((name) => name.startsWith('x-'));
      expect(parameters.map(({ name }) => name.toLowerCase()).sort()).toEqual(sent.sort());
    }
  });

  it('makes a client that type-checks and does the first delivery', { timeout: 300_000 }, async () => {
    const project = scratchFolder();
    cpSync(`${ROOT}test/fixtures/generated-client`, project, { recursive: true });
    await shell(
      `npm ci --no-audit --prefer-offline
       npx openapi-typescript ${bus.url}/api/openapi.json --default-non-nullable=false -o api.d.ts
       npx tsc --strict --module nodenext --target es2022 first-delivery.ts`,
      project,
    );
    const { firstDelivery, nodeOf } = await import(`${project}/first-delivery.js`);

    const server = await receiver();
    const { eventId, statuses } = await firstDelivery(bus.url, ADMIN_KEY, server.url, SECRET);
    const [{ body, headers }] = await server.untilRequests(1);
    const event = verifySignature({ body, header: headers['x-zenith-signature'], secret: SECRET });
    expect([event.eventId, nodeOf(event)]).toEqual([eventId, 'finance']);
    await expect.poll(statuses).toEqual(['success']);
  });
});
