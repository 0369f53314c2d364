// `zenith-bus/receiver`: the other end of a webhook, which acts once on each event. It loads nothing else of the bus.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { SignatureError, verifySignature, type WorkflowEvent } from './verify.ts';

export type { WorkflowEvent };

/** More than any body that the bus sends. */
const MAX_BODY_BYTES = 8 * 2 ** 20;
const RETRY_AFTER_SEC = '5';

/** A connection, as `pg` has it. */
export interface Transaction {
  // biome-ignore lint/suspicious/noExplicitAny: rows are the receiver's own, as in `pg`
  query(text: string, values?: unknown[]): Promise<{ command: string; rowCount: number | null; rows: any[] }>;
}

interface Connection extends Transaction {
  release(isBroken?: boolean): void;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

export interface ReceiverOptions<Event> {
  secret: string;
  /** A `pg` pool on the database that `handle` writes to. */
  db: { connect(): Promise<Connection> };
  /** Tells this receiver's keys from those of others on the same database. It must never change. */
  name?: string;
  /** What is done only once within a tenant. The default is the event's id, and a payment uses its instance's. */
  key?(event: Event): string | number | bigint;
  /** Does the work through `tx`, and neither commits nor rolls back. If it throws, the bus tries again later. */
  handle(event: Event, tx: Transaction): unknown;
  /** Told of each error, but for a `Refusal`. By default it is printed. */
  onError?(error: unknown): void;
}

/** A handler for `node:http` and Express, and also for servers that speak `Request` and `Response`. */
export interface Receiver {
  (request: Request): Promise<Response>;
  (request: IncomingMessage, response: ServerResponse): Promise<void>;
}

/** Thrown by `handle` for a final no. Nothing is committed, the bus does not retry, and operators read the message. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
}

function answer(status: number, message: string, headers?: Record<string, string>): Response {
  return Response.json({ message }, { status, headers });
}

/** To the bus, only a 503 with this header is a server's failure that surely had no effect. */
function nothingDone(message: string): Response {
  return answer(503, message, { 'Retry-After': RETRY_AFTER_SEC });
}

/**
 * Verifies each delivery, and records its key and runs `handle` in one transaction. Subscribe it with
 * `receiverDeduplicates: true`. No number is rounded: a long integer comes as a bigint, and a long decimal as a string.
 *
 * ```ts
 * createServer(createReceiver({ secret, db: pool, handle: (event, tx) => tx.query('insert …') })).listen(8080);
 * ```
 */
export function createReceiver<Event = WorkflowEvent>(options: ReceiverOptions<Event>): Receiver {
  const { secret, db, name = '', handle, onError = console.error } = options;
  if (!secret) throw new TypeError('secret is empty. Pass the secret of the subscription.');
  if (!db || !('totalCount' in db))
    throw new TypeError('db must be a pg Pool, so that each request has its own transaction.');
  let hasTable = false;

  async function withConnection(work: (connection: Connection) => Promise<Response>): Promise<Response> {
    const connection = await db.connect();
    // The query in progress fails too, and without a listener the process would end.
    const ignore = (): void => {};
    connection.on('error', ignore);
    try {
      if (!hasTable) await createTable(connection);
      hasTable = true;
      const response = await work(connection);
      connection.release();
      return response;
    } catch (error) {
      connection.release(
        await connection.query('rollback').then(
          () => false,
          () => true,
        ),
      );
      throw error;
    } finally {
      connection.off('error', ignore);
    }
  }

  async function applyOnce(event: Event, tx: Connection): Promise<Response> {
    const { tenantId, eventId } = Object(event);
    const key = options.key ? options.key(event) : eventId;
    if (!['string', 'number', 'bigint'].includes(typeof key) || key === '')
      throw new Error('The event has no key. If a template makes the body, give it one, and pass `key`.');
    if (tenantId === undefined)
      throw new Error('The event has no tenantId. If a template makes the body, add "tenantId": "{{tenantId}}".');
    await tx.query('begin');
    // A copy that comes meanwhile waits here, until it is known whether this one commits.
    const recorded = await tx.query(
      'insert into zenith_received (receiver, tenant_id, key) values ($1, $2, $3) on conflict do nothing',
      [name, String(tenantId ?? ''), String(key)],
    );
    if (recorded.rowCount === 1) await handle(event, tx);
    const ending = await tx.query('commit').catch((error) => void onError(error));
    if (!ending) return answer(500, 'It is not known whether the commit took effect');
    if (ending.command !== 'COMMIT') throw new Error('A statement failed, so the transaction was rolled back.');
    return answer(200, recorded.rowCount === 1 ? 'Applied' : 'Applied before');
  }

  async function receive(method: string | undefined, headers: Headers, chunks: Chunks): Promise<Response> {
    try {
      if (method === 'HEAD')
        return await withConnection((connection) => connection.query('select 1').then(() => new Response()));
      if (method !== 'POST') return answer(405, 'Deliveries are POSTs', { Allow: 'POST, HEAD' });
      const body = await readBody(chunks);
      if (!body) return answer(413, 'The body is too large');
      const event = verifySignature({ body, header: headers.get('x-zenith-signature'), secret, exactDecimals: true });
      if (event.test === true || headers.has('x-zenith-test')) return answer(200, 'A test, so nothing was done');
      return await withConnection((connection) => applyOnce(event as Event, connection));
    } catch (error) {
      if (error instanceof SignatureError) return answer(401, error.message);
      if (error instanceof Refusal) return answer(422, error.message, { 'X-Zenith-Retry': 'never' });
      onError(error);
      return nothingDone("Nothing was done. The receiver's log has the cause");
    }
  }

  return (async (request: Request | IncomingMessage, response: ServerResponse) => {
    if (!('socket' in request)) return receive(request.method, request.headers, request.body ?? []);
    const reply = await receive(
      request.method,
      new Headers(request.headers as Record<string, string>),
      bodyOf(request),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  }) as Receiver;
}

type Chunks = AsyncIterable<Uint8Array> | Uint8Array[];

/** `express.raw()` leaves the bytes, and any other parser leaves nothing that the signature could be checked against. */
async function* bodyOf(request: IncomingMessage & { body?: unknown }): AsyncIterable<Uint8Array> {
  if (!request.readableDidRead) yield* request.iterator({ destroyOnReturn: false });
  else if (request.body instanceof Uint8Array) yield request.body;
  else throw new Error('Mount the receiver before any body parser, such as express.json().');
}

async function readBody(chunks: Chunks): Promise<Buffer | undefined> {
  const read: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) return undefined;
    read.push(chunk);
  }
  return Buffer.concat(read);
}

/** It looks first, so that a role which may not create tables can use one that was made for it. */
async function createTable(connection: Transaction): Promise<void> {
  await connection.query(`do $$ begin
    if to_regclass('zenith_received') is null then
      perform pg_advisory_xact_lock(hashtext('zenith_received'));
      create table if not exists zenith_received (
        receiver text, tenant_id text, key text, received_at timestamptz not null default now(),
        primary key (receiver, tenant_id, key));
    end if;
  end $$`);
}
