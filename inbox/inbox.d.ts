// The types of `zenith-bus/inbox`. Importing it defines the element <zenith-inbox>.

export type InboxTab = 'cards' | 'notifications' | 'preferences';

/** Gives the user's token, or null if nobody is signed in. It is called before each reading and each change. */
export type GetToken = () => string | null | undefined | Promise<string | null | undefined>;

/** Each but `getToken` is also an attribute. */
export interface InboxProperties {
  /** The bus's address, with its path prefix. By default, the root of the page's own origin. */
  url: string;
  /** Nothing is loaded until this is set. */
  getToken: GetToken | undefined;
  /** Shows the lists in the page, with no bell. */
  inline: boolean;
  /** Without a token, uses the cookie of the bus's single sign-on. That works only on the bus's own origin. */
  session: boolean;
  tab: InboxTab;
  /** The page of the tab's list, from 1. */
  page: number;
}

/** None of them bubbles. */
export interface InboxEvents {
  countchange: CustomEvent<{ unread: number; waiting: number }>;
  /** The person has gone to another tab or page. */
  viewchange: CustomEvent<{ tab: InboxTab; page: number }>;
  /** The person's own language has changed. */
  localechange: CustomEvent<{ locale: 'en' | 'zh-CN' | null }>;
  /** `getToken` gave no token, or the bus refused a new one. */
  signedout: CustomEvent<null>;
}

/**
 * A person's notifications and approval cards.
 *
 * @example
 * import 'zenith-bus/inbox';
 * const inbox = document.createElement('zenith-inbox');
 * inbox.url = 'https://bus.example.com';
 * inbox.getToken = () => auth.getAccessToken();
 * document.querySelector('header').append(inbox);
 */
export interface ZenithInbox extends HTMLElement, InboxProperties {
  addEventListener: TakesInboxListener & HTMLElement['addEventListener'];
  removeEventListener: TakesInboxListener & HTMLElement['removeEventListener'];
}

type TakesInboxListener = <Name extends keyof InboxEvents>(
  name: Name,
  listener: (event: InboxEvents[Name]) => void,
  options?: boolean | AddEventListenerOptions,
) => void;

declare global {
  interface HTMLElementTagNameMap {
    'zenith-inbox': ZenithInbox;
  }
}

type InboxHandlers = { [Name in keyof InboxEvents as `on${Name}`]?: (event: InboxEvents[Name]) => void };

// This names none of React's own types, so that it also compiles where React is not installed.
declare module 'react' {
  namespace JSX {
    interface IntrinsicElements {
      'zenith-inbox': Partial<InboxProperties> &
        InboxHandlers & {
          key?: string | number;
          ref?: { current: ZenithInbox | null } | ((element: ZenithInbox | null) => void);
          id?: string;
          lang?: string;
          className?: string;
          style?: object;
        };
    }
  }
}
