import { validate } from '../api/validate.ts';
import { sql } from '../db/sql.ts';
import { rekey } from '../maintenance/rekey.ts';
import { Cipher } from '../secrets/cipher.ts';
import { finishKeyChange, HOW_TO_MAKE_A_KEY, keyOpensDatabase, openCipher } from '../secrets/key.ts';
import { KEY_FILE, keepOldKey, NEXT_KEY_FILE, newKey, readKeyFile, writeKeyFile } from '../secrets/key-file.ts';
import { encryptionKey } from '../settings.ts';
import type { Flags } from './environment.ts';
import { createProgressReporter } from './output.ts';
import { nameInUse, readSecret } from './secret-variables.ts';
import { withExistingStore } from './store.ts';

const NEW_KEY_VARIABLE = 'ZENITH_NEW_ENCRYPTION_KEY';

export function rekeyCommand(flags: Flags & { newKey?: string; forget?: boolean }): Promise<void> {
  const given = validate(encryptionKey.optional(), flags.newKey ?? readSecret(NEW_KEY_VARIABLE), [
    flags.newKey ? NEW_KEY_VARIABLE : nameInUse(NEW_KEY_VARIABLE),
  ]);
  return withExistingStore(flags, async ({ db, dataDir }, { settings }) => {
    // A running process would go on sealing with the old key. The embedded store's lock already rules that out.
    const running =
      dataDir === undefined
        ? await db.query<{ name: string }>(sql`select name from zenith_bus.processes where alive_until > now()`)
        : [];
    if (running.length > 0) {
      throw new Error(
        `Stop every zenith-bus process first. Still running: ${running.map(({ name }) => name).join(', ')}.`,
      );
    }

    const keyFolder = settings.encryptionKey ? undefined : dataDir;
    const current = flags.forget ? undefined : await openCipher(db, settings.encryptionKey, dataDir);
    if (flags.forget) {
      if (keyFolder) await finishKeyChange(db, keyFolder);
      const inUse = keyFolder ? readKeyFile(keyFolder) : settings.encryptionKey;
      if (inUse && (await keyOpensDatabase(db, new Cipher(inUse)))) {
        throw new Error('The key opens this database, so it is not lost. Run rekey without --forget.');
      }
    }

    // With --forget, the key that is set now is already the new one.
    const next = given ?? (keyFolder ? newKey() : flags.forget ? settings.encryptionKey : undefined);
    if (!next) throw new Error(`Set ${NEW_KEY_VARIABLE} to the new key. ${HOW_TO_MAKE_A_KEY}`);
    const oldKeyFile = keyFolder && keepOldKey(keyFolder);
    if (keyFolder) writeKeyFile(keyFolder, NEXT_KEY_FILE, next);
    const report = createProgressReporter();
    await rekey(db, current, new Cipher(next), (count) => report(`Re-encrypted ${count} values`));
    if (keyFolder) await finishKeyChange(db, keyFolder);

    console.log(
      keyFolder ? `The new key is in ${KEY_FILE}.` : 'From now on, ZENITH_ENCRYPTION_KEY must be the new key.',
    );
    console.log(
      flags.forget
        ? 'Save each subscription, connector and automation again, then retry what is dead.'
        : `Older backups still need the old key${oldKeyFile ? `, which is now in ${oldKeyFile}` : ''}.`,
    );
  });
}
