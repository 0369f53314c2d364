import { parseTime } from '../../api/time.ts';
import { messageOf } from '../../base/errors.ts';
import { oneLine, type Text, text } from '../../base/text.ts';
import { EVENT_TYPES } from '../../events/types.ts';
import type { HostOperations } from '../../host/host.ts';
import { parseOrUndefined } from '../../json/parse.ts';
import { isRecord } from '../../json/raw.ts';
import { type EngineApi, orElse, type Query, type Write } from '../engine-api.ts';
import { SOURCES_PATH } from '../schema.ts';
import type { Check, Engine, EngineUser, History, PastPage } from '../type.ts';
import { type Instance, toHistory, toReading } from './instance.ts';
import { checkWebhook } from './receive.ts';
import type { ZenithAdminSource } from './settings.ts';
import { mayDo, readData, Users } from './users.ts';

const WORKFLOWS = '/api/workflows';
const MONITOR = 'workflow:instance:monitor';
/** Its list has no filter by time, and is in the order of ids, newest first, only within each of these. */
const PRIORITIES = ['urgent', 'high', 'normal', 'low'];
const PAGE_SIZE = 100;

export class ZenithAdmin implements Engine {
  readonly #users: Users;

  constructor(
    private readonly source: ZenithAdminSource,
    private readonly api: EngineApi,
  ) {
    this.#users = new Users(source, api);
  }

  async test(): Promise<Check[]> {
    const me = await this.#users.readMe();
    const cannotRead = text(
      `The connector's user needs the permission ${MONITOR}.`,
      `连接器的用户需要 ${MONITOR} 权限。`,
    );
    const checks = [
      { name: 'connection' },
      { name: 'reading', problem: mayDo(me, MONITOR) ? undefined : cannotRead },
      { name: 'subscription', problem: await this.#findSubscriptionProblem() },
    ];
    if (!this.source.credentials.jwtSecret) return checks;
    const problem = await this.#users.actAs(me.id).then(
      () => undefined,
      (error) =>
        text(
          `jwtSecret is not its JWT_SECRET: ${messageOf(error)}`,
          `jwtSecret 与它的 JWT_SECRET 不一致：${messageOf(error)}`,
        ),
    );
    return [...checks, { name: 'decisions', problem }];
  }

  receive(body: string, headers: Headers): boolean {
    return checkWebhook(this.source, body, headers);
  }

  async getInstance(instanceId: string): Promise<Instance | null> {
    const instance = await readData<Instance>(
      this.api,
      `${WORKFLOWS}/instances/${encodeURIComponent(instanceId)}`,
    ).catch(orElse(null, 404));
    return instance && toReading(instance);
  }

  async readHistory(instanceId: string): Promise<History> {
    const instance = await this.getInstance(instanceId);
    return instance ? toHistory(instance, this.source.config.timeZone) : { events: [] };
  }

  async listRecent(): Promise<string[]> {
    return (await this.#list({ pageSize: 10 })).map(({ id }) => String(id));
  }

  /** New instances only move the others to later pages, so none is passed over. */
  async listPast({ since, until }: { since: Date; until: Date }, cursor: unknown): Promise<PastPage> {
    const [level, page] = (cursor as [number, number] | undefined) ?? [0, 1];
    const rows = await this.#list({ priority: PRIORITIES[level], page, pageSize: PAGE_SIZE });
    const timeOf = ({ createdAt }: Instance): Date => parseTime(createdAt, this.source.config.timeZone) ?? since;
    const recent = rows.filter((row) => timeOf(row) >= since);
    const next =
      recent.length === PAGE_SIZE ? [level, page + 1] : level + 1 < PRIORITIES.length ? [level + 1, 1] : undefined;
    return { instanceIds: recent.filter((row) => timeOf(row) < until).map(({ id }) => String(id)), cursor: next };
  }

  async actOnTask(
    { taskId, userId, decision, comment }: HostOperations['actOnTask']['input'],
    write: Write,
  ): Promise<void> {
    const userToken = await this.#users.actAs(Number(userId));
    await this.#post(
      `/tasks/${Number(taskId)}/${decision}`,
      { comment: comment ?? undefined },
      { ...write, userToken },
    );
  }

  async startWorkflow(input: HostOperations['startWorkflow']['input'], write: Write): Promise<{ instanceId: number }> {
    const [{ definitionId, title, formData }, userToken] = [input, await this.#users.actAs(Number(input.initiatorId))];
    return {
      instanceId: (await this.#post('/instances', { definitionId, title, formData }, { ...write, userToken })).id,
    };
  }

  hasIssued(token: string): Promise<boolean | undefined> {
    return this.#users.hasIssued(token);
  }

  identify(token: string): Promise<EngineUser | undefined> {
    return this.#users.identify(token);
  }

  /** A 200 from anything else, such as a proxy's sign-in page, must not pass for a success. */
  async #post(path: string, body: object, options: Write & { userToken: string }): Promise<{ id: number }> {
    const reply = await this.api.post<{ code?: number; data: { id: number } } | undefined>(
      WORKFLOWS + path,
      body,
      options,
    );
    if (reply?.code === 0) return reply.data;
    throw new Error(`POST ${path}: the answer is not that of Zenith Admin`);
  }

  async #list(query: Query): Promise<Instance[]> {
    return (await readData<{ list: Instance[] }>(this.api, `${WORKFLOWS}/instances/all`, query)).list;
  }

  async #findSubscriptionProblem(): Promise<Text | undefined> {
    type Subscriptions = { list: { id: number; url: string; enabled: boolean; events: string[] }[] };
    const path = `${SOURCES_PATH}/${this.source.id}/events`;
    const found = await readData<Subscriptions>(this.api, `${WORKFLOWS}/event-subscriptions`, { pageSize: 200 }).catch(
      orElse(undefined, 403),
    );
    if (!found) {
      return text(
        "Its subscription cannot be checked, since the connector's user lacks workflow:event-subscription:view.",
        '连接器的用户没有 workflow:event-subscription:view 权限，无法检查它的事件订阅。',
      );
    }
    const ours = found.list.filter(({ url, enabled }) => enabled && url.endsWith(path));
    if (!ours[0])
      return text(`It has no enabled subscription to ${path}.`, `它还没有指向 ${path} 且已启用的事件订阅。`);
    const missing = EVENT_TYPES.filter((type) => !ours.some(({ events }) => events.includes(type))).join(', ');
    if (missing) return text(`Its subscription lacks ${missing}.`, `它的事件订阅缺少 ${missing}。`);
    const failure = await this.#askForTestDelivery(ours[0].id).catch(messageOf);
    if (!failure) return undefined;
    return text(
      `Its test delivery to ${ours[0].url} failed: ${failure}`,
      `它发往 ${ours[0].url} 的测试投递失败：${failure}`,
    );
  }

  /** Only this tries the address, the secret and the zone. Gives why it failed, unless the user may not ask for one. */
  async #askForTestDelivery(subscriptionId: number): Promise<string | undefined> {
    type Result = { data: { ok: boolean; error: string | null; responseSnippet: string | null } };
    const path = `${WORKFLOWS}/event-subscriptions/${Number(subscriptionId)}/test`;
    const result = await this.api
      .post<Result>(path, {}, { operationKey: crypto.randomUUID() })
      .catch(orElse(undefined, 403));
    if (!result || result.data.ok) return undefined;
    const refusal = parseOrUndefined(result.data.responseSnippet ?? '');
    return oneLine(String((isRecord(refusal) && refusal.message) || result.data.error), 500);
  }
}
