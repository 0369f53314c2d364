// What pages on the origins in `allowedOrigins` may read from the bus.
import type { Hono } from 'hono';
import { cors } from 'hono/cors';

const PREFLIGHT_CACHE_SEC = 600;

/**
 * Opens one route to pages on these origins. Credentials are never allowed, so a page must bring a bearer token. Call it
 * before the route is added. It takes no wildcard, which would make a mounted bus answer for paths of its host.
 */
export function openToOrigins(app: Hono, origins: string[], method: string, path: string): void {
  // With none listed, a host that mounts the bus may be answering preflights itself.
  if (origins.length === 0) return;
  const allow = cors({
    origin: origins,
    allowMethods: ['GET', 'POST', 'PUT'],
    allowHeaders: ['Authorization', 'Content-Type', 'If-Match'],
    exposeHeaders: ['ETag', 'Retry-After'],
    maxAge: PREFLIGHT_CACHE_SEC,
  });
  app.on([method, 'OPTIONS'], path, allow);
}
