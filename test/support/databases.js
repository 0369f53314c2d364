import { cpSync, mkdtempSync } from 'node:fs';
import path from 'node:path';
import { inject } from 'vitest';
import { createDatabase } from './postgres.js';

export function scratchFolder() {
  return mkdtempSync(path.join(inject('scratch'), 'folder-'));
}

/** An embedded store that is initialised, but has none of our schema yet unless `template` is 'migrated'. */
export function newDataDir(template = 'empty') {
  const dataDir = scratchFolder();
  cpSync(path.join(inject('scratch'), template), dataDir, { recursive: true });
  return dataDir;
}

export async function newDatabase(store = process.env.TEST_STORE, template = 'empty') {
  return store === 'postgres' ? createDatabase(inject('postgresUrl')) : { dataDir: newDataDir(template) };
}

export const END_SLOW_START = `do $$ begin
  create function zenith_bus.no_ramp() returns trigger language plpgsql as 'begin new.ramp := null; return new; end';
  create trigger no_ramp before insert or update on zenith_bus.gates for each row execute function zenith_bus.no_ramp();
  update zenith_bus.gates set ramp = null;
end $$`;
