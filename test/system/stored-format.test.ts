// Data that an earlier version wrote must open, whole, in this one.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { Cipher } from '../../src/secrets/cipher.ts';
import { aadFor, SEALED_COLUMNS } from '../../src/secrets/sealed-columns.ts';
import { ownBus } from '../support/bus.js';
import { cli, databaseEnv, ROOT } from '../support/cli.js';
import { ENCRYPTION_KEY, JOBS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { asValues, readEverything } from '../support/populate.js';
import { loadDump } from '../support/stored-format.js';

const FIXTURES = `${ROOT}test/fixtures`;
const FORMATS = readdirSync(FIXTURES).filter((name) => name.startsWith('format-'));
const unzipped = (format, file) => gunzipSync(readFileSync(`${FIXTURES}/${format}/${file}`)).toString();

async function expectWhole(format, database) {
  const bus = await ownBus({ database, role: 'api' });
  expect(asValues(await readEverything(bus.admin, bus.url))).toMatchObject(
    asValues(JSON.parse(unzipped(format, 'expected.json.gz'))),
  );
  expect(new Set((await bus.admin.get(`${JOBS}/summary`)).map(({ status }) => status)).size).toBe(7);

  const cipher = new Cipher(Buffer.from(ENCRYPTION_KEY, 'hex'));
  const opened = [];
  for (const [name, rowId] of Object.entries(SEALED_COLUMNS)) {
    const [table, column] = name.split('.');
    const rows = await bus.sql(
      `select ${rowId} as id, ${column} as sealed from zenith_bus.${table} where ${column} is not null`,
    );
    opened.push(...rows.map(({ id, sealed }) => cipher.open(sealed, aadFor(name, id))));
  }
  expect(opened).not.toContain(undefined);
  for (const secret of ['first-secret', 'connector-token', 'automation-header', 'listener-header'])
    expect(opened.join()).toContain(secret);
}

describe.each(FORMATS)('%s', (format) => {
  it('restores from its backup into the embedded store', async () => {
    const database = await newDatabase('embedded');
    expect(
      await cli(['restore', `${FIXTURES}/${format}/backup.gz`, '--moved'], { env: databaseEnv(database) }).exited,
    ).toMatchObject({ code: 0 });
    await expectWhole(format, database);
  });

  describeWith(['initdb', 'psql'], 'on PostgreSQL', () => {
    it('opens from its SQL dump', async () => {
      await expectWhole(format, await loadDump(format));
    });
  });
});
