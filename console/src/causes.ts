// A plain description for each error code. The attempt's own technical message is shown beside it.
import { isCertificateRefusal } from '../../src/outbound/tls-alerts.ts';
import { t } from './language.ts';

const CONNECTION_LOST = t('The connection was cut', '连接中断');
const NO_ADDRESS = t('The name does not resolve', '域名无法解析');
const EARLIER_EVENT = t('Waiting for an earlier event', '等待更早的事件');
const CERTIFICATE_REFUSED = t(
  'The server refused the client certificate, or wants one',
  '对方拒绝了客户端证书，或要求提供证书',
);
const TIMED_OUT = t('No answer in time', '请求超时');

export const CAUSES: Record<string, string> = {
  timeout: TIMED_OUT,
  UND_ERR_CONNECT_TIMEOUT: TIMED_OUT,
  connection_closed: CONNECTION_LOST,
  broker_client_missing: t("The broker's client is not installed", '未安装消息队列的客户端'),
  broker_client_unsupported: t(
    "The broker's client is of a version that does not work",
    '消息队列客户端的版本不受支持',
  ),
  broker_login_refused: t('The broker refused the sign-in', '消息队列拒绝登录'),
  receiver_refused: t('The receiver refused it for good', '接收方明确拒绝，不再重试'),
  host_paused: t('The engine was failing, so nothing was sent', '流程引擎故障，未发送'),
  plugin_failed: t("The connector's plugin did not do its part", '连接器插件工作异常'),
  waiting_for_card: t('Waits for its card', '等待卡片生成'),
  rabbitmq_blocked: t('RabbitMQ is short of memory or disk', 'RabbitMQ 内存或磁盘不足'),
  rabbitmq_unroutable: t('No queue is bound to the routing key', '没有队列绑定该路由键'),
  rabbitmq_nack: t('A queue did not take it, though another may have', '有队列未接收，其他队列可能已收到'),
  rabbitmq_headers_too_large: t('The headers are too large for RabbitMQ', '消息头超出 RabbitMQ 的限制'),
  no_token: t('No access token could be had', '未能获取访问令牌'),
  handshake_ended: CERTIFICATE_REFUSED,
  name_not_resolved: NO_ADDRESS,
  proxy_unreachable: t('The proxy cannot be reached', '无法连接代理'),
  ECONNREFUSED: t('The connection was refused', '连接被拒绝'),
  ECONNRESET: CONNECTION_LOST,
  UND_ERR_SOCKET: CONNECTION_LOST,
  ENOTFOUND: NO_ADDRESS,
  EAI_AGAIN: NO_ADDRESS,
  network_error: t('A network error', '网络错误'),
  address_refused: t('A private address that is not on the allow-list', '内网地址未加入白名单'),
  secret_unusable: t('The secret is missing or unreadable; save it again', '密钥缺失或无法解密，请重新保存'),
  credentials_unreadable: t(
    "The connector's credentials are unreadable; save them again",
    '连接器凭据无法解密，请重新保存',
  ),
  connector_disabled: t('The connector is disabled', '连接器已停用'),
  handler_busy: t('An earlier call is still running', '上一次调用仍在执行'),
  ambiguous_number: t('The number needs its country code', '号码的国家代码不明确'),
  connector_deleted: t('The connector was deleted', '连接器已删除'),
  connector_not_shared: t('The connector is not shared with this tenant', '连接器未对该租户共享'),
  invalid_url: t('The URL does not fit its connector', '地址与连接器不匹配'),
  subscription_disabled: t('The subscription was disabled', '订阅已停用'),
  subscription_deleted: t('The subscription was deleted', '订阅已删除'),
  filtered_out: t('The event does not pass the filter', '事件不满足过滤条件'),
  filter_failed: t('The filter could not be worked out', '过滤条件计算出错'),
  success_when_false: t('The answer reports a failure', '响应内容表示处理失败'),
  restored: t('Restored from a backup; it may have been done since', '从备份恢复，备份之后可能已执行'),
  worker_lost: t('The process that was sending it stopped', '执行进程中途退出'),
  lease_in_doubt: t('Handed back unsent', '未发送，已放回队列'),
  database_unavailable: t('The database was unavailable', '数据库暂时不可用'),
  earlier_attempt_unknown: t('An earlier attempt may have arrived', '之前的请求可能已送达'),
  database_busy: t('Waiting for a lock in the database', '等待数据库锁释放'),
  statement_timeout: t("Too slow for the database's time limit", '超出数据库的语句时限'),
  waiting_for_memory: t('Waiting for other large requests to end', '等待其他大请求结束'),
  waiting_for_instance: t('Waiting for the instance that it reads', '等待所需的实例数据'),
  instance_unread: t(
    'The form may have changed, and the engine cannot be read; send again once it answers',
    '表单可能已被修改，但无法读取流程引擎；请在引擎恢复后重新发送',
  ),
  form_in_doubt: t(
    'The form may have changed at this event, unseen; sending again accepts the earlier form',
    '表单可能在此事件发生时被修改，且无法核实；重新发送即表示接受此前的表单',
  ),
  host_unavailable: t('The engine did not say how the approval stands', '未能从流程引擎读取审批的最新状态'),
  invalid_instance: t('The engine gave an instance that is not valid', '流程引擎返回的实例数据无效'),
  too_large: t('Over a limit on size', '超出大小限制'),
  needs_newer_release: t('Waiting for a newer release of zenith-bus', '等待更新版本的 zenith-bus 处理'),
  earlier_event_unfinished: EARLIER_EVENT,
  earlier_event_failed: EARLIER_EVENT,
  event_missing: t('The event is no longer stored', '事件已不存在'),
  invalid_event: t('The event is not valid', '事件格式有误'),
  dispatch_failed: t('Dispatch failed', '事件分发失败'),
  subscriber_failed: t('A built-in subscriber failed', '内置订阅者执行失败'),
  unreadable_reply: t('The answer could not be understood', '无法识别对方的响应'),
  sms_incomplete: t('The SMS lacks a number or a template', '短信缺少号码或模板'),
  tls_failed: t(
    "TLS failed; check the connector's authority and its STARTTLS setting",
    'TLS 握手失败，请检查连接器的 CA 证书和 STARTTLS 设置',
  ),
  tls_needed: t('A password goes to a public address only over TLS', '向公网地址发送密码必须使用 TLS'),
  smtputf8_needed: t('The mail server takes only ASCII mailboxes', '邮件服务器不支持含非 ASCII 字符的邮箱'),
  chat_id_invalid: t("The chat id is not one person's", '聊天账号不是单个用户'),
  chat_id_unknown: t('The chat app cannot write to this person', '聊天应用找不到此人，或此人不在可见范围内'),
  card_not_updatable: t('The card can no longer be updated', '卡片已无法更新'),
  person_rate_limit: t("Waiting for the vendor's limit for one person", '等待平台对单人的频率限制'),
  quiet_hours: t('Held until the quiet hours end', '处于免打扰时段，结束后发送'),
  recipient_deleted: t('The recipient has been deleted', '接收人已删除'),
  muted_by_recipient: t('Muted by the recipient', '接收人已关闭此类通知'),
  in_digest: t("Left to the recipient's daily digest", '将汇总到接收人的每日摘要'),
  nothing_pending: t('Nothing is pending any more', '已没有待办'),
  no_email_address: t('No email address', '接收人没有邮箱地址'),
  no_phone_number: t('No phone number', '接收人没有手机号'),
  no_chat_id: t('No chat id', '接收人没有聊天账号'),
  connector_changed: t('The policy now names another chat app', '通知策略已改用其他聊天应用'),
  failure_in_body: t('The answer was a 2xx, but its body reports a failure', '响应码为成功，但响应体报告了失败'),
  template_failed: t(
    'A variable is missing or unusable, or the result is too large',
    '模板变量缺失、不可用，或渲染结果过大',
  ),
  host_refused: t('The workflow engine refused', '流程引擎拒绝了请求'),
  host_failed: t('The workflow engine failed in mid-call', '流程引擎处理时出错'),
  source_disabled: t('Its source is disabled or deleted', '事件源已停用或已删除'),
  host_not_offered: t('The workflow engine does not offer this', '流程引擎不支持此操作'),
  handler_failed: t('The business module failed', '业务模块处理失败'),
  handler_missing: t('The business module has no handler for this', '业务模块缺少对应的处理函数'),
  no_handler: t('No handler has been deployed for this result', '该结果尚未部署处理程序'),
  task_moved: t('The task has ended or moved on', '任务已结束或已转交他人'),
  form_changed: t('The form has changed since the decision', '操作之后表单已变更'),
  decision_in_progress: t('The task has another decision', '该任务已有另一项审批操作'),
  already_archived: t('Already archived', '已归档'),
  no_public_url: t('ZENITH_PUBLIC_URL is not set', '未设置 ZENITH_PUBLIC_URL'),
  cancelled: t('Cancelled while running', '执行中被取消'),
  internal_error: t('An internal error', '内部错误'),
};

export function describeCause(code: string): string {
  const [, source, detail] = /^(http|smtp|vendor|proxy|rabbitmq|kafka)_(.*)$/.exec(code) ?? [];
  if (CAUSES[code]) return CAUSES[code];
  if (isCertificateRefusal(code)) return CERTIFICATE_REFUSED;
  if (source === 'proxy') return t(`The proxy answered ${detail}`, `代理返回 ${detail}`);
  if (source === 'rabbitmq' || source === 'kafka') return t(`The broker answered ${detail}`, `消息队列返回 ${detail}`);
  if (source === 'http') return t(`The receiver answered HTTP ${detail}`, `对方返回 HTTP ${detail}`);
  if (source === 'smtp') return t(`The mail server answered ${detail}`, `邮件服务器返回 ${detail}`);
  if (source === 'vendor') return t(`The provider answered ${detail}`, `服务商返回 ${detail}`);
  return t(`The request failed (${code})`, `请求失败（${code}）`);
}
