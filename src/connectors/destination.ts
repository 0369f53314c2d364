// The interface of a connector type, and of what it opens.

import { NeedsNewerRelease } from '../base/errors.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import type { HttpClient, HttpRequest } from '../outbound/http.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { Connector, ConnectorKind } from './connector.ts';
import type { Description, Label } from './description.ts';
import type { Message } from './message.ts';

export interface Address {
  /** The setting that the address comes from. */
  field: string;
  url: URL;
}

export interface ConnectorType<Config = unknown, Credentials = unknown> extends Description {
  /** A connector's `type`. It is stored, so it must never change. */
  name: string;
  label: Label;
  kind: ConnectorKind;
  /** For rules that span several settings. It runs once each is valid, and throws `invalidField`. */
  check?(config: Config, credentials: Credentials): void;
  /**
   * The addresses that it connects to, which the address guard checks. The first is the main one: after a change of its
   * origin, the credentials must be given again.
   */
  addresses(config: Config, credentials: Credentials): Address[];
  /** For a cluster: the servers that can direct a message to another server than the one in its resolved URL. */
  clusterUrls?(config: Config): URL[];
  /** When the client certificate expires, if the credentials hold one. */
  certificateExpiry?(credentials: Credentials): Date | undefined;
  /** For a type that needs an optional package. If that is missing, this rejects with the install command. */
  loadClient?(): Promise<unknown>;
  /** The vendor's own rate limit, which is on by default. */
  rateLimit?: { max: number; windowSec: number };
  /** What a subscription's `url` is called, if it is not a URL. */
  urlLabel?: Label;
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
  /** Tests the connector without sending a message, if the outside system allows that. Otherwise it may send this one. */
  check?(message?: Message): Promise<Outcome>;
  /** Closes the connections. It is never called during a send, and a later send connects again. */
  close?(): Promise<void>;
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
  /** A bearer token to send in place of the connector's own authentication. */
  userToken?: string;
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
