// The fields that depend on a connector's type.
import { Form, Input, InputNumber, Select, Typography } from 'antd';
import type { ReactElement, ReactNode } from 'react';
import { BOT_NAMES } from '../../../../src/connectors/bots/names.ts';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Section } from '../../components/forms.tsx';
import { Choice, KeyValueInput, OptionalSelect, SecretInput } from '../../components/inputs.tsx';
import { t } from '../../language.ts';
import type { Connector, ConnectorTypeName } from '../../types.ts';
import { HEADERS } from '../../words.ts';

const AUTH_TYPES = { none: t('None', '无'), bearer: 'Bearer', basic: 'Basic', apiKey: 'API Key', oauth2: 'OAuth2' };
const CLIENT_AUTHS = { basic: t('In a Basic header', 'Basic 请求头'), body: t('In the body', '请求体') };
const STARTTLS = {
  auto: t('If the server offers it', '服务器支持时使用'),
  required: t('Required', '必须使用'),
  off: t('Off', '不使用'),
};
const PROVIDERS = { aliyun: t('Aliyun', '阿里云'), tencent: t('Tencent Cloud', '腾讯云'), twilio: 'Twilio' };
const SASL_MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'].map((value) => ({ value }));
const ID_TYPES = { user_id: 'user_id', open_id: 'open_id', union_id: 'union_id', email: 'email' };
const AUTHORITY = t("A private authority's certificate", '私有 CA 证书');
const CERTIFICATE = '-----BEGIN CERTIFICATE-----';
const SIGN_NAME = t('Signature name', '短信签名');
const USER_NAME = t('User name', '用户名');
const PASSWORD = t('Password', '密码');

