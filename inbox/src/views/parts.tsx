// The small pieces that the views share.
import type { ComponentChildren, VNode } from 'preact';

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'quiet';

const ICONS = {
  bell: 'M12 3a6 6 0 0 0-6 6v4l-2 4h16l-2-4V9a6 6 0 0 0-6-6Zm-2 17.5a2.5 2.5 0 0 0 4 0',
  close: 'M6 6l12 12M18 6 6 18',
  tray: 'M3 13l3-8h12l3 8v6H3Zm0 0h5l1.5 3h5l1.5-3h5',
};

export function Icon({ name }: { name: keyof typeof ICONS }): VNode {
  return (
    <svg viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function Note({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <div class={`note ${tone}`}>{children}</div>;
}

/** An error that a screen reader announces. */
export function Problem({ children }: { children: ComponentChildren }): VNode {
  return (
    <div class="note bad row spread" role="alert">
      {children}
    </div>
  );
}

export function Empty({ children }: { children: string }): VNode {
  return (
    <div class="empty">
      <Icon name="tray" />
      {children}
    </div>
  );
}

/** Shows only a web address, since a script's would run as the portal. */
export function Link({ url, children }: { url: string; children: string }): VNode | null {
  return /^https?:/i.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : null;
}

const pad = (part: number): string => String(part).padStart(2, '0');

/** The browser's zone, in which every time is shown, such as UTC+8. */
export function formatZone(time: Date): string {
  const offset = time.getTimezoneOffset();
  const [hours, minutes] = [Math.floor(Math.abs(offset) / 60), Math.abs(offset) % 60];
  return `UTC${offset > 0 ? '-' : '+'}${hours}${minutes ? `:${pad(minutes)}` : ''}`;
}

export function Time({ at }: { at: string }): VNode {
  const time = new Date(at);
  const day = [time.getFullYear(), time.getMonth() + 1, time.getDate()].map(pad).join('-');
  return (
    <time class="faint" dateTime={at} title={formatZone(time)}>
      {day} {[time.getHours(), time.getMinutes(), time.getSeconds()].map(pad).join(':')}
    </time>
  );
}
