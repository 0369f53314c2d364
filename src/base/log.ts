import { codeOf, messageOf } from './errors.ts';

type LogMethod = (fields: object, message: string) => void;

/** The part of a pino logger that the bus uses. */
export interface Log {
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

/**
 * What to log of an error: its message, its code, and its stack followed by those of its causes.
 * Never log the error itself, whose other fields may quote a row or a request.
 */
export function errorFields(error: unknown): { error: string; code: string | undefined; stack: string | undefined } {
  const chain = new Set<Error>();
  for (let link = error; link instanceof Error && !chain.has(link); link = link.cause) chain.add(link);
  const stack = [...chain].map((link) => link.stack).join('\nCaused by: ');
  return { error: messageOf(error), code: codeOf(error), stack: stack || undefined };
}
