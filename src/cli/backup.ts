import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BACKUP_PATH, streamBackup } from '../maintenance/backup.ts';
import { type ClientFlags, connect } from './client.ts';
import type { Flags } from './environment.ts';
import { createProgressReporter } from './output.ts';
import { withReadOnlyStore, withStoreOrService } from './store.ts';

const formatMebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export async function backupCommand(file: string, flags: Flags & ClientFlags): Promise<void> {
  await withStoreOrService(
    flags,
    () =>
      withReadOnlyStore(flags, ({ db }) =>
        writeAtomically(
          file,
          streamBackup((read) => read(db)),
        ),
      ),
    async (service) => {
      const { body } = await connect(service)('GET', BACKUP_PATH);
      await writeAtomically(file, Readable.fromWeb(body as ReadableStream));
    },
  );
  console.log(
    `Wrote ${file} (${formatMebibytes((await stat(file)).size)}). Keep the encryption key too: the backup does not hold it.`,
  );
}

/** Writes under another name and then renames, so a failure never replaces a good backup with a partial one. */
async function writeAtomically(file: string, backup: Readable): Promise<void> {
  const [draft, report] = [`${file}.partial`, createProgressReporter()];
  const output = createWriteStream(draft, { mode: 0o600, flush: true });
  try {
    const writing = pipeline(backup, output);
    backup.on('data', () => report(`Written ${formatMebibytes(output.bytesWritten)}`));
    await writing;
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
