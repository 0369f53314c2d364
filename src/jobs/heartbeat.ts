import { hostname } from 'node:os';
import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { VERSION } from '../base/package.ts';
import { milliseconds, sql } from '../db/sql.ts';
import type { Ledger } from './ledger.ts';

/** The release in a process's name. Undefined for 0.1.0, which did not put it there. */
export function releaseOf(name: string): string | undefined {
  return name.split(' v')[1];
}

/** Keeps this process on the list of those that are running. A dead process drops off it after one lease. */
export class Heartbeat {
  readonly #id = crypto.randomUUID();
  readonly #loop: Loop;

  constructor(
    private readonly ledger: Ledger,
    { slots, slotsInUse, connectorTypes }: { slots: number; slotsInUse(): number; connectorTypes: string[] },
    log: Log,
  ) {
    const { db, settings } = ledger;
    this.#loop = new Loop('Reporting this process', settings.leaseMs / 4, log, () =>
      db.query(sql`
        with lapsed as (
          delete from zenith_bus.processes where alive_until < now() - interval '1 hour' and id <> ${this.#id})
        insert into zenith_bus.processes (id, name, slots, slots_in_use, connector_types, alive_until)
        values (${this.#id}, ${`${hostname()}:${process.pid} v${VERSION}`}, ${slots}, ${slotsInUse()}, ${connectorTypes},
                now() + ${milliseconds(settings.leaseMs)})
        on conflict (id) do update set slots_in_use = excluded.slots_in_use, alive_until = excluded.alive_until`),
    );
  }

  start(): void {
    this.#loop.start();
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    await this.ledger.db.query(sql`delete from zenith_bus.processes where id = ${this.#id}`).catch(() => {});
  }
}
