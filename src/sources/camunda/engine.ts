import { LRUCache } from 'lru-cache';
import { messageOf } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { type HostOperations, HostRefusal } from '../../host/host.ts';
import { toText } from '../../json/raw.ts';
import { type EngineApi, EngineError, type Query, type Write } from '../engine-api.ts';
import type { Check, Engine, History, PastPage, Watcher } from '../type.ts';
import { CamundaApproval } from './approval.ts';
import { Mapping } from './mapping.ts';
import { Model } from './model.ts';
import { People, remember } from './people.ts';
import { NEEDS_FULL_HISTORY, Records } from './record.ts';
import { countRows, formatDate, orMissing, type ProcessRow, parseDate, readAll, VARIABLE_UPDATES } from './rest.ts';
import type { CamundaConfig } from './settings.ts';
import { CamundaWatcher } from './watcher.ts';
import { type Decision, isEngineFailure, readOpenTask, takeTask, toTypedValues } from './writes.ts';

const PROCESSES = '/history/process-instance';
const PAST_PAGE_SIZE = 100;
const MAX_CLOCK_GAP_MS = 5_000;

export class Camunda implements Engine {
  readonly #records: Records;
  readonly #people: People;
  /** By the id of a definition's version. */
  readonly #mappings = new LRUCache<string, Promise<Mapping>>({ max: 2_000 });

  constructor(
    private readonly config: CamundaConfig,
    private readonly api: EngineApi,
  ) {
    this.#records = new Records(api);
    this.#people = new People(api);
  }

  async test(): Promise<Check[]> {
    const { api } = this;
    const [definitions, users, variables, updates] = await Promise.all([
      countRows(api, '/process-definition', {}),
      countRows(api, '/user', {}),
      countRows(api, '/history/variable-instance', {}),
      countRows(api, '/history/detail', VARIABLE_UPDATES),
    ]);
    const gapSec = Math.round(Math.abs(api.clockAheadMs) / 1000);
    const unknown: string[] = [];
    for (const key of Object.keys(this.config.definitions))
      if ((await countRows(api, '/process-definition', { key })) === 0) unknown.push(key);
    const check = (name: string, isMet: boolean, en: string, zh: string): Check => ({
      name,
      problem: isMet ? undefined : text(en, zh),
    });
    return [
      { name: 'connection' },
      check(
        'definitions',
        definitions > 0,
        "The connector's user sees no process definition. Grant it READ and READ_HISTORY on them.",
        '连接器的用户看不到任何流程定义，请授予 READ 和 READ_HISTORY 权限。',
      ),
      check(
        'history',
        variables === 0 || updates > 0,
        `${NEEDS_FULL_HISTORY}.`,
        '引擎的历史级别须为 FULL，否则不会记录变量的变化。',
      ),
      check(
        'users',
        users > 0,
        "The connector's user sees no users, so no candidate group has members.",
        '连接器的用户看不到任何用户，因此无法展开候选组。',
      ),
      check(
        'clock',
        Math.abs(api.clockAheadMs) < MAX_CLOCK_GAP_MS,
        `The engine's clock is ${gapSec} s from this one.`,
        `引擎的时钟与本机相差 ${gapSec} 秒。`,
      ),
      check(
        'mappings',
        unknown.length === 0,
        `The engine has no definition with the key ${unknown.join(', ')}.`,
        `引擎中没有 key 为 ${unknown.join('、')} 的流程定义。`,
      ),
    ];
  }

  async readClockAheadMs(): Promise<number> {
    await countRows(this.api, '/process-definition', {});
    return Math.abs(this.api.clockAheadMs) < MAX_CLOCK_GAP_MS ? 0 : this.api.clockAheadMs;
  }

  watch(connectedAt: Date, cursor: unknown): Watcher {
    return new CamundaWatcher(this.api, this.config.overlapSec * 1000, connectedAt.getTime(), cursor);
  }

