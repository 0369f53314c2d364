// The settings that our statements need, whatever the server, database, role or a lent pool's session has.
// They are set for each transaction, never for the session, which a pooler or the host shares with others.

export interface Timeouts {
  /** The longest that a statement may run. A shorter `statement_timeout` stands. Zero is for ever, whatever is set. */
  statementMs: number;
  lockMs: number;
  /** A process that sits this long inside a transaction, frozen say, loses its locks. */
  idleInTransactionMs: number;
}

export const NO_TIMEOUTS: Timeouts = { statementMs: 0, lockMs: 0, idleInTransactionMs: 0 };

const set = (name: string, value: string | number): string => `set_config('${name}', '${value}', true)`;

/** To go before a statement that is a transaction by itself. Neither gives a row. */
export function statementSetup(timeouts: Timeouts): string[] {
  return ["set transaction_isolation = 'read committed'", selectSettings(timeouts)];
}

/** To follow `begin`. Migrations, which hold patterns with backslashes, run only in such transactions. */
export function transactionSetup(timeouts: Timeouts): string {
  const idle = set('idle_in_transaction_session_timeout', timeouts.idleInTransactionMs);
  return selectSettings(timeouts, idle, set('standard_conforming_strings', 'on'));
}

function selectSettings({ statementMs, lockMs }: Timeouts, ...more: string[]): string {
  const isShorter = `current_setting('statement_timeout')::interval between '1 ms' and '${statementMs} ms'`;
  const settings = [
    set('datestyle', 'ISO'),
    set('array_nulls', 'on'),
    // The planner guesses that a batch of look-ups is costly, and compiling it takes twenty times as long as running it.
    set('jit', 'off'),
    set('lock_timeout', lockMs),
    `case when not ${isShorter} then ${set('statement_timeout', statementMs)} end`,
    `case when current_setting('synchronous_commit') <> 'remote_apply' then ${set('synchronous_commit', 'on')} end`,
  ];
  return `select where concat(${[...settings, ...more]}) is null`;
}
