import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { codeOf, messageOf } from '../base/errors.ts';
import { DataFolderInUse } from '../db/embedded.ts';
import { BACKUP_PATH, streamBackup } from '../maintenance/backup.ts';
import { restore } from '../maintenance/restore.ts';
import { Cipher } from '../secrets/cipher.ts';
import { KEY_FILE, readKeyFile } from '../secrets/key-file.ts';
import { type ClientFlags, connect } from './client.ts';
import type { Flags } from './environment.ts';
import { progressReporter } from './progress.ts';
import { withExistingStore, withStore } from './with-store.ts';

const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export async function backupCommand(file: string, flags: Flags & ClientFlags): Promise<void> {
  try {
    await withExistingStore(flags, ({ db }) =>
      writeWhole(
        file,
        streamBackup((read) => read(db)),
      ),
    );
  } catch (error) {
    if (!(error instanceof DataFolderInUse)) throw error;
    const key = flags.key ?? (process.env.ZENITH_API_KEY || process.env.ZENITH_ADMIN_KEY);
    if (!key)
      throw new Error(
        'A running service holds the data folder. Set ZENITH_API_KEY to an admin key, and it will make the backup.',
      );
    const { body } = await connect({ url: flags.url, key })('GET', BACKUP_PATH);
    await writeWhole(file, Readable.fromWeb(body as ReadableStream));
  }
  console.log(
    `Wrote ${file} (${megabytes((await stat(file)).size)}). Keep the encryption key too: the backup does not hold it.`,
  );
}

/** Under another name until it is whole, so that a failure never replaces a good backup with half of one. */
async function writeWhole(file: string, backup: Readable): Promise<void> {
  const [draft, report] = [`${file}.partial`, progressReporter()];
  const output = createWriteStream(draft, { mode: 0o600, flush: true });
  try {
    const writing = pipeline(backup, output);
    backup.on('data', () => report(`Written ${megabytes(output.bytesWritten)}`));
    await writing;
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

export async function restoreCommand(
  file: string,
  flags: Flags & { moved?: boolean; lostKey?: boolean },
): Promise<void> {
  await stat(file);
  await withStore(flags, async ({ db, dataDir }, { settings }) => {
    const key = settings.encryptionKey ?? (dataDir === undefined ? undefined : readKeyFile(dataDir));
    if (!key && !flags.lostKey)
      throw new Error(
        `Set ZENITH_ENCRYPTION_KEY to the key of the backup's source (for an embedded one, its ${KEY_FILE}).`,
      );

    const report = progressReporter();
    const options = {
      cipher: key && !flags.lostKey ? new Cipher(key) : undefined,
      moved: flags.moved === true,
      onProgress: (rows: number) => report(`Restored ${rows} rows`),
    };
    const { rows, parked } = await restore(db, linesOf(file), options).catch((error) => {
      const cause = codeOf(error)?.startsWith('Z_')
        ? `The backup is cut short or damaged (${messageOf(error)}).`
        : messageOf(error);
      throw new Error(`${cause} Nothing was restored.`);
    });
    console.log(`Restored ${rows} rows.`);
    if (parked > 0)
      console.log(
        `${parked} unfinished jobs are parked as unconfirmed, since they may have been done after the backup.`,
      );
  });
}

async function* linesOf(file: string): AsyncGenerator<string> {
  const text = createGunzip().setEncoding('utf8');
  // A failure ends the loop below, with its error.
  pipeline(createReadStream(file), text).catch(() => {});
  let rest = '';
  for await (const chunk of text) {
    const [first = '', ...others] = (chunk as string).split('\n');
    rest += first;
    for (const next of others) {
      yield rest;
      rest = next;
    }
  }
}
