import path from 'node:path';
import { trace } from '@opentelemetry/api';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus, receiver } from '../support/bus.js';
import { cli, databaseEnv, launchService } from '../support/cli.js';
import { EVENTS, JOBS, taskEvent } from '../support/client.js';
import { newTrace, ownCollector, ownTracing, traceparentOf } from '../support/collector.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { snippet } from '../support/docs.js';
import { installWithout } from '../support/install.js';
import { describeWith } from '../support/needs.js';
import { owned, ownServe } from '../support/processes.js';
import { hang, inTurn } from '../support/server.js';

/** Spans leave only when the process stops. */
const exportingTo = ({ url }, name) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: url,
  OTEL_BSP_SCHEDULE_DELAY: '3600000',
  ...(name && { OTEL_SERVICE_NAME: name }),
});

describeWith(['initdb'], 'a trace', () => {
  it('runs from a publish through a retry on another process to the receiver', async () => {
    const [database, collector] = [await newDatabase('postgres'), await ownCollector()];
    const server = await receiver(inTurn(429, 200));
    const first = await ownServe(database, { ...exportingTo(collector), ZENITH_RETRY_BASE_MS: '3600000' });
    await first.api.subscribe(server.url);
    const { traceId, spanId, headers } = newTrace();
    await first.api.request('POST', EVENTS, taskEvent(), headers);
    const [job] = await first.api.untilJobs({ status: 'retrying' });
    await first.api.untilDispatched();
    expect(collector.spans()).toEqual([]);
    expect(await first.kill('SIGTERM')).toMatchObject({ code: 0 });

    const second = await ownServe(database, exportingTo(collector, 'second'));
    await second.api.post(`${JOBS}/${job.id}/send-now`, {});
    await second.api.untilIdle();
    await second.kill('SIGTERM');

    const [publish] = collector.spans('publish');
    const under = (service) => ({ traceId, parentId: publish.spanId, resource: { 'service.name': service } });
    expect(publish).toMatchObject({ traceId, parentId: spanId });
    expect(collector.spans('event_dispatch')).toMatchObject([under('zenith-bus')]);
    const attempts = collector.spans('webhook_delivery');
    expect(attempts).toMatchObject([
      { ...under('zenith-bus'), failed: true, attributes: { 'zenith.job.attempt': 1, 'zenith.outcome': 'refused' } },
      { ...under('second'), failed: false, attributes: { 'zenith.job.attempt': 2, 'zenith.outcome': 'delivered' } },
    ]);
    expect(server.requests.map((request) => request.headers.traceparent)).toEqual(attempts.map(traceparentOf));
  });

  it('shows an attempt whose worker was lost', async () => {
    const [database, server] = [await newDatabase('postgres'), await receiver(hang)];
    const lost = await ownServe(database, { ZENITH_LEASE_MS: '2000', ZENITH_DELIVERY_TIMEOUT_MS: '600000' });
    await lost.api.subscribe(server.url);
    const { traceId, headers } = newTrace();
    await lost.api.request('POST', EVENTS, taskEvent(), headers);
    await server.untilRequests(1);
    await lost.kill();

    const collector = await ownTracing();
    await ownBus({ database, leaseMs: 2_000 });
    const [span] = await collector.untilSpans('webhook_delivery');
    expect(span).toMatchObject({ traceId, failed: true, attributes: { 'zenith.outcome': 'unknown' } });
  });

  it("begins in a host's transaction, and an event from SQL is still delivered", async () => {
    const [collector, database, server] = [await ownTracing(), await newDatabase('postgres'), await receiver()];
    const { bus, admin } = await ownBus({ database });
    await admin.subscribe(server.url);
    const tx = new pg.Client(database);
    await tx.connect();
    onTestFinished(() => tx.end());

    await tx.query('begin');
    const host = await trace.getTracer('host').startActiveSpan('host', async (span) => {
      await bus.publish(taskEvent(), { tx });
      return span.spanContext();
    });
    await tx.query('commit');
    await collector.untilSpans('webhook_delivery');
    await tx.query('select zenith_bus.publish($1)', [taskEvent()]);

    const [publish] = collector.spans('publish');
    expect(publish).toMatchObject({ traceId: host.traceId, parentId: host.spanId });
    expect(await collector.untilSpans('webhook_delivery', 2)).toMatchObject([
      { parentId: publish.spanId },
      { parentId: '', attributes: { 'zenith.outcome': 'delivered' } },
    ]);
  });

  it('goes on after a backup is restored', async () => {
    const [source, target] = [await newDatabase('postgres'), await newDatabase('postgres')];
    const [{ admin, stop }, server] = [await ownBus({ database: source, role: 'api' }), await receiver()];
    await admin.subscribe(server.url);
    const { traceId, headers } = newTrace();
    await admin.request('POST', EVENTS, taskEvent(), headers);
    await stop();
    const file = path.join(scratchFolder(), 'backup.gz');
    expect(await cli(['backup', file], { env: databaseEnv(source) }).exited).toMatchObject({ code: 0 });
    expect(await cli(['restore', file, '--moved'], { env: databaseEnv(target) }).exited).toMatchObject({ code: 0 });

    await ownTracing();
    await ownBus({ database: target });
    expect((await server.untilRequests(1))[0].headers.traceparent).toContain(traceId);
  });
});

describeWith(['initdb'], 'serve with an OTLP endpoint', () => {
  it('delivers and stops cleanly when the collector refuses, and logs that', async () => {
    const [collector, server] = [await receiver(() => 400), await receiver()];
    const env = { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${collector.url}/own/path` };
    const service = await ownServe(await newDatabase('postgres'), env);
    await service.api.subscribe(server.url);
    await service.api.publish();
    await server.untilRequests(1);
    const stopped = await service.kill('SIGTERM');
    expect(stopped).toMatchObject({ code: 0, stdout: expect.stringContaining('OpenTelemetry reported a problem') });
    expect(collector.requests[0].url).toBe('/own/path');
  });

  // Without the SDK, so that a check which failed could not start an exporter.
  it('says what is missing or wrong, and needs no SDK when tracing is off', async () => {
    const [database, collector] = [await newDatabase('postgres'), await ownCollector()];
    const main = installWithout(/^@opentelemetry\/(?!api$)/);
    const env = exportingTo(collector);
    for (const [more, message] of [
      [{}, snippet('docs/traces.md', 'sh', 'npm install').trim()],
      [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'no address' }, 'OTEL_EXPORTER_OTLP_ENDPOINT: must be a complete http'],
      [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'OTEL_EXPORTER_OTLP_PROTOCOL: must be http/protobuf'],
    ]) {
      const { exited } = owned(launchService(database, { ...env, ...more }, { main }));
      expect(await exited).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
    }
    for (const off of [{}, { ...env, OTEL_SDK_DISABLED: 'true' }, { ...env, OTEL_TRACES_EXPORTER: 'none' }]) {
      expect(await (await ownServe(database, off, { main })).kill('SIGTERM')).toMatchObject({ code: 0 });
    }
  });
});
