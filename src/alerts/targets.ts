// A target is something that an alert rule watches. Each kind of target finds its own trouble and writes its messages.
import type { Message } from '../connectors/message.ts';
import type { Queryable } from '../db/database.ts';
import type { Sql } from '../db/sql.ts';
import type { AlertRule } from './rules.ts';

/** How the idempotency key of a job that sends an alert begins. */
export const ALERT_JOB_PREFIX = 'alert:';

export interface AlertTiming {
  /** Failures become an incident once they have gone on for this long. */
  failingMs: number;
  /** Dead jobs remain an incident until no job has died for this long. */
  quietMs: number;
  /** The time between two checks. */
  intervalMs: number;
}

/** An incident that has just been opened (`firing`) or closed. */
export interface IncidentChange {
  id: number;
  /** The target's key. */
  target: string;
  status: 'firing' | 'recovered' | 'disabled' | 'deleted';
}

export interface TargetKind {
  /** How the keys of its targets begin. */
  prefix: string;
  /** A query for the keys of the targets that are in trouble. */
  selectTroubled(rule: AlertRule, timing: AlertTiming): Sql;
  /**
   * An expression on a row called `incident`, whose target is no longer in trouble.
   * Its value is the status that closes the incident, or null to keep the incident open.
   */
  selectEndStatus(rule: AlertRule, timing: AlertTiming): Sql;
  /** Returns undefined if there is nothing to report. */
  buildMessage(db: Queryable, rule: AlertRule, change: IncidentChange): Promise<Message | undefined>;
}
