// Lets an engine's users in by its own tokens. A token is shown to no engine but the one that issued it.

import type { Identify } from '../access/authenticate.ts';
import { formatUserName } from '../access/tokens.ts';
import { NO_TENANT } from '../api/caller.ts';
import { AuthUnavailable, BusError, messageOf } from '../base/errors.ts';
import { oneLine, text } from '../base/text.ts';
import { sql } from '../db/sql.ts';
import type { OpenedSource, OpenSources } from './open.ts';

/** For each source. Anyone can send a token, so this is all that strangers can make the bus ask of an engine. */
const MAX_CHECKS_IN_FLIGHT = 64;

const refusal = (en: string, zh: string): BusError => new BusError(401, 'unauthorized', text(en, zh));

export function createIdentifier(sources: OpenSources): Identify {
  const inFlight = new Map<number, number>();

  return async (token) => {
    const types = sources.types.all.filter((type) => type.mayHaveIssued?.(token)).map(({ name }) => name);
    const rows = types.length > 0 ? await sources.readRows(sql`type = any (${types})`) : [];
    const opened = await Promise.allSettled(rows.map((row) => sources.use(row)));
    const issuer = await findIssuer(
      opened.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : [])),
      rows.length,
      token,
    );
    if (!issuer?.row.enabled) return undefined;

    const { row, engine, grants = [] } = issuer;
    const count = (change: number): unknown => inFlight.set(row.id, (inFlight.get(row.id) ?? 0) + change);
    if ((inFlight.get(row.id) ?? 0) >= MAX_CHECKS_IN_FLIGHT)
      throw new AuthUnavailable(`Source ${row.id} is checking too many tokens`);
    count(1);
    const user = await Promise.resolve(engine.identify?.(token))
      .catch((error) => Promise.reject(new AuthUnavailable(`Source ${row.id}: ${messageOf(error)}`)))
      .finally(() => count(-1));
    if (!user)
      throw refusal('its user has signed out, or the engine refuses it', '用户已退出登录，或流程引擎不接受该令牌');
    const tenantId = row.tenantId || (user.tenantId ?? NO_TENANT);
    // A tenant's source takes the events of all its engine's tenants, and the administrator of one may not see those.
    const isOfOtherTenant = (user.tenantId ?? tenantId) !== tenantId;
    return {
      name: formatUserName(user.id, oneLine(user.name, 64)),
      platform: false,
      tenantId,
      permissions: isOfOtherTenant ? [] : grants.filter((permission) => user.permissions.includes(permission)),
      userId: user.id,
      expiresAt: user.expiresAt,
      sourceId: row.id,
    };
  };
}

/** A source that cannot tell is asked only if the token can be no other's, or if the platform runs it. */
async function findIssuer(candidates: OpenedSource[], total: number, token: string): Promise<OpenedSource | undefined> {
  const answers = await Promise.all(candidates.map(({ engine }) => engine.hasIssued?.(token)));
  const sure = candidates.filter(({ row }, index) => answers[index] && row.enabled);
  const possible = candidates.filter(
    ({ row }, index) => answers[index] === undefined && (total === 1 || row.tenantId === NO_TENANT),
  );
  const [issuer, another] = answers.includes(true) ? sure : possible;
  if (another) throw refusal('several sources could have issued it', '有多个事件源都可能签发该令牌');
  return issuer;
}
