import { build } from 'vite';
import { afterAll } from 'vitest';
import { signToken } from './bus.js';
import { ROOT } from './cli.js';
import { snippet } from './docs.js';
import { startServer } from './server.js';

/** Bundles a portal as its own project would, with the package's export in it. */
async function bundle(file) {
  const { output } = await build({
    configFile: false,
    logLevel: 'error',
    oxc: { jsx: { development: false } },
    define: { 'process.env.NODE_ENV': '"production"' },
    build: { write: false, minify: false, rolldownOptions: { input: `${ROOT}test/fixtures/portals/${file}` } },
  });
  return output[0].code;
}

const SHOW_COUNT = `<output></output><script>
  document.querySelector('zenith-inbox').addEventListener('countchange', ({ detail }) => {
    document.querySelector('output').value = detail.unread;
  });
</script>`;

const HEADERS = {
  'plain HTML': (busUrl) =>
    snippet('docs/inbox.md', 'html', 'getToken').replaceAll('https://bus.example.com', busUrl) + SHOW_COUNT,
  Vue: () => '<script type="module" src="/vue.js"></script>',
  React: () => '<script type="module" src="/react.tsx"></script>',
};
export const FRAMEWORKS = Object.keys(HEADERS);

/**
 * Gives a function that starts a company's portal on an origin of its own. A test sets its `claims`, its `busUrl`, and
 * its `header`, which is a framework's name or some HTML.
 */
export function usePortals() {
  const servers = [];
  afterAll(() => Promise.all(servers.map((server) => server.close())));
  return async () => {
    const portal = await startServer(async ({ url }) => {
      if (url === '/token') return { body: portal.claims ? await signToken(portal.claims()) : '' };
      if (url !== '/') return { headers: { 'Content-Type': 'text/javascript' }, body: await bundle(url.slice(1)) };
      const body = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Portal</title>
        <meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
        <body data-bus="${portal.busUrl}"><h1>Portal</h1><header>${HEADERS[portal.header]?.(portal.busUrl) ?? portal.header}</header>`;
      // A portal that allows no inline styles must still get the inbox's.
      return { headers: { 'Content-Type': 'text/html', 'Content-Security-Policy': "style-src 'none'" }, body };
    });
    servers.push(portal);
    return portal;
  };
}
