import { schemaVersion } from '../db/migrate.ts';
import type { Flags } from './environment.ts';
import { withStore } from './store.ts';

export function migrateCommand(flags: Flags): Promise<void> {
  return withStore(flags, async ({ db }) =>
    console.log(`The schema is up to date, at version ${await schemaVersion(db)}.`),
  );
}
