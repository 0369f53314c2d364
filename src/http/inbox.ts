// Serves the script that defines <zenith-inbox>, and a page with only that element, for a portal to frame.
import type { Hono } from 'hono';
import { servePage, serveScript } from './assets.ts';
import { openToOrigins } from './origins.ts';

export function serveInbox(app: Hono, allowedOrigins: string[]): void {
  // A browser loads a module from another origin only by CORS.
  openToOrigins(app, allowedOrigins, 'GET', '/inbox.js');
  serveScript(app, '/inbox.js', 'inbox/inbox.js');
  // The console is not the page to frame: on a sibling domain, the frame would be sent an operator's cookie.
  servePage(app, '/inbox.html', allowedOrigins, renderPage);
}

/** A portal renews the token by changing the frame's fragment, which does not load the page again. */
function renderPage(nonce: string): string {
  return `<!doctype html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>zenith-bus</title>
<link rel="icon" href="data:,">
<style nonce="${nonce}">body { margin: 12px; font-family: system-ui, sans-serif }</style>
<zenith-inbox url="." inline></zenith-inbox>
<script src="inbox.js"></script>
<script nonce="${nonce}">
  const inbox = document.querySelector('zenith-inbox');
  function readFragment() {
    const given = new URLSearchParams(location.hash.slice(1));
    inbox.lang = given.get('lang') ?? '';
    inbox.getToken = () => given.get('token');
  }
  readFragment();
  addEventListener('hashchange', readFragment);
</script>
</html>`;
}
