// Serves the web console: one page and one script, which work under any path prefix.
import { hash, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Hono } from 'hono';
import { compress } from 'hono/compress';
import { builtFile } from '../base/package.ts';

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="7" fill="#1558d6"/>' +
    '<path d="M9 10h14L9 22h14" fill="none" stroke="#fff" stroke-width="3" stroke-linejoin="round"/></svg>',
);

export function serveConsole(app: Hono): void {
  app.get('/', (context) => {
    const nonce = randomBytes(16).toString('base64');
    const policy = [
      "default-src 'none'",
      `script-src 'self' 'nonce-${nonce}'`,
      `style-src 'nonce-${nonce}'`,
      "connect-src 'self'",
      'img-src data:',
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'self'",
    ];
    return context.html(renderPage(nonce), 200, {
      'Content-Security-Policy': policy.join('; '),
      'Cache-Control': 'no-store',
      'Referrer-Policy': 'no-referrer',
    });
  });

  // Hono's etag() is avoided: it clones the response, and Node 20 may empty a cloned response in garbage collection.
  app.get('/console.js', compress(), async (context) => {
    const script = await readFile(builtFile('console/console.js'));
    const headers = { ETag: `W/"${hash('sha256', script, 'base64url')}"`, 'Cache-Control': 'no-cache' };
    if (context.req.header('If-None-Match') === headers.ETag) return context.body(null, 304, headers);
    return context.body(script, 200, { ...headers, 'Content-Type': 'text/javascript; charset=utf-8' });
  });
}

/** A script sets the URL, since only the browser knows the path prefix and whether it has its final slash. */
function renderPage(nonce: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>zenith-bus</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<div id="root"></div>
<script nonce="${nonce}">
  history.replaceState(null, '', location.origin + location.pathname.replace(/\\/?$/, '/') + location.hash);
  import(new URL('console.js', location.href));
</script>
</html>`;
}
