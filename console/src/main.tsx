import { QueryCache, QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { HashRouter } from 'react-router';
import { ApiError } from './api.ts';
import { locale } from './language.ts';
import { takeTokenFromLink } from './session.ts';
import { Root } from './shell/Root.tsx';
import { Theme } from './shell/Theme.tsx';
import styles from './styles.css?inline';

// The Content-Security-Policy admits only styles with the page's nonce, and some of Ant Design's helpers pass none.
const nonce = document.querySelector('script')?.nonce ?? '';
const createElement = document.createElement.bind(document);
document.createElement = (tag: string, options?: ElementCreationOptions) =>
  Object.assign(createElement(tag, options), tag === 'style' && { nonce });

document.head.append(Object.assign(document.createElement('style'), { textContent: styles }));
document.documentElement.lang = locale;

takeTokenFromLink();
addEventListener('popstate', () => takeTokenFromLink() && location.reload());

const queries: QueryClient = new QueryClient({
  defaultOptions: { queries: { retry: false, structuralSharing: false } },
  // A 401 means that the session has ended. Reading `me` again shows the sign-in page at once.
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      const isSignedOut = error instanceof ApiError && error.failure.code === 401;
      if (isSignedOut && queryKey[0] !== 'me') void queries.invalidateQueries({ queryKey: ['me'] });
    },
  }),
});

createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <HashRouter useTransitions={false}>
      <Theme>
        <Root />
      </Theme>
    </HashRouter>
  </QueryClientProvider>,
);