  async getInstance(instanceId: string): Promise<object | null> {
    return (await (await this.#readApproval(instanceId))?.toInstance()) ?? null;
  }

  async readHistory(instanceId: string): Promise<History> {
    return (await (await this.#readApproval(instanceId))?.toHistory()) ?? { events: [] };
  }

  async listRecent(): Promise<string[]> {
    const rows = await this.api.read<ProcessRow[]>(PROCESSES, {
      sortBy: 'startTime',
      sortOrder: 'desc',
      maxResults: 20,
    });
    return rows.map(({ id }) => id);
  }

  /** The cursor is the time of the last page's end. A page takes all the instances of its last millisecond. */
  async listPast({ since, until }: { since: Date; until: Date }, cursor: unknown): Promise<PastPage> {
    const between = (from: number, to: number): Query => ({
      startedAfter: formatDate(from),
      startedBefore: formatDate(to),
    });
    const [from, to] = [typeof cursor === 'number' ? cursor + 1 : since.getTime(), until.getTime()];
    const order = { sortBy: 'startTime', sortOrder: 'asc', firstResult: PAST_PAGE_SIZE - 1, maxResults: 1 };
    const [last] = await this.api.read<ProcessRow[]>(PROCESSES, { ...between(from, to), ...order });
    const end = last && parseDate(last.startTime);
    const rows = await readAll<ProcessRow>(this.api, PROCESSES, between(from, end ?? to));
    return {
      instanceIds: rows.map(({ id }) => id),
      cursor: end,
      left: end && (await countRows(this.api, PROCESSES, between(end + 1, to))),
    };
  }

  async actOnTask(decision: Decision, write: Write): Promise<void> {
    const [instanceId, taskId] = [toText(decision.instanceId), toText(decision.taskId)];
    const process = await this.#records.readProcess(instanceId);
    const mapping = process && (await this.#readMapping(process));
    const task = await readOpenTask(this.api, decision);
    if (!mapping?.canDecide(task.taskDefinitionKey)) throw new HostRefusal('This task must be decided in Camunda.');
    await takeTask(this.api, this.#people, task, toText(decision.userId), write);
    // A comment is always set, or the last approver's would stand for this one's.
    const variables = toTypedValues({ ...mapping[decision.decision], [mapping.commentVariable]: decision.comment });
    try {
      await this.api.post(`/task/${encodeURIComponent(taskId)}/complete`, { variables }, write);
    } catch (error) {
      if (!(error instanceof EngineError) || error.outcome.kind !== 'unknown') throw error;
      await this.#settleByReading(decision, error);
    }
  }

  async startWorkflow(input: HostOperations['startWorkflow']['input'], write: Write): Promise<{ instanceId: string }> {
    const variables = toTypedValues({ title: input.title, initiator: input.initiatorId, ...input.formData });
    const path = `/process-definition/key/${encodeURIComponent(toText(input.definitionId))}/start`;
    return { instanceId: (await this.api.post<{ id: string } | undefined>(path, { variables }, write))?.id ?? '' };
  }

  async updateField({ instanceId, fields }: HostOperations['updateField']['input'], write: Write): Promise<void> {
    const id = toText(instanceId);
    if ((await this.#records.readProcess(id))?.endTime !== null)
      throw new HostRefusal("An ended instance's variables cannot be changed.");
    await this.api.post(
      `/process-instance/${encodeURIComponent(id)}/variables`,
      { modifications: toTypedValues(fields) },
      write,
    );
  }

  /** Returns if the task has ended as this user decided. Unless the engine has said no, its commit may still come. */
  async #settleByReading({ instanceId, taskId, userId, decision }: Decision, error: EngineError): Promise<void> {
    type Listed = { tasks: { id: string; status: string; assigneeId?: string }[] };
    const instance = (await this.getInstance(toText(instanceId)).catch(() => null)) as Listed | null;
    const task = instance?.tasks.find(({ id }) => id === toText(taskId));
    if (task?.assigneeId === toText(userId) && task.status === (decision === 'approve' ? 'approved' : 'rejected'))
      return;
    throw task && isEngineFailure(error) ? new HostRefusal(error.said ?? messageOf(error)) : error;
  }

  async #readApproval(instanceId: string): Promise<CamundaApproval | undefined> {
    const process = await this.#records.readProcess(instanceId);
    const mapping = process && (await this.#readMapping(process));
    return process && mapping?.isApproval
      ? new CamundaApproval(await this.#records.read(process), mapping, this.#people)
      : undefined;
  }

  #readMapping({ processDefinitionId: id, processDefinitionKey: key }: ProcessRow): Promise<Mapping> {
    return remember(this.#mappings, id, async () => {
      const model = await this.api
        .read<{ bpmn20Xml: string }>(`/process-definition/${encodeURIComponent(id)}/xml`)
        .catch(orMissing);
      const { definitions } = this.config;
      return new Mapping(
        Object.hasOwn(definitions, key) ? definitions[key] : undefined,
        model && new Model(model.bpmn20Xml, key),
      );
    });
  }
}
