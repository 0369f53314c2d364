// Counts the approvals that began in a period, or their tasks, and works out how long they took.
import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTenant } from '../../api/fields.ts';
import type { TimeRange } from '../../api/time.ts';
import type { Queryable } from '../../db/database.ts';
import { all, join, raw, type Sql, sql } from '../../db/sql.ts';
import {
  IS_LAST_SHARE,
  instanceHas,
  OUTCOMES,
  type Outcome,
  SHARES,
  shareHas,
  WAS_HELD,
} from '../instances/outcomes.ts';
import { readPeriod } from '../period.ts';

/** A row has the fields that name its group, and no others. */
export const durationRow = z.object({
  month: z.string().optional(),
  tenantId: shownTenant.optional(),
  definitionId: shownHostId.nullish(),
  definitionName: z.string().nullish(),
  nodeKey: z.string().nullish(),
  nodeName: z.string().nullish(),
  /** Null for the time before anybody claimed a task. */
  holderId: shownHostId.nullish(),
  holderName: z.string().nullish(),
  count: z.int(),
  approved: z.int(),
  rejected: z.int(),
  returned: z.int(),
  open: z.int(),
  overdue: z.int(),
  p50Sec: z.int().nullable(),
  p90Sec: z.int().nullable(),
});
nameSchemas({ ApprovalReportRow: durationRow });
export type DurationRow = z.input<typeof durationRow>;

export const groupBy = z.enum(['definition', 'node', 'holder', 'month']);
export type GroupBy = z.infer<typeof groupBy>;

export const COUNTS = ['count', ...OUTCOMES] as const;
const INSTANCES = { table: 'instances', time: 'started_at', seq: 'first_seq', stretchRows: 4_000 };

interface Grouping {
  /** The columns of `key` tell groups apart, and `name` is the aggregate that names one. */
  key: Sql[];
  name?: Sql;
  /** Set if it counts some of the tasks' shares, and not instances. */
  shares?: Sql;
  ms: Sql;
}

function describeGrouping(by: GroupBy, zone: string): Grouping {
  const [tenant, definition] = [sql`tenant_id`, sql`definition_id`];
  const month = sql`to_char(started_at at time zone ${zone}, 'YYYY-MM') as month`;
  return {
    month: { key: [month], ms: sql`duration_ms` },
    definition: { key: [tenant, definition], ms: sql`duration_ms` },
    node: {
      key: [tenant, definition, sql`node_key`],
      name: sql`max(node_name collate "C")`,
      shares: IS_LAST_SHARE,
      ms: sql`"taskMs"`,
    },
    holder: {
      key: [tenant, sql`"holderId" as holder_id`],
      name: sql`max(name collate "C")`,
      shares: WAS_HELD,
      ms: sql`ms`,
    },
  }[by];
}

type Part = Omit<DurationRow, 'p50Sec' | 'p90Sec'> & { name: string | null; times: number[] | null };

/** `where` is a condition on instances. */
export async function countDurations(
  db: Queryable,
  by: GroupBy,
  where: Sql,
  range: TimeRange,
  zone: string,
): Promise<DurationRow[]> {
  const { key, name = sql`null`, shares, ms } = describeGrouping(by, zone);
  const count = (outcome: Outcome): Sql =>
    sql`count(*) filter (where ${shares ? shareHas(outcome) : instanceHas(outcome)}) as ${raw(outcome)}`;
  const groups = new Map<string, Part & { times: number[] }>();
  const readParts = (stretch: Sql): Promise<Part[]> =>
    db.query(sql`
      select ${join(key)}, ${name} as name, count(*), ${join(OUTCOMES.map(count))},
        json_agg(${ms}) filter (where ${ms} is not null) as times
      from zenith_bus.instances instance ${shares ? sql`, ${SHARES}` : sql``}
      where ${all(stretch, sql`title is not null`, where, shares)}
      group by ${raw(key.map((_column, n) => n + 1).join())}`);
  for await (const parts of readPeriod(db, INSTANCES, range, readParts)) {
    for (const part of parts) {
      const id = JSON.stringify(Object.values(part).slice(0, key.length));
      const group = groups.get(id);
      if (!group) groups.set(id, { ...part, times: part.times ?? [] });
      else {
        for (const field of COUNTS) group[field] += part[field];
        for (const time of part.times ?? []) group.times.push(time);
        group.name = part.name ?? group.name;
      }
    }
  }

  return [...groups.values()].map(({ name, times, ...row }) => {
    const sorted = Float64Array.from(times).sort();
    const percentile = (percent: number): number | null =>
      times.length > 0 ? Math.round((sorted[Math.ceil((percent * times.length) / 100) - 1] as number) / 1000) : null;
    return { ...row, ...(shares && { [`${by}Name`]: name }), p50Sec: percentile(50), p90Sec: percentile(90) };
  });
}
