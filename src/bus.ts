import type { IncomingMessage, ServerResponse } from 'node:http';
import { Server } from 'node:net';
import path from 'node:path';
import { pino } from 'pino';
import { z } from 'zod';
import type { HostAuthenticate } from './access/authenticate.ts';
import { platformCaller } from './api/caller.ts';
import { validate } from './api/validate.ts';
import { checkBusOptions, transactionOf } from './arguments.ts';
import { assemble, type Parts } from './assemble.ts';
import type { Log } from './base/log.ts';
import type { ResultHandlers } from './bridge/handlers.ts';
import type { ConnectorType } from './connectors/destination.ts';
import { ConnectorTypes } from './connectors/types.ts';
import { type DatabaseSource, dataDirOf, openStore } from './db/store.ts';
import type { HostTransaction, Published } from './events/publish.ts';
import { type EventInput, eventType } from './events/schema.ts';
import type { EventType } from './events/types.ts';
import type { Host } from './host/host.ts';
import { nodeHandler } from './http/app.ts';
import { handleUpgrades } from './http/upgrade.ts';
import { stringifyHostValue } from './json/from-host.ts';
import type { EventHandler } from './listeners/event-handlers.ts';
import type { Resolver } from './outbound/guard.ts';
import { missingKeyError, openCipher } from './secrets/key.ts';
import { type SettingsInput, settingsSchema } from './settings.ts';
import type { SourceType } from './sources/type.ts';
import { SourceTypes } from './sources/types.ts';

export interface BusOptions extends SettingsInput {
  /** A PostgreSQL URL, a `pg` pool, or `{ dataDir }` for the embedded store. */
  database: DatabaseSource;
  /** Turns the host's own bearer tokens into callers. */
  authenticate?: HostAuthenticate;
  /** The operations that the bus may ask of the workflow engine. */
  host?: Host;
  /** Types of connector beside the built-in ones: see `zenith-bus/connector`. */
  connectorTypes?: ConnectorType[];
  /** Types of source beside the built-in ones: see `zenith-bus/source`. */
  sourceTypes?: SourceType[];
  /** A pino logger, or anything like one. By default, warnings and errors go to stderr. */
  logger?: Log;
  /** Looks up outbound hostnames, in place of the system. */
  resolver?: Resolver;
  /** The time for reminders, digests and quiet hours, so that a test can move it. */
  now?(): Date;
}

export interface Bus {
  /** Starts the background work. Publishing and the API work before this. */
  start(): Promise<void>;
  /** Finishes and records the sends in flight, then lets go of everything, so that the process can exit. */
  stop(): Promise<void>;
  /**
   * Publishes events, all or none; a string is taken as JSON text. With `tx` they join the host's open
   * transaction, and exist if and only if it commits.
   */
  publish(events: EventInput | EventInput[] | string, options?: { tx?: HostTransaction }): Promise<Published>;
  /**
   * Calls `handler` after each event of this type is dispatched, in the one process that dispatched it.
   * This is best effort: a failure is logged and not retried. Gives the function that removes the handler.
   */
  on<Type extends EventType>(type: Type, handler: EventHandler<Type>): () => void;
  /** Reports the results of instances with this `bizType`, reliably and in order. Call it before `start`. */
  onWorkflowResult(bizType: string, handlers: ResultHandlers): void;
  /** The HTTP API, for Hono and other servers that speak `Request` and `Response`. */
  fetch(request: Request): Promise<Response>;
  /** The same for `node:http` and Express. */
  handler(request: IncomingMessage, response: ServerResponse, next?: () => void): void;
  /** Serves the WebSocket on this HTTP or HTTPS server. `prefix` is where the API is mounted, such as `/bus`. */
  attach(server: Server, prefix?: string): void;
}

/**
 * Opens the database, migrates it, and gives a bus that is not yet started.
 *
 * ```ts
 * const bus = await createBus({ database: { dataDir: './data' } });
 * await bus.start();
 * await bus.publish(event);
 * await bus.stop();
 * ```
 */
export async function createBus(options: BusOptions): Promise<Bus> {
  return busOf(await openParts(options));
}

export async function openParts({
  database,
  authenticate,
  host,
  connectorTypes,
  sourceTypes,
  logger,
  resolver,
  now,
  ...plain
}: BusOptions): Promise<Parts> {
  const settings = validate(settingsSchema, plain);
  const log = logger ?? pino({ level: 'warn' }, process.stderr);
  checkBusOptions(database, host, log);
  const [types, knownSources] = [new ConnectorTypes(connectorTypes), new SourceTypes(sourceTypes)];
  if (host && settings.hostUrl) throw new Error('Give either host or hostUrl, not both.');
  if (!settings.encryptionKey && dataDirOf(database) === undefined) throw missingKeyError();

  const store = await openStore(database, settings.leaseMs, log);
  try {
    const cipher = await openCipher(store.db, settings.encryptionKey, store.dataDir);
    const parts = assemble({ store, cipher, settings, log, types, authenticate, host, resolver, now }, knownSources);
    await parts.upgrade();
    return parts;
  } catch (error) {
    await store.close();
    throw error;
  }
}

export function busOf(parts: Parts): Bus {
  const caller = platformCaller('library');
  let started = false;
  let stopping: Promise<void> | undefined;
  return {
    async start() {
      if (stopping) throw new Error('A bus that has been stopped cannot start again. Create another.');
      started = true;
      await parts.start();
    },
    stop() {
      stopping ??= parts.stop();
      return stopping;
    },
    async publish(events, options) {
      const tx = transactionOf(options);
      if (tx && parts.dataDir !== undefined) {
        throw new Error("Publishing in the host's transaction needs the bus on the host's PostgreSQL.");
      }
      return parts.publisher.publishForHost(
        caller,
        typeof events === 'string' ? events : stringifyHostValue(events),
        tx,
      );
    },
    on: (type, handler) => parts.eventHandlers.add(validate(eventType, type, ['type']), handler as EventHandler),
    onWorkflowResult(bizType, handlers) {
      // A result that is dispatched before its handler is on record would be skipped.
      if (started) throw new Error('Call onWorkflowResult before start.');
      parts.bridgeHandlers.add(validate(z.string(), bizType, ['bizType']), handlers);
    },
    fetch: async (request) => parts.app.fetch(request),
    attach(server, prefix = '') {
      if (!(server instanceof Server)) throw new TypeError('attach needs the server that app.listen() gives.');
      handleUpgrades(server, path.posix.join('/', prefix, 'api/ws'), (...upgrade) => parts.sockets.upgrade(...upgrade));
    },
    handler: nodeHandler(parts.app),
  };
}
