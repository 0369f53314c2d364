// Serves the bus's own pages and their built scripts.
import { hash, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Hono } from 'hono';
import { compress } from 'hono/compress';
import { builtFile } from '../base/package.ts';

/** `render` gets the nonce that admits the page's inline scripts and styles. */
export function servePage(app: Hono, path: string, framedBy: string[], render: (nonce: string) => string): void {
  app.get(path, (context) => {
    const nonce = randomBytes(16).toString('base64');
    const policy = [
      "default-src 'none'",
      `script-src 'self' 'nonce-${nonce}'`,
      `style-src 'nonce-${nonce}'`,
      "connect-src 'self'",
      'img-src data:',
      "base-uri 'none'",
      "form-action 'none'",
      ["frame-ancestors 'self'", ...framedBy].join(' '),
    ];
    return context.html(render(nonce), 200, {
      'Content-Security-Policy': policy.join('; '),
      'Cache-Control': 'no-store',
      'Referrer-Policy': 'no-referrer',
    });
  });
}

export function serveScript(app: Hono, path: string, file: string): void {
  // Hono's etag() is avoided: it clones the response, and Node 20 may empty a cloned response in garbage collection.
  app.get(path, compress(), async (context) => {
    const script = await readFile(builtFile(file));
    const headers = { ETag: `W/"${hash('sha256', script, 'base64url')}"`, 'Cache-Control': 'no-cache' };
    if (context.req.header('If-None-Match') === headers.ETag) return context.body(null, 304, headers);
    return context.body(script, 200, { ...headers, 'Content-Type': 'text/javascript; charset=utf-8' });
  });
}
