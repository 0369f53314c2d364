// What every type of connector must do, tried through a running bus.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { enqueueMessages } from '../../src/people/messages.ts';
import { useBus } from './bus.js';
import { CONNECTORS, JOBS, taskEvent } from './client.js';
import { until } from './wait.js';

/** Every message of the contract has this in it. */
export const MARK = 'CG2026';
/** Resolves to 127.0.0.1, until a test moves it. */
export const PEER_HOST = 'peer.test';
/** A loopback address that the tests' bus may not dial. */
export const FORBIDDEN = '127.0.0.2';

/** A bus that makes one attempt of each job within a test's time, and looks `PEER_HOST` up itself. */
export function useContractBus() {
  const names = { address: '127.0.0.1' };
  const resolver = async () => [{ address: names.address, family: 4 }];
  return Object.assign(useBus({ resolver, retryBaseMs: 600_000 }), { names });
}

/**
 * `startPeer()` starts the other side for one test, and gives:
 * - `connector`: the fields of a connector that reaches it at `PEER_HOST`, and `port`, which that dials first
 * - `secrets`: values that nothing may show
 * - `url`, for a type that subscriptions name; or else `message`, with the `to` and `sms` that its messages need
 * - `deduplicates`, if it drops a repeat
 * - `count()`: how many messages with `MARK` it has taken
 * - `stop()`: it takes no connection from now on
 * - `refuse()`: it says no to the next message
 * - `hangUp()`: it takes the next message, and ends the connection in place of an answer
 */
export function destinationContract(bus, startPeer) {
  async function setUp() {
    const [api, peer] = [await bus.tenant(), await startPeer()];
    const { id: connectorId } = await api.post(CONNECTORS, peer.connector);
    if (peer.url) await api.subscribe(peer.url, { connectorId });

    /** Gives the job once its first attempt has ended. */
    async function send() {
      if (peer.url) await api.publish(taskEvent({ comment: MARK }));
      else {
        const message = { locale: 'en', title: MARK, facts: [], ...peer.message };
        const job = { tenantId: api.tenantId, eventSeq: null, idempotencyKey: api.tenantId };
        await enqueueMessages(bus.parts.db, [{ ...job, connectorId, message }]);
      }
      const { id } = await until(async () =>
        (await api.jobs()).find(
          ({ jobType, status }) => jobType !== 'event_dispatch' && status !== 'pending' && status !== 'running',
        ),
      );
      const job = await api.get(`${JOBS}/${id}`);
      const paths = [`${CONNECTORS}/${connectorId}`, `${CONNECTORS}/${connectorId}/invocations`, '/api/access/audit'];
      const shown = JSON.stringify([job, bus.logs, ...(await Promise.all(paths.map((path) => api.get(path))))]);
      const stored = JSON.stringify(
        await bus.sql(
          `select c::text from zenith_bus.connectors c where id = $1
           union all select a::text from zenith_bus.workflow_job_executions a where job_id = $2`,
          connectorId,
          id,
        ),
      );
      for (const secret of peer.secrets) expect(shown + stored).not.toContain(secret);
      return job;
    }
    return { api, peer, send };
  }

  it('delivered: the peer has it once', async () => {
    const { peer, send } = await setUp();
    expect(await send()).toMatchObject({ status: 'success', attempts: [{ status: 'success' }] });
    expect(await peer.count()).toBe(1);
  });

  it('not sent: a peer that is down gets it later', async () => {
    const { peer, send } = await setUp();
    await peer.stop();
    expect(await send()).toMatchObject({
      status: 'retrying',
      mayHaveArrived: false,
      errorMessage: expect.stringMatching(/^Not sent/),
    });
  });

  it('refused: a no is retried, and leaves no doubt', async () => {
    const { peer, send } = await setUp();
    await peer.refuse();
    expect(await send()).toMatchObject({ status: 'retrying', mayHaveArrived: false, errorCode: expect.any(String) });
  });

  it('unknown: a message with no answer is parked, unless a repeat would be dropped', async () => {
    const { peer, send } = await setUp();
    await peer.hangUp();
    const fate = peer.deduplicates ? { status: 'retrying' } : { status: 'dead', deadReason: 'unconfirmed' };
    expect(await send()).toMatchObject({ ...fate, mayHaveArrived: true });
    await expect.poll(peer.count).toBe(1);
  });

  it('the guard: a name that has moved to a forbidden address is neither saved nor dialled', async () => {
    const { api, peer, send } = await setUp();
    let connections = 0;
    const forbidden = createServer((socket) => {
      connections += 1;
      socket.destroy();
    });
    await once(forbidden.listen(peer.port, FORBIDDEN), 'listening');
    bus.names.address = FORBIDDEN;
    onTestFinished(() => {
      bus.names.address = '127.0.0.1';
      forbidden.close();
    });

    expect(await api.request('POST', CONNECTORS, { ...peer.connector, code: 'second' })).toMatchObject({
      status: 400,
      error: 'address_refused',
    });
    expect(await send()).toMatchObject({ status: 'dead', deadReason: 'permanent', errorCode: 'address_refused' });
    expect(connections).toBe(0);
  });
}
