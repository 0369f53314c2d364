// Serves the web console: one page and one script, which work under any path prefix.
import type { Hono } from 'hono';
import { servePage, serveScript } from './assets.ts';

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="7" fill="#1558d6"/>' +
    '<path d="M9 10h14L9 22h14" fill="none" stroke="#fff" stroke-width="3" stroke-linejoin="round"/></svg>',
);

export function serveConsole(app: Hono): void {
  servePage(app, '/', [], renderPage);
  serveScript(app, '/console.js', 'console/console.js');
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
