// The labels of resources and verbs, for permissions and the audit log.
import { t } from '../../language.ts';
import { getLabel } from '../../words.ts';

export const RESOURCES = {
  event: t('Events', '事件'),
  'event-subscription': t('Subscriptions', '事件订阅'),
  'event-delivery': t('Deliveries', '投递记录'),
  subscription: t('Subscription', '订阅'),
  instance: t('Approval', '审批单'),
  card: t('Card', '审批卡片'),
  job: t('Jobs', '作业'),
  connector: t('Connectors', '连接器'),
  source: t('Sources', '事件源'),
  automation: t('Automations', '自动化'),
  definition: t('Definitions', '流程设置'),
  notification: t('Notifications', '通知'),
  notificationPolicy: t('Notification policy', '通知策略'),
  notificationTemplate: t('Notification template', '通知模板'),
  approval: t('Approving from chat', '聊天审批'),
  recipient: t('Recipient', '接收人'),
  recovery: t('Recovery after a restore', '备份恢复期'),
  smsTemplate: t('SMS template', '短信模板'),
  botRoute: t('Bot route', '机器人路由'),
  alert: t('Alerts', '告警'),
  backup: t('Backup', '备份'),
  encryptionKey: t('Encryption key', '加密密钥'),
  archive: t('Approval sheets', '审批单归档'),
  report: t('Reports', '报表'),
  key: t('API keys', 'API 密钥'),
  role: t('Role', '角色'),
  session: t('Single sign-on', '单点登录'),
  audit: t('Audit log', '审计日志'),
};

export const VERBS = {
  view: t('View', '查看'),
  publish: t('Publish', '发布'),
  create: t('Create', '新建'),
  edit: t('Edit', '编辑'),
  update: t('Edit', '编辑'),
  save: t('Save', '保存'),
  delete: t('Delete', '删除'),
  erase: t('Erase', '清除个人数据'),
  revoke: t('Revoke', '吊销'),
  enable: t('Enable', '启用'),
  disable: t('Disable', '停用'),
  pause: t('Pause', '暂停'),
  resume: t('Resume', '恢复'),
  secret: t('Reveal secrets', '查看密钥'),
  pull: t('Read feeds', '拉取事件'),
  viewSecret: t('Reveal the secret', '查看密钥'),
  rotateSecret: t('Rotate the secret', '轮换密钥'),
  start: t('Sign in', '登录'),
  export: t('Export', '导出'),
  import: t('Import', '导入'),
  configure: t('Configure', '配置'),
  approve: t('Approve', '同意'),
  reject: t('Reject', '驳回'),
  backfill: t('Backfill', '补发历史事件'),
  forget: t('Forget', '放弃旧密钥'),
  end: t('End', '结束'),
  retry: t('Retry', '重试'),
  sendNow: t('Send now', '立即发送'),
  redeliver: t('Redeliver', '重新投递'),
  cancel: t('Cancel', '取消'),
  resolve: t('Confirm arrival', '确认送达'),
};

export const ALL_PERMISSIONS = t('Every permission', '全部权限');

export const getResourceLabel = (permission: string): string => getLabel(RESOURCES, permission.split(':')[1] ?? '');

export const getVerbLabel = (permission: string): string => getLabel(VERBS, permission.split(':')[2] ?? '');
