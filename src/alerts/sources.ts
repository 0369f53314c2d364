// Sources as targets of alerts: one that keeps failing, or whose polling has fallen behind.
import { text } from '../base/text.ts';
import { formatHeadline, type Message } from '../connectors/message.ts';
import { milliseconds, sql } from '../db/sql.ts';
import { type HealthRow, SOURCES_WITH_HEALTH } from '../sources/health.ts';
import { belongsToWatchedTenant } from './rules.ts';
import type { TargetKind } from './targets.ts';

/** A target's key is this, followed by the source's id. Keys that begin with `source:` are those of its gates. */
const PREFIX = 'engine:';

const LABELS = {
  firing: text('Source in trouble', '事件源异常'),
  recovered: text('Source recovered', '事件源已恢复'),
  disabled: text('Source disabled', '事件源已停用'),
  error: text('Last error', '最近的错误'),
  behind: text('Seconds behind', '落后秒数'),
  rule: text('Rule', '告警规则'),
};

export const sourceTargets: TargetKind = {
  prefix: PREFIX,

  selectTroubled: (rule, { failingMs }) => sql`
    select ${PREFIX} || id from ${SOURCES_WITH_HEALTH} where enabled and ${belongsToWatchedTenant(rule)} and (
      (${rule.triggers.includes('paused')} and failing_since < now() - ${milliseconds(failingMs)})
      or (${rule.triggers.includes('backlog')} and behind_sec > ${rule.backlogAgeSec}))`,

  selectEndStatus: () =>
    sql`(select case when enabled then 'recovered' else 'disabled' end from zenith_bus.sources where ${PREFIX} || id = incident.gate)`,

  async buildMessage(db, { locale, to, name: ruleName }, { id: incidentId, target, status }) {
    const [source] = await db.query<HealthRow & { name: string }>(
      sql`select * from ${SOURCES_WITH_HEALTH} where id = ${Number(target.slice(PREFIX.length))}`,
    );
    if (!source || status === 'deleted') return undefined;
    const { name, lastError, behindSec } = source;
    const facts: Message['facts'] = [[LABELS.rule[locale], ruleName]];
    if (status === 'firing' && behindSec !== null) facts.unshift([LABELS.behind[locale], behindSec.toFixed()]);
    if (lastError) facts.unshift([LABELS.error[locale], lastError]);
    const title = formatHeadline(LABELS[status], name, locale);
    return {
      locale,
      to: to ?? undefined,
      title,
      facts,
      data: { incidentId, status, target, name, lastError, behindSec },
    };
  },
};
