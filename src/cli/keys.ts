import { createKey, type KeyRow, listKeys, newApiKey, revokeKey } from '../access/keys.ts';
import { KEYS_PATH } from '../access/routes.ts';
import { COMMAND_LINE } from '../api/caller.ts';
import { byId } from '../api/fields.ts';
import { MAX_PAGE_SIZE, type Page } from '../api/paging.ts';
import { validate } from '../api/validate.ts';
import { apiClient, type ClientFlags } from './client.ts';
import type { Flags } from './environment.ts';
import { withReadOnlyStore, withStore, withStoreOrService } from './store.ts';

type KeyFlags = Flags & ClientFlags;

export async function createKeyCommand(
  flags: KeyFlags & { name: string; permissions: string; tenant?: string },
): Promise<void> {
  const permissions = flags.permissions.split(',').map((permission) => permission.trim());
  const input = validate(newApiKey, { name: flags.name, permissions, tenantId: flags.tenant });
  const { key } = await withStoreOrService<{ key: string }>(
    flags,
    () => withStore(flags, ({ db }) => createKey(db, COMMAND_LINE, input)),
    (service) => apiClient(service)('POST', KEYS_PATH, input),
  );
  console.log(key);
}

export async function listKeysCommand(flags: KeyFlags): Promise<void> {
  for (let page = 1; ; page += 1) {
    const { list } = await withStoreOrService<Page<KeyRow>>(
      flags,
      () => withReadOnlyStore(flags, ({ db }) => listKeys(db, COMMAND_LINE, { page, pageSize: MAX_PAGE_SIZE })),
      (service) => apiClient(service)('GET', `${KEYS_PATH}?page=${page}&pageSize=${MAX_PAGE_SIZE}`),
    );
    for (const { id, name, hint, tenantId, permissions, revokedAt } of list) {
      const owner = String(tenantId ?? '') || 'platform';
      console.log([id, name, hint, owner, permissions, revokedAt ? 'revoked' : 'active'].join('\t'));
    }
    if (list.length < MAX_PAGE_SIZE) return;
  }
}

export async function revokeKeyCommand(written: string, flags: KeyFlags): Promise<void> {
  const { id } = validate(byId, { id: written });
  const { name } = await withStoreOrService<KeyRow>(
    flags,
    () => withStore(flags, ({ db }) => revokeKey(db, COMMAND_LINE, id)),
    (service) => apiClient(service)('DELETE', `${KEYS_PATH}/${id}`),
  );
  console.log(`Revoked key ${id} (${name})`);
}
