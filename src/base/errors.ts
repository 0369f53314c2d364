import { type Text, text } from './text.ts';

export interface Issue {
  path: string;
  text: Text;
}

/** A refusal that the caller can act on. `code` is stable; `status` is what the HTTP API answers. */
export class BusError extends Error {
  override readonly name = 'BusError';

  constructor(
    readonly status: number,
    readonly code: string,
    readonly text: Text,
    readonly issues: Issue[] = [],
  ) {
    super(text.en);
  }
}

/** Stored by a newer release. A job that meets this has sent nothing, and is left for a process that knows it. */
export class NeedsNewerRelease extends BusError {
  constructor(what: string) {
    const message = text(
      `This needs a newer zenith-bus, which knows ${what}`,
      `需要更新版本的 zenith-bus 才能处理：${what}`,
    );
    super(409, 'needs_newer_release', message);
  }
}

/** Thrown by the host's `authenticate` when it cannot tell. The caller gets a 503, and is not signed out. */
export class AuthUnavailable extends Error {
  override readonly name = 'AuthUnavailable';
}

const ISSUES_IN_MESSAGE = 3;
export const MAX_ISSUES = 50;

export function invalidInput(issues: Issue[], code = 'invalid_input'): BusError {
  const summary = (locale: keyof Text): string =>
    issues
      .slice(0, ISSUES_IN_MESSAGE)
      .map((issue) => (issue.path ? `${issue.path}: ${issue.text[locale]}` : issue.text[locale]))
      .join('; ');
  return new BusError(400, code, text(summary('en'), summary('zh-CN')), issues.slice(0, MAX_ISSUES));
}

export const IS_REQUIRED = text('is required', '必填');
export const CANNOT_CHANGE = text('cannot be changed', '不能修改');

export function invalidField(path: string, message: Text, code?: string): BusError {
  return invalidInput([{ path, text: message }], code);
}

export function notFound(what: Text): BusError {
  return new BusError(404, 'not_found', text(`No such ${what.en}`, `${what['zh-CN']}不存在`));
}

export function forbidden(message: Text): BusError {
  return new BusError(403, 'forbidden', message);
}

export function conflict(code: string, message: Text): BusError {
  return new BusError(409, code, message);
}

export function tooLarge(message: Text): BusError {
  return new BusError(413, 'too_large', message);
}

/** The caller should ask again shortly. The HTTP API says so with `Retry-After`. */
export function busy(status: 429 | 503, message: Text): BusError {
  return new BusError(status, 'busy', message);
}

export function messageOf(error: unknown): string {
  // Node reports a failure to reach any of a name's addresses with an empty message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