export function TypeFields({ connector }: { connector: Connector | undefined }): ReactNode {
  const type: ConnectorTypeName | undefined = Form.useWatch('type');
  const { authType, provider, tls, caCert } = Form.useWatch('config', { preserve: true }) ?? {};
  const isShared = Form.useWatch('shared');

  const setting = (name: string, label: string, control?: ReactElement, required = true): ReactNode => (
    <Field key={name} name={['config', name]} label={label} required={required}>
      {control}
    </Field>
  );
  const keepHint =
    connector?.hasCredentials && provider === connector.config.provider
      ? t('Blank keeps the present one', '留空表示不修改')
      : undefined;
  const credential = (name: string, label: string, control = <SecretInput placeholder={keepHint} />): ReactNode => (
    <Field key={name} name={['credentials', name]} label={label}>
      {control}
    </Field>
  );
  const pemInput = (placeholder: string): ReactElement => (
    <Input.TextArea className="mono" rows={3} autoComplete="off" spellCheck={false} placeholder={placeholder} />
  );

  if (type === 'http' || type === 'webhook') {
    return (
      <>
        {setting('baseUrl', t('Base URL', '基础地址'))}
        <div className="columns">
          {setting('authType', t('Authentication', '鉴权方式'), <Choice words={AUTH_TYPES} />)}
          {authType === 'bearer' && credential('token', t('Token', '令牌'))}
          {authType === 'basic' && [credential('username', USER_NAME), credential('password', PASSWORD)]}
          {authType === 'apiKey' && [
            credential('apiKey', 'API Key'),
            setting('apiKeyHeader', t('Header, if not X-API-Key', '请求头（默认 X-API-Key）'), undefined, false),
          ]}
          {authType === 'oauth2' && [
            setting('tokenUrl', t('Token URL', '令牌地址')),
            setting('clientId', 'Client ID'),
            credential('clientSecret', 'Client Secret'),
            setting('scope', 'Scope', undefined, false),
            setting('audience', 'Audience', undefined, false),
            setting('resource', 'Resource', undefined, false),
            setting(
              'clientAuth',
              t('Send the secret', '密钥传递方式'),
              <Choice words={CLIENT_AUTHS} placeholder={CLIENT_AUTHS.basic} />,
              false,
            ),
          ]}
        </div>
        {setting('headers', HEADERS.label, <KeyValueInput add={HEADERS.add} />, false)}
        {setting(
          'query',
          t('Query parameters', '查询参数'),
          <KeyValueInput add={t('Add a parameter', '添加参数')} />,
          false,
        )}
        <Section title={t('Private authority and client certificate', '私有 CA 与客户端证书')}>
          {setting('caCert', AUTHORITY, pemInput(CERTIFICATE), false)}
          {credential('clientCert', t('Client certificate', '客户端证书'), pemInput(keepHint ?? CERTIFICATE))}
          {credential(
            'clientKey',
            t('Its private key', '客户端私钥'),
            pemInput(keepHint ?? '-----BEGIN PRIVATE KEY-----'),
          )}
        </Section>
      </>
    );
  }
  if (type === 'rabbitmq' || type === 'kafka') {
    return (
      <>
        {type === 'kafka' &&
          setting(
            'brokers',
            t('Brokers', 'Broker 地址'),
            <Select mode="tags" open={false} tokenSeparators={[',', '，', ' ']} placeholder="kafka.example.com:9092" />,
          )}
        <div className="columns">
          {type === 'kafka'
            ? setting(
                'saslMechanism',
                t('SASL mechanism', 'SASL 机制'),
                <OptionalSelect options={SASL_MECHANISMS} placeholder={t('None', '无')} />,
                false,
              )
            : [
                setting('host', t('Hostname', '服务器')),
                setting(
                  'port',
                  t('Port', '端口'),
                  <InputNumber min={1} max={65_535} placeholder={tls ? '5671' : '5672'} />,
                  false,
                ),
                setting('vhost', t('Virtual host', '虚拟主机'), <Input placeholder="/" />, false),
                setting(
                  'exchange',
                  t('Exchange', '交换机'),
                  <Input placeholder={t('The default one', '默认交换机')} />,
                  false,
                ),
              ]}
          {credential('username', USER_NAME)}
          {credential('password', PASSWORD)}
        </div>
        <SwitchField name={['config', 'tls']} label={t('Connect by TLS', '使用 TLS 连接')} />
        {(tls || caCert) && setting('caCert', AUTHORITY, pemInput(CERTIFICATE), false)}
        {isShared &&
          setting('sharedPrefix', t("Tenants' routing keys or topics must begin with", '租户可用的路由键或主题前缀'))}
      </>
    );
  }
  if (type === 'email') {
    return (
      <>
        <div className="columns">
          {setting('host', t('SMTP hostname', 'SMTP 服务器'))}
          {setting('port', t('Port', '端口'), <InputNumber min={1} max={65_535} />)}
          {setting('from', t('From address', '发件人'))}
          {credential('username', USER_NAME)}
          {credential('password', PASSWORD)}
        </div>
        <Section title={t('TLS and greeting', 'TLS 与 EHLO 名称')}>
          <div className="columns">
            {setting('tls', 'STARTTLS', <Choice words={STARTTLS} placeholder={STARTTLS.auto} />, false)}
            {setting(
              'clientName',
              t('Name to greet with (EHLO)', 'EHLO 名称'),
              <Input placeholder={t("The From address's domain", '默认为发件人的域名')} />,
              false,
            )}
          </div>
          {setting('caCert', AUTHORITY, pemInput(CERTIFICATE), false)}
        </Section>
      </>
    );
  }
  if (type === 'sms') {
    return (
      <div className="columns">
        {setting('provider', t('Provider', '服务商'), <Choice words={PROVIDERS} />)}
        {setting(
          'maxParamLength',
          t('Longest variable allowed', '变量长度上限'),
          <InputNumber min={1} placeholder="35" />,
          false,
        )}
        {provider === 'aliyun' && [
          setting('signName', SIGN_NAME),
          credential('accessKeyId', 'AccessKey ID'),
          credential('accessKeySecret', 'AccessKey Secret'),
        ]}
        {provider === 'tencent' && [
          setting('signName', SIGN_NAME),
          setting('sdkAppId', 'SdkAppId'),
          setting('region', t('Region', '地域'), undefined, false),
          credential('secretId', 'SecretId'),
          credential('secretKey', 'SecretKey'),
        ]}
        {provider === 'twilio' && [
          setting('from', t('From number', '发送号码')),
          credential('accountSid', 'Account SID'),
          credential('authToken', 'Auth Token'),
        ]}
      </div>
    );
  }
  if (type === 'feishuApp' || type === 'wecomApp' || type === 'dingtalkApp' || type === 'slackApp') {
    return (
      <>
        <div className="columns">
          {type === 'feishuApp' && [
            setting('appId', 'App ID'),
            credential('appSecret', 'App Secret'),
            credential('encryptKey', 'Encrypt Key'),
            credential('verificationToken', 'Verification Token'),
            setting(
              'idType',
              t('Chat ids are', '聊天账号类型'),
              <Choice words={ID_TYPES} placeholder={ID_TYPES.user_id} />,
              false,
            ),
          ]}
          {type === 'wecomApp' && [
            setting('corpId', t('Corp ID', '企业 ID')),
            setting('agentId', 'AgentId'),
            credential('secret', 'Secret'),
            credential('token', 'Token'),
            credential('encodingAesKey', 'EncodingAESKey'),
          ]}
          {type === 'dingtalkApp' && [
            setting('clientId', 'Client ID'),
            credential('clientSecret', 'Client Secret'),
            setting(
              'cardTemplateId',
              t('Card template, for cards that update', '卡片模板 ID（用于更新卡片）'),
              undefined,
              false,
            ),
          ]}
          {type === 'slackApp' && [
            credential('botToken', 'Bot User OAuth Token'),
            credential('signingSecret', 'Signing Secret'),
          ]}
          <Field
            name={['config', 'endpoint']}
            label={t("API address, if not the vendor's usual", '接口地址（默认为官方地址）')}
            normalize={(url) => url || null}
          />
        </div>
        {type !== 'dingtalkApp' && <ButtonFields callbackUrl={connector?.callbackUrl} />}
      </>
    );
  }
  return [
    credential('webhookUrl', t("The bot's webhook URL", '机器人 Webhook 地址')),
    type &&
      BOT_NAMES[type].signs && [
        credential('secret', t('Signing secret', '加签密钥')),
        setting('keyword', t('Keyword, if the bot asks for one', '自定义关键词（如已设置）'), undefined, false),
      ],
  ];
}

function ButtonFields({ callbackUrl }: { callbackUrl: string | null | undefined }): ReactNode {
  return (
    <>
      <SwitchField
        name={['config', 'approveButtons']}
        label={t('Approve and Reject buttons on cards', '在卡片上显示同意、驳回按钮')}
        extra={t(
          'Turning these on, and then changing chat ids or this app, needs the permission to configure approvals.',
          '开启后，修改聊天账号或此应用的配置都需要“配置聊天审批”权限。',
        )}
      />
      <Form.Item label={t('Callback URL, to give to the vendor', '回调地址（填写到平台后台）')}>
        {callbackUrl ? (
          // Without ZENITH_PUBLIC_URL the callback is only a path, under the same prefix as this page.
          <Typography.Text copyable className="mono wrap">
            {new URL(callbackUrl.replace(/^\//, ''), location.href).href}
          </Typography.Text>
        ) : (
          <span className="faint">{t('It is shown here once the connector is saved.', '保存后在此显示。')}</span>
        )}
      </Form.Item>
    </>
  );
}
