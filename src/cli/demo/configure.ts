// Sets the demo's bus up through its API, as an operator would.
import { EVENT_TYPES } from '../../events/types.ts';
import type { CallApi } from '../client.ts';
import { APPROVER, DEFINITIONS, DEPUTY, INITIATOR, SETTINGS } from './approvals.ts';
import { importPast } from './past.ts';
import type { StandIns } from './stand-ins.ts';

/** Returns the chat app's callback URL. */
export async function configure(
  call: CallApi,
  { secret, receiverUrl, vendorUrl, smtpPort, chatUrl }: StandIns,
): Promise<string> {
  const create = async (resource: string, fields: object): Promise<number> =>
    (await call<{ id: number }>('POST', `/api/workflows/${resource}`, fields)).id;
  const put = (resource: string, fields: object): Promise<unknown> => call('PUT', `/api/workflows/${resource}`, fields);

  const subscribe = (name: string, status: number, fields: object): Promise<number> =>
    create('event-subscriptions', { name, url: `${receiverUrl}/${status}`, secret, ...fields });
  const archive = await subscribe('数据仓库', 200, {
    description: '夜间维护中',
    events: ['instance.approved', 'instance.rejected'],
  });
  await call('POST', `/api/workflows/event-subscriptions/${archive}/pause`);
  await subscribe('库存系统', 422, {
    description: '采购通过后备货',
    definitionId: 'purchase',
    events: ['instance.approved'],
  });
  await subscribe('银企直连', 500, {
    description: '报销通过后付款',
    definitionId: 'expense',
    events: ['instance.approved'],
  });
  await subscribe('审计日志', 200, { description: '记录所有审批动态', events: EVENT_TYPES });

  const connect = (code: string, name: string, type: string, fields: object): Promise<number> =>
    create('connectors', { code, name, type, ...fields });
  const erp = await connect('erp', 'ERP 接口', 'http', {
    config: { baseUrl: `${vendorUrl}/erp`, authType: 'bearer' },
    credentials: { token: secret },
  });
  const bot = await connect('finance-group', '财务群机器人', 'feishu', {
    credentials: { webhookUrl: `${vendorUrl}/bot`, secret },
  });
  const emailConnectorId = await connect('mail', '企业邮箱', 'email', {
    config: { host: '127.0.0.1', port: smtpPort, from: '审批中心 <approvals@example.com>' },
  });
  const smsConnectorId = await connect('sms', '短信通道', 'sms', {
    config: { provider: 'aliyun', signName: '审批中心', endpoint: `${vendorUrl}/sms` },
    credentials: { accessKeyId: 'demo', accessKeySecret: secret },
  });
  const chatConnectorId = await connect('chat', '审批助手', 'slackApp', {
    config: { endpoint: chatUrl, approveButtons: true },
    credentials: { botToken: 'xoxb-demo', signingSecret: secret },
  });

  for (const [id, { name }] of Object.entries(DEFINITIONS)) {
    await put(`definitions/${id}`, { name, settings: SETTINGS });
  }
  await importPast(call);
  await put('notification-policy', { emailConnectorId, smsConnectorId, chatConnectorId });
  await put('sms-templates/approval', { name: '审批提醒', providerTemplate: 'SMS_DEMO', params: ['title', 'status'] });
  await put('recipients', [
    { ...INITIATOR, email: 'initiator@example.com' },
    { ...APPROVER, email: 'finance@example.com', phone: '13800138000', chatId: 'UMANAGER' },
    { ...DEPUTY, chatId: 'UDEPUTY' },
  ]);
  await create('notification-templates', {
    kind: 'reminder',
    locale: 'zh-CN',
    title: '提醒：「{{title}}」还在等你审批',
  });
  await create('bot-routes', {
    name: '审批结果发到财务群',
    connectorId: bot,
    events: ['instance.approved', 'instance.rejected'],
  });

  await create('alerts', { name: '投递异常通知财务群', connectorId: bot });
  await create('automations', {
    name: '采购通过后发起付款',
    definitionId: 'purchase',
    trigger: 'approved',
    actions: [
      {
        type: 'startWorkflow',
        definitionId: 'payment',
        titleTemplate: '付款：{{title}}',
        formMapping: { 金额: '{{formData.金额}}' },
      },
      {
        type: 'webhook',
        connectorId: erp,
        url: '/orders/{{instanceId}}',
        bodyTemplate: '{"payment": "{{steps.0.instanceId}}"}',
      },
      { type: 'sendMessage', title: '已为「{{title}}」发起付款审批', messageType: 'success' },
    ],
  });
  await call('POST', '/api/access/roles', {
    group: '财务运维',
    permissions: ['workflow:job:view', 'workflow:job:retry'],
  });
  await call('POST', '/api/access/keys', { name: '流程引擎', permissions: ['workflow:event:publish'] });
  return (await call<{ callbackUrl: string }>('GET', `/api/workflows/connectors/${chatConnectorId}`)).callbackUrl;
}
