// What every type of connector must do, tried through a running bus. The cases fit any test runner.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Parts } from './assemble.ts';
import type { BusOptions } from './bus.ts';
import type { Message } from './connectors/message.ts';
import { sql } from './db/sql.ts';
import { sampleEvent } from './events/samples.ts';

const [ALLOWED, FORBIDDEN] = ['127.0.0.1', '127.0.0.2'];
const MAX_WAIT_MS = 30_000;

/** The other side, on 127.0.0.1, for one case. */
export interface Peer {
  /** The `type`, `config` and `credentials` of a connector that reaches it by the name `ConnectorContract.HOST`. */
  connector: object;
  /** The port that is dialled first. */
  port: number;
  /** Values that nothing may show or store as they are. */
  secrets: string[];
  /** For a type that subscriptions name. Any other is sent a message, with the `to` and `sms` of `message`. */
  url?: string;
  message?: Partial<Message>;
  /** It drops a repeat. */
  deduplicates?: boolean;
  /** How many messages it has taken that contain `ConnectorContract.MARK`. */
  count(): number | Promise<number>;
  /** It takes no connection from now on. */
  stop(): unknown;
  /** It says no to the next message. */
  refuse(): unknown;
  /** It takes the next message, and ends the connection in place of an answer. */
  hangUp(): unknown;
  close?(): unknown;
}

type Fields = Record<string, unknown>;

export class ConnectorContract {
  static readonly HOST = 'peer.test';
  static readonly MARK = 'CG2026';

  readonly #key = crypto.randomUUID();
  readonly #logs: unknown[] = [];
  #address = ALLOWED;
  #parts: Promise<Parts> | undefined;

  /** The database is for the contract alone, such as `{ dataDir }` with a new folder. */
  constructor(private readonly options: Pick<BusOptions, 'database' | 'connectorTypes'>) {}

  /** Gives each case by its name. Run them one after another, and then call `stop`. */
  cases(startPeer: () => Promise<Peer>): [name: string, run: () => Promise<void>][] {
    const cases: Record<string, (peer: Peer, send: () => Promise<Fields>) => Promise<void>> = {
      'delivered: the peer has it once': async (peer, send) => {
        assertHas(await send(), { status: 'success', attemptCount: 1 });
        assert.equal(await peer.count(), 1);
      },
      'not sent: a peer that is down gets it later': async (peer, send) => {
        await peer.stop();
        const job = await send();
        assertHas(job, { status: 'retrying', mayHaveArrived: false });
        assert.match(String(job.errorMessage), /^Not sent/);
      },
      'refused: a no is retried, and leaves no doubt': async (peer, send) => {
        await peer.refuse();
        const job = await send();
        assertHas(job, { status: 'retrying', mayHaveArrived: false });
        assert.equal(typeof job.errorCode, 'string');
      },
      'unknown: a message with no answer is parked, unless a repeat would be dropped': async (peer, send) => {
        await peer.hangUp();
        const fate = peer.deduplicates ? { status: 'retrying' } : { status: 'dead', deadReason: 'unconfirmed' };
        assertHas(await send(), { ...fate, mayHaveArrived: true });
        assert.equal(await until(async () => peer.count()), 1);
      },
      'the guard: a name that has moved to a forbidden address is neither saved nor dialled': async (peer, send) => {
        let connections = 0;
        const forbidden = createServer((socket) => socket.destroy()).on('connection', () => (connections += 1));
        await once(forbidden.listen(peer.port, FORBIDDEN), 'listening');
        this.#address = FORBIDDEN;
        try {
          await assert.rejects(this.#saveConnector(peer, 'other'), { error: 'address_refused' });
          assertHas(await send(), { status: 'dead', deadReason: 'permanent', errorCode: 'address_refused' });
          assert.equal(connections, 0);
        } finally {
          this.#address = ALLOWED;
          forbidden.close();
        }
      },
    };
    return Object.entries(cases).map(([name, check]) => [
      name,
      async () => {
        const [peer, tenantId] = [await startPeer(), crypto.randomUUID()];
        try {
          const connectorId = await this.#saveConnector(peer, tenantId);
          if (peer.url)
            await this.#call('event-subscriptions', {
              name: 'peer',
              tenantId,
              connectorId,
              url: peer.url,
              events: ['task.approved'],
            });
          await check(peer, () => this.#send(peer, tenantId, connectorId));
        } finally {
          await peer.close?.();
        }
      },
    ]);
  }

