import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BACKUP_PATH, streamBackup } from '../maintenance/backup.ts';
import { type ClientFlags, connect } from './client.ts';
import type { Flags } from './environment.ts';
import { progressReporter } from './progress.ts';
import { directlyOrByService, readingStore } from './with-store.ts';

const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export async function backupCommand(file: string, flags: Flags & ClientFlags): Promise<void> {
  await directlyOrByService(
    flags,
    () =>
      readingStore(flags, ({ db }) =>
        writeWhole(
          file,
          streamBackup((read) => read(db)),
        ),
      ),
    async (service) => {
      const { body } = await connect(service)('GET', BACKUP_PATH);
      await writeWhole(file, Readable.fromWeb(body as ReadableStream));
    },
  );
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
