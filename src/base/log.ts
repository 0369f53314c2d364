type LogMethod = (fields: object, message: string) => void;

/** The part of a pino logger that the bus uses. */
export interface Log {
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}
