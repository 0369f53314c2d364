import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SignJWT } from 'jose';
import { WebSocket } from 'ws';
import { openParts } from '../../bus.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { Host } from '../../host/host.ts';
import { apiClient } from '../client.ts';
import { createLog, printable } from '../output.ts';
import { untilStopped } from '../server.ts';
import { serveParts } from '../service.ts';
import { APPROVER, DEPUTY, type DefinitionId, PURCHASE, SampleApproval } from './approvals.ts';
import type { Print } from './chat-app.ts';
import { configure } from './configure.ts';
import { type Portal, startPortal } from './portal.ts';
import { type StandIns, startStandIns } from './stand-ins.ts';

/** A week of sample statistics for the overview's charts, which a new bus could not fill. */
const SAMPLE_HISTORY = sql`
  insert into zenith_bus.delivery_stats (tenant_id, minute, succeeded, failed, total_ms)
  select '', minute, sent, (random() < 0.04)::int * (1 + random() * 6)::int, sent * (40 + random() * 25)::int
  from generate_series(date_trunc('minute', now()) - interval '7 days', now() - interval '1 minute', '1 minute') minute,
  lateral (select (14 + 9 * sin(extract(epoch from minute) * 2 * pi() / 86400) + random() * 10)::int as sent) traffic`;

const FIRST_INSTANCE_ID = 1001;

const print: Print = (channel, message) => console.log(`${channel.padEnd(11)}${printable(message)}`);

export async function demoCommand(flags: { port: string }): Promise<void> {
  const stopped = untilStopped();
  const dataDir = mkdtempSync(path.join(tmpdir(), 'zenith-bus-demo-'));
  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));
  console.log('Starting zenith-bus on a throwaway store. Every outside system is played on this machine.');

  const [standIns, portal] = [await startStandIns(print), await startPortal()];
  try {
    await runDemo(standIns, portal, dataDir, Number(flags.port), stopped);
  } finally {
    await Promise.all([standIns.close(), portal.close()]);
  }
}

async function runDemo(
  standIns: StandIns,
  portal: Portal,
  dataDir: string,
  port: number,
  stopped: Promise<void>,
): Promise<void> {
  const approvals = new Map<unknown, SampleApproval>();
  async function submit(
    definitionId: DefinitionId,
    title: string,
    formData: Record<string, unknown>,
    isForGroup = false,
  ): Promise<SampleApproval> {
    const approval = new SampleApproval(
      FIRST_INSTANCE_ID + approvals.size,
      definitionId,
      title,
      formData,
      `${standIns.vendorUrl}/listener`,
      isForGroup,
    );
    approvals.set(approval.instanceId, approval);
    await service.bus.publish(approval.submit());
    return approval;
  }
  const host: Host = {
    actOnTask: ({ instanceId, userId, decision, comment }) =>
      service.bus.publish(
        approvals
          .get(instanceId)
          ?.decide(
            decision === 'approve' ? 'approved' : 'rejected',
            comment,
            userId === DEPUTY.userId ? DEPUTY : APPROVER,
          ) ?? [],
      ),
    startWorkflow: ({ title, formData }) => submit('payment', title, formData),
    workflowResult: ({ bizType, bizId, result }) => print('write-back', `${bizType} ${bizId} is ${result}`),
  };

  const [adminKey, jwtSecret] = [randomBytes(16).toString('hex'), randomBytes(32).toString('hex')];
  const options = {
    database: { dataDir },
    adminKey,
    jwtSecret,
    host,
    allowedHosts: ['127.0.0.1'],
    allowedOrigins: [portal.url],
    logger: createLog('warn'),
  };
  const service = await serveParts(await openParts(options), '127.0.0.1', port);
  try {
    const callbackUrl = await configure(apiClient({ url: service.url, key: adminKey }), standIns);
    await service.parts.db.query(SAMPLE_HISTORY);
    const signToken = (lifetime: string): Promise<string> =>
      new SignJWT({ sub: String(APPROVER.userId) })
        .setProtectedHeader({ alg: 'HS256' })
        .setExpirationTime(lifetime)
        .sign(Buffer.from(jwtSecret));
    const userToken = await signToken('7d');
    portal.connect({
      busUrl: service.url,
      signToken: () => signToken('5m'),
      submitExpense: () => submit('expense', '加班交通费', { 用途: '项目上线', 金额: 186.5 }),
    });
    await watchPushes(service.url, userToken);

    const purchase = await submit('purchase', '研发部办公设备', PURCHASE);
    // The to-do must be sent before the decision, since a to-do whose task has ended is skipped.
    await waitUntilIdle(service.parts.db);
    await service.bus.publish(purchase.decide('approved', '同意，按预算执行。'));
    await service.bus.publish(
      (await submit('expense', '客户拜访差旅费', { 用途: '华东区客户拜访', 金额: 3860 })).decide(
        'approved',
        '票据齐全。',
      ),
    );
    await submit('expense', '年度技术大会门票', { 用途: '团队培训', 金额: 4800 });
    await waitUntilIdle(service.parts.db);

    print('group', '市场部展会费用 is offered to two candidates, and neither acts until they are reminded');
    await submit('payment', '市场部展会费用', { 用途: '春季行业展会', 金额: 12600 }, true);
    const isReminder = ({ channel, text }: { channel: string; text: string }): boolean =>
      channel === 'UDEPUTY' && text.includes('提醒');
    while (!standIns.chatApp.cards.some(isReminder)) await sleep(100);
    for (const card of standIns.chatApp.cards.filter(isReminder))
      await standIns.chatApp.approve(card, callbackUrl, '同意。');
    await waitUntilIdle(service.parts.db);

    console.log(`
The console        ${service.url}/#token=${adminKey}
An approver's view ${service.url}/#token=${userToken}
A company's portal ${portal.url}
The approval sheet curl -H "Authorization: Bearer ${adminKey}" -OJ ${service.url}/api/workflows/instances/${purchase.instanceId}/archive
The command line   export ZENITH_URL=${service.url} ZENITH_API_KEY=${adminKey}

The past in the charts and reports is sample data; all else really happened. Ctrl-C stops the demo.`);
    await stopped;
  } finally {
    await service.stop();
  }
}

async function watchPushes(url: string, token: string): Promise<void> {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/api/ws`);
  await once(socket, 'open');
  socket.send(JSON.stringify({ type: 'auth', token }));
  await once(socket, 'message');
  socket.on('message', (data) => {
    const { type, payload } = JSON.parse(String(data));
    const channel = { notification: 'inbox', 'chat:card': 'card' }[type as string];
    print(
      channel ?? 'WebSocket',
      channel ? `${payload.title} ${payload.state ?? ''}` : `${type} ${JSON.stringify(payload)}`,
    );
  });
}

/** Waits until no job can run, so each step's output is printed before the next, and the links come last. */
async function waitUntilIdle(db: Queryable): Promise<void> {
  const busy = sql`
    select from zenith_bus.job_queue join zenith_bus.gates on key = gate
    where status = 'running' or (status = 'pending' and not paused_by_hand) limit 1`;
  while ((await db.query(busy)).length > 0) await sleep(200);
}
