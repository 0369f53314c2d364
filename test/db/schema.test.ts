import { expect, it, onTestFinished } from 'vitest';
import { migrate, readMigrations } from '../../src/db/migrate.ts';
import { sql } from '../../src/db/sql.ts';
import { openStore } from '../../src/db/store.ts';
import { newDatabase } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { dumpSchema } from '../support/schema-dump.js';

const RELEASED_CHECKSUMS = {
  '001_access.sql': '41b83eed757689cd39fc71958e99d5438cf49e4d44a6b1f96bd99444213c6f73',
  '002_jobs.sql': 'e8bf99af3fbcc8bbd0205162936e7e8e4de60c53841ed4176aabb705cba52c8b',
  '003_claim.sql': '6d1949363a6ea7995abe077ff409556a459c8d50dc1ea0eb72f17e1ff9774e17',
  '004_settle.sql': 'fab860d4c863c052c4fa0fd474cb91754d20a325470d45f8b0f6d7b5857cfe33',
  '005_events.sql': '4d11b9dc284a1e3552b090ff9860c49c75d6c824f073bed3b28654941e80c2eb',
  '006_connectors.sql': 'd9b9dd12ee6798db3600d852115b06ac2f9e2d1d2468f3eb963c18f05b9e1aa7',
  '007_subscriptions.sql': '50bf645e3f68d4226893366eb3714dab23ea4a861da2b48acce4d3dc0fd92760',
  '008_messages.sql': '2b40ed2b3c325782b6215b6d7641fd8279cb232d97c94f96e8a25fde1bd2fa66',
  '009_subscribers.sql': '45fe81c5dff7426710c45d89c9f978c83a1dabc3adb939e7b90c8f2be42ef4fd',
  '010_automations.sql': '3c55370d9f67358de45202e4e7383b4ffb882fdc4abff5b9373fefa2cebfd07c',
  '011_delivery_stats.sql': 'b930c1a84084b7861b64a22eceba1aa300fbb84214efd5bf229e9238a201e5e9',
  '012_alerts.sql': 'b224022bb3f4c616e72c68846171f34bf3cbe4276fa45a9a337d20cb418b64d6',
  '013_hot_path.sql': '354eecfb9c8ba6be91789b85b4e39296f564713d08f26a04e8a2e715db9b8adf',
  '014_backlogs.sql': '3b34a209965648151e9bd1e957b4aa968d5ad606e34948bc156b5cc4b1638116',
  '015_restores.sql': '5a73ab9f1bed8fba6292fa03dba2fe24ab08c113ecd66864805134aafa243107',
  '016_sealed_urls.sql': '01437aed5aa063f8ca2397ac2145b5596b9988f98b2fedfa2fbaab5280f1b5d4',
  '017_rounds.sql': 'be90425d6ba71498e6cfa0bd879bccf4323103d45c8d48141790f9a15032b0e9',
  '018_systems.sql': '0257823d5471064a54ea87874b9116c65a2b2355a7e66a5cf8128662bedbcbcf',
  '019_people.sql': '41682a4eea476cbb8acb5f015292c5ea1c28523c55033806da1785ade0f40fc8',
  '020_health.sql': 'e3171339c94d107b13aef8ae9dcbdb265d3c2b028582dcde22854c88c1220592',
  '021_traces.sql': '927e9465fe785b9d60b137dc9c84d9836a5d1f7395b39dc44c23fc7e189d78ad',
  '022_access.sql': '96d4c4ae9c148b0458cdb97d6bc0404ee578a3b005136aaaaf3f409c429202f2',
};
const QUIET = { info() {} };

async function openNew() {
  const { db, close } = await openStore(await newDatabase(), 60_000, QUIET);
  onTestFinished(close);
  return db;
}

describeStore('the schema', () => {
  it('is the one in schema.txt, which `npx vitest run schema --update` rewrites', async () => {
    await expect(await dumpSchema(await openNew())).toMatchFileSnapshot('../schema.txt');
  });

  it('gives every logged table a primary key, without which a publication of all tables refuses its changes', async () => {
    const keyless = sql`
      select relname from pg_class where relnamespace = 'zenith_bus'::regnamespace and relkind = 'r' and relpersistence = 'p'
        and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)`;
    expect(await (await openNew()).query(keyless)).toEqual([]);
  });

  it('has no generated column that would refuse the value in a backup', async () => {
    const generated = sql`
      select table_name, column_name from information_schema.columns
      where table_schema = 'zenith_bus' and 'ALWAYS' in (identity_generation, is_generated)`;
    expect(await (await openNew()).query(generated)).toEqual([]);
  });

  it('has its released migrations unchanged, and each since format 12 says whether older processes may go on', () => {
    const [migrations, released] = [readMigrations(), Object.keys(RELEASED_CHECKSUMS).length];
    const checksums = migrations.slice(0, released).map(({ file, checksum }) => [file, checksum]);
    expect(Object.fromEntries(checksums)).toEqual(RELEASED_CHECKSUMS);
    for (const { script } of migrations.slice(12))
      expect(script).toMatch(/^-- Older processes: (must stop|may go on)\./);
  });

  it('refuses to start on a migration that differs from the one that was applied', async () => {
    const db = await openNew();
    await db.query(sql`update zenith_bus.migrations set checksum = 'other' where version = 2`);
    await expect(migrate(db, false, QUIET)).rejects.toThrow(
      '002_jobs.sql is not the one that this database was built with',
    );
  });
});
