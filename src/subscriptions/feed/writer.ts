import { Batcher } from '../../base/batcher.ts';
import { fn } from '../../db/functions.ts';
import { sql, toJson } from '../../db/sql.ts';
import { blamesJob } from '../../jobs/attempt.ts';
import type { ClaimedJob } from '../../jobs/job.ts';
import type { Ledger } from '../../jobs/ledger.ts';
import type { Outcome } from '../../outbound/outcome.ts';

export const FEEDS_TOPIC = 'feeds';
const MAX_ENTRIES = 500;

interface Entry {
  job: ClaimedJob;
  bytes: number;
}

/** Adds events to feeds. An entry is committed together with its job's success, so each job adds exactly one. */
export class FeedWriter {
  readonly #batcher = new Batcher<Entry, Outcome>((entries) => this.#write(entries), {
    blamesItem: blamesJob,
    holderOf: ({ job }) => job.tenantId,
    maxWeight: MAX_ENTRIES,
  });

  constructor(private readonly ledger: Ledger) {}

  append(job: ClaimedJob, bytes: number): Promise<Outcome> {
    return this.#batcher.add({ job, bytes });
  }

  async #write(entries: Entry[]): Promise<Outcome[]> {
    const outcome: Outcome = { kind: 'delivered', blamesReceiver: false, recorded: true };
    const rows = entries.map(({ job: { id, subscriptionId, eventSeq }, bytes }) => ({
      id,
      subscriptionId,
      eventSeq,
      bytes,
    }));
    await this.ledger.db.transaction(async (tx) => {
      await this.ledger.finishWithin(
        tx,
        entries.map(({ job }) => ({ job, outcome, durationMs: 0 })),
      );
      await tx.query(sql`select ${fn('append_to_feeds')}(${toJson(rows)})`);
      tx.signal(FEEDS_TOPIC);
    });
    return entries.map(() => outcome);
  }
}
