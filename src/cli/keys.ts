import { createKey, listKeys, newApiKey, revokeKey } from '../access/keys.ts';
import { COMMAND_LINE } from '../api/caller.ts';
import { byId } from '../api/fields.ts';
import { validate } from '../api/validate.ts';
import type { Flags } from './environment.ts';
import { withStore } from './with-store.ts';

export function createKeyCommand(flags: Flags & { name: string; permissions: string; tenant?: string }): Promise<void> {
  const permissions = flags.permissions.split(',').map((permission) => permission.trim());
  const input = validate(newApiKey, { name: flags.name, permissions, tenantId: flags.tenant });
  return withStore(flags, async ({ db }) => console.log((await createKey(db, COMMAND_LINE, input)).key));
}

export function listKeysCommand(flags: Flags): Promise<void> {
  return withStore(flags, async ({ db }) => {
    const { list } = await listKeys(db, COMMAND_LINE, { page: 1, pageSize: Number.MAX_SAFE_INTEGER });
    for (const { id, name, hint, tenantId, permissions, revokedAt } of list) {
      console.log([id, name, hint, tenantId || 'platform', permissions, revokedAt ? 'revoked' : 'active'].join('\t'));
    }
  });
}

export function revokeKeyCommand(written: string, flags: Flags): Promise<void> {
  const { id } = validate(byId, { id: written });
  return withStore(flags, async ({ db }) =>
    console.log(`Revoked key ${id} (${(await revokeKey(db, COMMAND_LINE, id)).name})`),
  );
}
