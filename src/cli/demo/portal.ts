// A company's portal in miniature: a page on an origin of its own, with the inbox's bell in its header.
import { createServer } from 'node:http';
import { closeServer, listenOn } from '../server.ts';
import { APPROVER } from './approvals.ts';

export interface PortalBackend {
  busUrl: string;
  /** A real portal signs this for whoever is signed in to it. */
  signToken(): Promise<string>;
  submitExpense(): Promise<unknown>;
}

export interface Portal {
  url: string;
  /** The bus must know the portal's origin before it starts, so the portal learns of the bus later. */
  connect(backend: PortalBackend): void;
  close(): Promise<void>;
}

export async function startPortal(): Promise<Portal> {
  const server = createServer();
  return {
    url: await listenOn(server, '127.0.0.1', 0),
    connect({ busUrl, signToken, submitExpense }) {
      server.on('request', async ({ method, url = '', headers }, response) => {
        if (url === '/token') response.end(await signToken());
        else if (url === '/expenses' && method === 'POST') {
          await submitExpense().catch(() => response.writeHead(500));
          response.end();
        } else {
          response.setHeader('Content-Type', 'text/html; charset=utf-8');
          const language = /\?(en|zh)$/.exec(url)?.[1] ?? headers['accept-language'] ?? '';
          response.end(renderPage(busUrl, !/^zh/i.test(language)));
        }
      });
    },
    close: () => closeServer(server),
  };
}

function renderPage(busUrl: string, isEnglish: boolean): string {
  const t = (en: string, zh: string): string => (isEnglish ? en : zh);
  const lang = isEnglish ? 'en' : 'zh-CN';
  const embedding = `<script type="module" src="${busUrl}/inbox.js"></script>
<zenith-inbox url="${busUrl}" lang="${lang}"></zenith-inbox>
<script>
  document.querySelector('zenith-inbox').getToken = () =>
    fetch('/token').then((reply) => reply.text());
</script>`;
  return `<!doctype html>
<html lang="${lang}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${t('Staff portal', '员工门户')}</title>
<link rel="icon" href="data:,">
<style>
  body { margin: 0; font: 15px/1.6 system-ui, sans-serif; color: #1f2329; background: #f3f6f5 }
  header { display: flex; gap: 16px; align-items: center; padding: 8px 20px; color: #fff; background: #0b5f55 }
  header b { flex: 1; font-size: 17px }
  header a { color: inherit }
  main { max-width: 680px; margin: 40px auto; padding: 0 20px }
  pre { padding: 16px; white-space: pre-wrap; font-size: 13px; background: #fff; border: 1px solid #dde4e2; border-radius: 8px }
  main button { padding: 10px 18px; font: inherit; color: #fff; background: #0b5f55; border: 0; border-radius: 6px; cursor: pointer }
  zenith-inbox { --zenith-accent: #0b5f55; --zenith-background: #f3f6f5 }
</style>
<header>
  <b>${t('Staff portal', '员工门户')}</b>
  <a href="${isEnglish ? '?zh' : '?en'}">${isEnglish ? '中文' : 'English'}</a>
  <span>${APPROVER.name}</span>
  ${embedding}
</header>
<main>
  <h1>${t('Your approvals, in your own portal', '在自己的门户里处理审批')}</h1>
  <p>${t('Send yourself a request and watch the bell. Then try it in two tabs.', '给自己发一条申请，留意右上角的铃铛。也可以同时打开两个标签页试试。')}</p>
  <button onclick="fetch('/expenses', { method: 'POST' })">${t('Send me an expense claim', '给我发一条报销申请')}</button>
  <p>${t('This page is not on the origin of the bus. These lines make its bell:', '本页与总线不同源，铃铛只需这几行代码：')}</p>
  <pre>${embedding.replaceAll('<', '&lt;')}</pre>
</main>
</html>`;
}
