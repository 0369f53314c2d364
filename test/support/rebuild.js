import { expect } from 'vitest';
import { approvalOf, hasEnded } from '../../src/approvals/approval.ts';
import { usersWhoMayAct } from '../../src/approvals/task.ts';
import { parseFact } from '../../src/events/facts.ts';

/** Works out every row of `instances` and `tasks` again from its facts, compares, and gives how many there were. */
export async function expectRowsToFollowFromFacts(sql) {
  const instances = await sql('select * from zenith_bus.instances');
  const plain = (value) => JSON.parse(JSON.stringify(value));
  for (const row of instances) {
    const own = (table, rest = '') =>
      sql(
        `select * from zenith_bus.${table} where instance_id = $1 and tenant_id = $2 ${rest}`,
        row.instanceId,
        row.tenantId,
      );
    const facts = (await own('facts'))
      .map(parseFact)
      .filter(({ type, id }) => type === 'reading' || id <= row.eventSeq);
    const { state, tasks } = approvalOf(facts);
    expect(JSON.parse(row.state), row.instanceId).toEqual(plain(state));
    const { title = null, status = null, formHash = null } = state;
    expect(row).toMatchObject({ title, status, formHash, ended: hasEnded(state), unapplied: 0 });

    const stored = (await own('tasks')).map((task) => [
      task.taskId,
      [JSON.parse(task.state), task.status, task.holderIds ?? []],
    ]);
    const rebuilt = [...tasks].map(([id, task]) => [
      id,
      [plain(task), task.status, task.isCc ? [] : usersWhoMayAct(task)],
    ]);
    expect(Object.fromEntries(stored), row.instanceId).toEqual(Object.fromEntries(rebuilt));
  }
  return instances.length;
}
