import { z } from 'zod';
import type { Locale } from '../base/text.ts';
import type { Caller } from './caller.ts';
import { nameSchemas } from './components.ts';
import type { Access } from './permissions.ts';

export interface RouteInput<Params, Query, Body> {
  caller: Caller;
  locale: Locale;
  params: Params;
  query: Query;
  body: Body;
  /** The body as it was sent. */
  source: string;
  /** The body's bytes, for a route that `consumes` a file. */
  bytes: Uint8Array;
  /** The raw request, for its headers and its URL. */
  request: Request;
  /** Call this before a long wait. It releases the request's memory, and its signal aborts if the caller leaves. */
  beginWait(): AbortSignal;
  /** Resolves once the reply is sent, for a handler that reserves memory for it. Call it before returning. */
  untilSent(): Promise<void>;
  /** Adds a header to a successful reply in the envelope. */
  addReplyHeader(name: string, value: string): void;
}

/** One API operation. The same schemas validate its input, shape its reply and describe it in OpenAPI. */
export interface Route<
  Params extends z.ZodObject = z.ZodObject,
  Query extends z.ZodObject = z.ZodObject,
  Body extends z.ZodType = z.ZodType,
  Reply extends z.ZodType = z.ZodType,
> {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  /** The `operationId`, and so the method in a generated client: a verb and a noun, such as `retryJob`. */
  name: string;
  summary: string;
  access: Access;
  params?: Params;
  query?: Query;
  /** Only documents the headers that the handler reads from `request`. */
  headers?: z.ZodObject;
  body?: Body;
  /** The handler parses `source` itself, up to this size, and `body` only documents it. */
  rawBodyBytes?: number;
  /** With `rawBodyBytes`, the media type of a body that is not text. */
  consumes?: string;
  /** Fields that this schema lacks are dropped, so a column cannot leak by accident. A `version` is the ETag. */
  reply: Reply;
  /** The media type of a route that answers with a `Response` of its own, without the envelope. */
  produces?: string;
  /** The media types of the files that it gives in place of the envelope, when asked. */
  mayProduce?: string[];
  /** The route answers a browser with a 303. */
  redirects?: boolean;
  handle(input: RouteInput<z.output<Params>, z.output<Query>, z.output<Body>>): Promise<z.input<Reply> | Response>;
}

export function route<
  Params extends z.ZodObject,
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Reply extends z.ZodType,
>(definition: Route<Params, Query, Body, Reply>): Route {
  return definition as unknown as Route;
}

/** The envelope of every JSON reply that reports a failure. */
export const failureReply = z.object({
  code: z.int(),
  message: z.string(),
  data: z.null(),
  error: z.string(),
  issues: z.array(z.object({ path: z.string(), message: z.string() })).optional(),
});
nameSchemas({ Failure: failureReply });
export type Failure = z.infer<typeof failureReply>;

export function successReply(data: z.ZodType): z.ZodType {
  return z.object({ code: z.literal(0), message: z.string(), data });
}
