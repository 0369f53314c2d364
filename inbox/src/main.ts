import { defineElement } from './element.tsx';

// A portal that renders on its server imports this there too, and a page may load it twice.
if (globalThis.customElements && !customElements.get('zenith-inbox')) defineElement();
