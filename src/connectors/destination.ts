// The interface of a connector type. Add a type to `CONNECTOR_TYPES`, and the API accepts it.

import type { z } from 'zod';
import { NeedsNewerRelease } from '../base/errors.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import type { HttpClient, HttpRequest } from '../outbound/http.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { ChatRules } from './chat-apps/rules.ts';
import type { Connector } from './connector.ts';
import type { Message } from './message.ts';

export type Channel = 'http' | 'broker' | 'email' | 'sms' | 'bot' | 'chat';

export interface Address {
  /** The setting that the address comes from. */
  field: string;
  url: URL;
}

export interface ConnectorType<Config = unknown, Credentials = unknown> {
  channel: Channel;
  /** The shape of `{config, credentials}`, checked together because one can depend on the other. */
  settings: z.ZodType<{ config: Config; credentials: Credentials }>;
  /** If `settings` chooses among several shapes, this lists them for the OpenAPI document. */
  shapes?: SettingsShape[];
  /**
   * If a change of config switches to another provider, returns the part of the stored config that still applies. The
   * stored credentials are then dropped. Returns undefined for any other change.
   */
  carryOver?(stored: Record<string, unknown>, change: Record<string, unknown>): Record<string, unknown> | undefined;
  /** The addresses that it connects to, which the address guard checks. The first is the main one. */
  addresses(config: Config, credentials: Credentials): Address[];
  /**
   * The config fields that decide who receives the credentials, besides the origin of the main address.
   * After a change to one of them, the credentials must be given again.
   */
  trustFields?: string[];
  /** The config fields that are maps with secret values. Those values are sealed, and shown masked. */
  secretFields?: string[];
  /** For a cluster: the servers that can direct a message to another server than the one in its resolved URL. */
  clusterUrls?(config: Config): URL[];
  /** When the client certificate expires, if the credentials hold one. */
  certificateExpiry?(credentials: Credentials): Date | undefined;
  /** For a type that needs an optional package. If that is missing, this rejects with the install command. */
  loadClient?(): Promise<unknown>;
  /** The vendor's own rate limit, which is on by default. */
  rateLimit?: { max: number; windowSec: number };
  /** How long the vendor drops repeats of a message. */
  deduplicatesForMs?: number;
  chat?: ChatRules<Config, Credentials>;
  /**
   * For a type that subscriptions may use: turns their `url` into the full URL, or throws a 400 for `field` if it is
   * not allowed. `isShared` means that a tenant is using the platform's connector.
   */
  resolve?(config: Config, written: string, use: { field: string; isShared: boolean }): URL;
  /** The destination must connect only when it is used, and pass every address through `http.guard`. */
  open(connector: Connector<Config, Credentials>, http: HttpClient): Destination;
}

/** An opened connector, with what it keeps between sends, such as connections or a token. Its methods never reject. */
export interface Destination {
  /** Sends a message to a person or a group. */
  sendMessage?(message: Message, attempt: SendAttempt): Promise<Outcome>;
  /** Updates a card. `receipt` is the `result` of the outcome that sent the card. */
  update?(message: Message, receipt: string, attempt: SendAttempt): Promise<Outcome>;
  /** Prepares what all requests to one address share. */
  target?(settings: TargetSettings): Target;
  /** Tests the connector without sending a message, if the outside system allows that. */
  check?(): Promise<Outcome>;
  /** Closes the connections. It is never called during a send, and a later send connects again. */
  close?(): Promise<void>;
}

export interface SettingsShape {
  config: z.ZodObject;
  credentials: z.ZodObject;
}

export interface SendAttempt {
  operationKey: string;
  mayStart?(): boolean;
}

export interface TargetSettings {
  /** The URL that `resolve` returned. */
  url: URL;
  /** The user's own headers, whose values are secret. */
  headers: HeaderMap;
  /** Other values to keep out of the record. */
  secrets: string[];
  /** The tenant that chose the URL, if the connector is the platform's. */
  sharedWith?: string;
}

export interface TargetRequest extends HttpRequest {
  /** The tenant and the instance, for a broker that keeps the messages of one key in order. */
  key?: string;
}

export interface Target {
  /** The request's headers are set by the bus, so they are recorded unmasked. */
  send(request: TargetRequest): Promise<Outcome>;
  /** Checks that the receiver responds, without changing anything. */
  probe(timeoutMs: number): Promise<Outcome>;
}

export function sendMessage(destination: Destination, message: Message, attempt: SendAttempt): Promise<Outcome> {
  if (!destination.sendMessage) throw new NeedsNewerRelease('how to send a message through this connector');
  return destination.sendMessage(message, attempt);
}
