// The custom element: its attributes, properties and events. All that it shows is in views/.
import { render } from 'preact';
import type { Locale } from '../../src/base/text.ts';
import type { GetToken, InboxEvents, InboxProperties, InboxTab } from '../inbox.js';
import { SignedOut } from './client.ts';
import { chooseLocale, LocaleContext } from './language.ts';
import { countPages, Store, type View } from './store.ts';
import styles from './styles.css?inline';
import { Inbox } from './views/Inbox.tsx';
import { TABS } from './views/Tabs.tsx';

const ATTRIBUTES = ['url', 'inline', 'session', 'tab', 'page', 'lang'];

export function defineElement(): void {
  // A Content-Security-Policy does not apply to a constructed sheet, as it would to a <style>.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);

  class InboxElement extends HTMLElement implements InboxProperties {
    static observedAttributes = ATTRIBUTES;

    readonly #root = this.attachShadow({ mode: 'open' });
    #getToken: GetToken | undefined;
    #store: Store | undefined;
    /** What the page has been told, so that each event means a change. */
    #told: { counts?: string; locale?: Locale | null; isSignedOut?: boolean } = {};

    get url(): string {
      return this.getAttribute('url') ?? '';
    }
    set url(url: string) {
      this.setAttribute('url', url ?? '');
    }

    get inline(): boolean {
      return this.hasAttribute('inline');
    }
    set inline(isOn: boolean) {
      this.#setFlag('inline', isOn);
    }

    get session(): boolean {
      return this.hasAttribute('session');
    }
    set session(isOn: boolean) {
      this.#setFlag('session', isOn);
    }

    get tab(): InboxTab {
      return TABS.find((tab) => tab === this.getAttribute('tab')) ?? 'cards';
    }
    set tab(tab: InboxTab) {
      this.setAttribute('tab', tab);
    }

    get page(): number {
      const page = this.getAttribute('page') ?? '';
      return /^[1-9]\d{0,5}$/.test(page) ? Number(page) : 1;
    }
    set page(page: number) {
      this.setAttribute('page', String(page));
    }

    get getToken(): GetToken | undefined {
      return this.#getToken;
    }
    set getToken(getToken: GetToken | undefined) {
      this.#getToken = getToken;
      if (getToken && this.#store) this.#store.useNewTokenSource();
      else this.#restart();
    }

    get locale(): Locale {
      return chooseLocale(this, this.#store?.contents?.preferences.locale);
    }

    connectedCallback(): void {
      this.#root.adoptedStyleSheets = [sheet];
      // A property that was set before this script loaded hides the accessor of the same name.
      for (const name of [...ATTRIBUTES, 'getToken'].filter((each) => Object.hasOwn(this, each))) {
        const value: unknown = Reflect.get(this, name);
        Reflect.deleteProperty(this, name);
        Reflect.set(this, name, value);
      }
      this.#restart();
    }

    disconnectedCallback(): void {
      this.#restart();
    }

    attributeChangedCallback(name: string, before: string | null, after: string | null): void {
      if (before === after) return;
      if (name === 'url' || name === 'session') this.#restart();
      else this.#render();
      if (name === 'tab' || name === 'page') void this.#store?.refresh();
    }

    /** Vue gives an attribute that has no value as the empty string. */
    #setFlag(name: string, value: unknown): void {
      this.toggleAttribute(name, value === '' || Boolean(value));
    }

    #restart(): void {
      this.#store?.stop();
      this.#store = undefined;
      render(null, this.#root);
      // Properties are set one by one, and a token must not go out before `url` is among them.
      queueMicrotask(() => {
        if (this.#store || !this.isConnected || !this.#getToken) return;
        const store: Store = new Store(
          this,
          () => this.#onRead(store),
          () => this.#restart(),
        );
        this.#store = store;
        this.#render();
        store.start();
      });
    }

    #onRead({ contents, error }: Store): void {
      this.#render();
      const counts = { unread: contents?.notifications.unreadCount ?? 0, waiting: contents?.cards.waitingCount ?? 0 };
      const locale = contents ? (contents.preferences.locale ?? null) : this.#told.locale;
      const isSignedOut = error instanceof SignedOut;
      const before = this.#told;
      this.#told = { counts: JSON.stringify(counts), locale, isSignedOut };
      if (this.#told.counts !== before.counts) this.#tell('countchange', counts);
      if (before.locale !== undefined && locale !== before.locale)
        this.#tell('localechange', { locale: locale ?? null });
      if (isSignedOut && !before.isSignedOut) this.#tell('signedout', null);

      const { tab, page } = this;
      const list = tab !== 'preferences' && contents?.[tab];
      if (list && page > countPages(list)) this.#show({ tab, page: countPages(list) });
    }

    #show(view: View): void {
      Object.assign(this, view);
      this.#tell('viewchange', view);
    }

    #tell<Name extends keyof InboxEvents>(name: Name, detail: InboxEvents[Name]['detail']): void {
      this.dispatchEvent(new CustomEvent(name, { detail }));
    }

    #render(): void {
      if (!this.#store) return;
      const { tab, page, inline, locale } = this;
      render(
        <LocaleContext.Provider value={locale}>
          <div class="inbox" lang={locale}>
            <Inbox store={this.#store} inline={inline} view={{ tab, page }} show={(view) => this.#show(view)} />
          </div>
        </LocaleContext.Provider>,
        this.#root,
      );
    }
  }
  customElements.define('zenith-inbox', InboxElement);
}