  async stop(): Promise<void> {
    await (await this.#parts)?.stop();
  }

  /** The bus is loaded only now, so that a plugin which imports this file stays light. */
  #open(): Promise<Parts> {
    const keep = (...entry: unknown[]): unknown => this.#logs.push(entry);
    this.#parts ??= import('./bus.ts').then(async ({ openParts }) => {
      const parts = await openParts({
        ...this.options,
        ...{ adminKey: this.#key, encryptionKey: '0'.repeat(64), allowedHosts: [ALLOWED] },
        // So that each job has one attempt within a case.
        retryBaseMs: 600_000,
        resolver: async () => [{ address: this.#address, family: 4 }],
        logger: { info: keep, warn: keep, error: keep },
      });
      await parts.start();
      return parts;
    });
    return this.#parts;
  }

  async #call<Data = Fields>(path: string, body?: object): Promise<Data> {
    const headers = { Authorization: `Bearer ${this.#key}`, 'Content-Type': 'application/json' };
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const response = await (await this.#open()).app.request(
      `/api/${path.includes('access') ? '' : 'workflows/'}${path}`,
      request,
    );
    const reply = (await response.json()) as { data: Data };
    if (!response.ok) throw Object.assign(new Error(), reply);
    return reply.data;
  }

  async #saveConnector(peer: Peer, tenantId: string): Promise<number> {
    return (await this.#call<{ id: number }>('connectors', { name: 'peer', code: 'peer', ...peer.connector, tenantId }))
      .id;
  }

  /** Gives the job once its first attempt has ended. */
  async #send(peer: Peer, tenantId: string, connectorId: number): Promise<Fields> {
    const { db } = await this.#open();
    const { MARK } = ConnectorContract;
    if (peer.url) await this.#call('events', { ...sampleEvent('task.approved'), tenantId, comment: MARK });
    else {
      const { enqueueMessages } = await import('./people/messages.ts');
      const message: Message = { locale: 'en', title: MARK, facts: [], ...peer.message };
      await enqueueMessages(db, [
        { tenantId, eventSeq: null, idempotencyKey: tenantId, doubt: undefined, connectorId, message },
      ]);
    }
    const { id } = await until(async () => {
      const { list } = await this.#call<{ list: Fields[] }>(`engine/jobs?tenantId=${tenantId}`);
      return list.find(
        ({ jobType, status }) => jobType !== 'event_dispatch' && status !== 'pending' && status !== 'running',
      );
    });
    const paths = [
      `engine/jobs/${id}`,
      `connectors/${connectorId}`,
      `connectors/${connectorId}/invocations`,
      'access/audit',
    ];
    const shown = await Promise.all(paths.map((path) => this.#call(path)));
    const stored = await db.query(sql`
      select connector::text from zenith_bus.connectors connector where id = ${connectorId}
      union all select attempt::text from zenith_bus.workflow_job_executions attempt where job_id = ${id as number}`);
    for (const secret of peer.secrets)
      assert(!JSON.stringify([shown, stored, this.#logs]).includes(secret), 'A secret is shown or stored');
    return shown[0] as Fields;
  }
}

function assertHas(actual: Fields, expected: Fields): void {
  assert.deepEqual(actual, { ...actual, ...expected });
}

async function until<Value>(read: () => Promise<Value | undefined>): Promise<Value> {
  for (const deadline = Date.now() + MAX_WAIT_MS; Date.now() < deadline; await sleep(10)) {
    const value = await read();
    if (value) return value;
  }
  throw new Error(`Nothing came within ${MAX_WAIT_MS} ms`);
}
