// Camunda's REST API: its rows, dates and pages.

import { type EngineApi, EngineError, type Query } from '../engine-api.ts';

/** Under the usual values of the engine's `queryMaxResultsLimit`. */
const PAGE_SIZE = 500;

export interface Span {
  startTime: string;
  endTime: string | null;
}

export interface ProcessRow extends Span {
  id: string;
  businessKey: string | null;
  processDefinitionId: string;
  processDefinitionKey: string;
  processDefinitionName: string | null;
  startUserId: string | null;
  tenantId: string | null;
  state: 'ACTIVE' | 'SUSPENDED' | 'COMPLETED' | 'EXTERNALLY_TERMINATED' | 'INTERNALLY_TERMINATED';
}

export interface ActivityRow extends Span {
  id: string;
  parentActivityInstanceId: string;
  activityId: string;
  activityName: string | null;
  activityType: string;
}

export interface TaskRow extends Span {
  id: string;
  processInstanceId: string | null;
  activityInstanceId: string | null;
  taskDefinitionKey: string;
  name: string | null;
  assignee: string | null;
  due: string | null;
  deleteReason: string | null;
}

/** A row of the identity link log. */
export interface LinkRow {
  id: string;
  time: string;
  taskId: string | null;
  type: string;
  operationType: 'add' | 'delete';
  userId: string | null;
  groupId: string | null;
}

export interface VariableUpdateRow {
  id: string;
  time: string;
  processInstanceId: string | null;
  activityInstanceId: string | null;
  variableInstanceId: string;
  variableName: string;
  variableType: string;
  value: unknown;
  valueInfo: { objectTypeName?: string; serializationDataFormat?: string; filename?: string };
  revision: number;
  initial: boolean | null;
}

export const VARIABLE_UPDATES = { variableUpdates: true, deserializeValues: false };

/** Its dates end in an offset with no colon, such as +0800. */
export function parseDate(date: string): number {
  return Date.parse(date.replace(/([+-]\d\d)(\d\d)$/, '$1:$2'));
}

export function formatDate(ms: number): string {
  return new Date(ms).toISOString().replace('Z', '+0000');
}

/** With no `sortBy`, rows come in the order of their ids, so one that is added meanwhile can only repeat another. */
export async function readAll<Row extends { id: string }>(api: EngineApi, path: string, query: Query): Promise<Row[]> {
  const rows = new Map<string, Row>();
  for (let firstResult = 0; ; firstResult += PAGE_SIZE) {
    const page = await api.read<Row[]>(path, { ...query, firstResult, maxResults: PAGE_SIZE });
    for (const row of page) rows.set(row.id, row);
    if (page.length < PAGE_SIZE) return [...rows.values()];
  }
}

/** Only the engine's own word counts. A proxy, or a server that is still starting it, also answers 404. */
export function orMissing(error: unknown): undefined {
  const isMissing =
    error instanceof EngineError &&
    (error.status === 404 || error.status === 400) &&
    /^\{"type":"(InvalidRequest|Rest)Exception"/.test(error.outcome.responseBody ?? '');
  if (!isMissing) throw error;
  return undefined;
}

export async function countRows(api: EngineApi, path: string, query: Query): Promise<number> {
  return (await api.read<{ count: number }>(`${path}/count`, query)).count;
}
