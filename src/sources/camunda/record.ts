// Reads all that Camunda's history has of one instance.

import { LRUCache } from 'lru-cache';
import { indexBy } from '../../base/collections.ts';
import { parseOrUndefined } from '../../json/parse.ts';
import type { EngineApi } from '../engine-api.ts';
import {
  type ActivityRow,
  type LinkRow,
  orMissing,
  type ProcessRow,
  parseDate,
  readAll,
  type TaskRow,
  VARIABLE_UPDATES,
  type VariableUpdateRow,
} from './rest.ts';

export const NEEDS_FULL_HISTORY = "The engine's history level must be FULL, or it does not record how variables change";

export interface RecordedTask extends TaskRow {
  /** The changes of its assignee and candidates, oldest first. */
  links: LinkRow[];
}

export interface VariableUpdate {
  name: string;
  /** Null once the variable has been removed. */
  value: unknown;
  at: number;
  /** The activity in which it was set. */
  activityInstanceId: string | null;
  /** It belongs to the whole instance, and not to a task or a part. */
  isGlobal: boolean;
}

export interface InstanceRecord {
  process: ProcessRow;
  activities: ActivityRow[];
  tasks: RecordedTask[];
  /** Oldest first. */
  updates: VariableUpdate[];
}

export class Records {
  /** The links of ended tasks never change. */
  readonly #endedLinks = new LRUCache<string, LinkRow[]>({
    maxSize: 50_000,
    sizeCalculation: ({ length }) => length + 1,
  });

  constructor(private readonly api: EngineApi) {}

  readProcess(instanceId: string): Promise<ProcessRow | undefined> {
    return this.api.read<ProcessRow>(`/history/process-instance/${encodeURIComponent(instanceId)}`).catch(orMissing);
  }

  /**
   * The engine may commit between these requests, and a task that had ended without its variables would seem approved. So
   * the activities are read first, and say what has happened. What is read later has all that belongs to them.
   */
  async read(process: ProcessRow): Promise<InstanceRecord> {
    const own = { processInstanceId: process.id };
    const activities = await readAll<ActivityRow>(this.api, '/history/activity-instance', own);
    const activityOf = indexBy(activities, ({ id }): string | null => id);
    const [rows, updates] = await Promise.all([
      readAll<TaskRow>(this.api, '/history/task', own),
      this.#readUpdates(process),
    ]);
    const tasks: RecordedTask[] = [];
    for (const row of rows) {
      const activity = activityOf.get(row.activityInstanceId);
      if (activity) tasks.push({ ...row, endTime: endOf(row, activity), links: await this.#readLinks(row) });
    }
    return { process, activities, tasks, updates };
  }

  async #readLinks({ id: taskId, endTime }: TaskRow): Promise<LinkRow[]> {
    const links =
      this.#endedLinks.get(taskId) ?? (await readAll<LinkRow>(this.api, '/history/identity-link-log', { taskId }));
    if (endTime) this.#endedLinks.set(taskId, links);
    return links.sort((a, b) => parseDate(a.time) - parseDate(b.time));
  }

  async #readUpdates({ id: processInstanceId, startTime }: ProcessRow): Promise<VariableUpdate[]> {
    type Variable = { id: string; activityInstanceId: string; taskId: string | null };
    const query = { processInstanceId, deserializeValues: false, includeDeleted: true };
    const variables = await readAll<Variable>(this.api, '/history/variable-instance', query);
    const readRows = (deserializeValues: boolean): Promise<VariableUpdateRow[]> =>
      readAll(this.api, '/history/detail', { processInstanceId, ...VARIABLE_UPDATES, deserializeValues });
    const rows = await readRows(false);
    if (variables.length > 0 && rows.length === 0) throw new Error(NEEDS_FULL_HISTORY);
    // Only the engine can read a Java object, such as a BigDecimal, but it would garble JSON.
    const deserialized = indexBy(rows.some(isJavaObject) ? await readRows(true) : [], ({ id }) => id);
    const globals = new Set(
      variables.flatMap((each) => (each.activityInstanceId === processInstanceId && !each.taskId ? each.id : [])),
    );
    return rows
      .sort((a, b) => parseDate(a.time) - parseDate(b.time) || a.revision - b.revision)
      .map((row) => ({
        name: row.variableName,
        value: isJavaObject(row) ? (deserialized.get(row.id)?.value ?? null) : readValue(row),
        at: parseDate(row.initial ? startTime : row.time),
        activityInstanceId: row.activityInstanceId,
        isGlobal: globals.has(row.variableInstanceId),
      }));
  }
}

/** A task that is cancelled is noted as ended just after its activity, but must not end after its node. */
function endOf(task: TaskRow, { endTime }: ActivityRow): string | null {
  return endTime && task.endTime && (parseDate(endTime) < parseDate(task.endTime) ? endTime : task.endTime);
}

function isJavaObject({ valueInfo }: VariableUpdateRow): boolean {
  return (
    valueInfo.serializationDataFormat === 'application/x-java-serialized-object' &&
    /^java\./.test(valueInfo.objectTypeName ?? '')
  );
}

/** An object of the application's own classes, and bytes, have no value that people could read. */
function readValue({ variableType, value, valueInfo }: VariableUpdateRow): unknown {
  const isJson = variableType === 'Json' || valueInfo.serializationDataFormat === 'application/json';
  if (isJson) return parseOrUndefined(String(value)) ?? null;
  if (variableType === 'File') return valueInfo.filename ?? null;
  return variableType === 'Object' || variableType === 'Bytes' ? null : value;
}
