// Client certificates as targets of alerts. One that is about to expire is an incident for each rule that watches its
// tenant.
import { text } from '../base/text.ts';
import { formatHeadline, type Message } from '../connectors/message.ts';
import { sql } from '../db/sql.ts';
import { belongsToWatchedTenant } from './rules.ts';
import type { TargetKind } from './targets.ts';

export const CERTIFICATE_WARNING_DAYS = 14;

/** A target's key is this, followed by the connector's id. */
const PREFIX = 'certificate:';

const LABELS = {
  firing: text('Certificate expires soon', '证书即将到期'),
  recovered: text('Certificate replaced or removed', '证书已更换或移除'),
  expiry: text('Expires at', '到期时间'),
  rule: text('Rule', '告警规则'),
};

export const certificateTargets: TargetKind = {
  prefix: PREFIX,

  selectTroubled: (rule) => sql`
    select ${PREFIX} || id from zenith_bus.connectors
    where cert_expires_at < now() + ${CERTIFICATE_WARNING_DAYS} * interval '1 day' and ${belongsToWatchedTenant(rule)}`,

  // The incident ends as soon as the certificate is no longer about to expire.
  selectEndStatus: () => sql`'recovered'`,

  async buildMessage(db, { locale, to, name: ruleName }, { id: incidentId, target, status }) {
    const [connector] = await db.query<{ name: string; certExpiresAt: Date | null }>(
      sql`select name, cert_expires_at from zenith_bus.connectors where id = ${Number(target.slice(PREFIX.length))}`,
    );
    // No message is sent for a connector that has been deleted.
    if (!connector) return undefined;
    const facts: Message['facts'] = [[LABELS.rule[locale], ruleName]];
    if (connector.certExpiresAt) facts.unshift([LABELS.expiry[locale], connector.certExpiresAt.toISOString()]);
    const title = formatHeadline(status === 'firing' ? LABELS.firing : LABELS.recovered, connector.name, locale);
    return { locale, to: to ?? undefined, title, facts, data: { incidentId, status, target, ...connector } };
  },
};
