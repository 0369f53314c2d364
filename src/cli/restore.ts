import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { COMMAND_LINE } from '../api/caller.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import { endRecovery, RECOVERY_PATH } from '../maintenance/recovery.ts';
import { restore } from '../maintenance/restore.ts';
import { Cipher } from '../secrets/cipher.ts';
import { KEY_FILE, readKeyFile } from '../secrets/key-file.ts';
import { apiClient, type ClientFlags } from './client.ts';
import type { Flags } from './environment.ts';
import { createProgressReporter } from './output.ts';
import { withExistingStore, withStore, withStoreOrService } from './store.ts';

export async function restoreCommand(
  file: string,
  flags: Flags & { moved?: boolean; lostKey?: boolean },
): Promise<void> {
  await stat(file);
  await withStore(flags, async ({ db, dataDir }, { settings }) => {
    const key = settings.encryptionKey ?? (dataDir === undefined ? undefined : readKeyFile(dataDir));
    if (!key && !flags.lostKey) {
      throw new Error(
        `Set ZENITH_ENCRYPTION_KEY to the key of the backup's source (for an embedded one, its ${KEY_FILE}).`,
      );
    }

    const report = createProgressReporter();
    const options = {
      cipher: key && !flags.lostKey ? new Cipher(key) : undefined,
      moved: flags.moved === true,
      onProgress: (rows: number) => report(`Restored ${rows} rows`),
    };
    const { rows, parked } = await restore(db, readLines(file), options).catch((error) => {
      const reason = codeOf(error)?.startsWith('Z_')
        ? `The backup is cut short or damaged (${messageOf(error)}).`
        : messageOf(error);
      throw new Error(`${reason} Nothing was restored.`, { cause: error });
    });
    console.log(`Restored ${rows} rows.`);
    if (parked > 0) {
      console.log(
        `${parked} unfinished jobs are parked as unconfirmed, since they may have been done after the backup.`,
      );
    }
    if (!options.moved) {
      console.log(
        'A recovery is on: the outside writes of events that occurred before now, or that have no occurredAt, are parked.\n' +
          'Once the host has published again what came after the backup, end it with: zenith-bus end-recovery',
      );
    }
  });
}

export async function endRecoveryCommand(flags: Flags & ClientFlags): Promise<void> {
  await withStoreOrService<unknown>(
    flags,
    () => withExistingStore(flags, ({ db }) => endRecovery(db, COMMAND_LINE)),
    (service) => apiClient(service)('POST', `${RECOVERY_PATH}/end`),
  );
  console.log('The recovery has ended. What it parked stays parked until somebody settles it.');
}

/** `readline` is avoided: in later versions of Node it also ends a line at U+2028, which JSON may hold. */
async function* readLines(file: string): AsyncGenerator<string> {
  const text = createGunzip().setEncoding('utf8');
  // A failure also destroys `text`, so the loop below throws it.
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
