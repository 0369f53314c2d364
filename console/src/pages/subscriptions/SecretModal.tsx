import { Tabs } from 'antd';
import { type ReactNode, useState } from 'react';
import { call, PATHS } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { Code, Copyable } from '../../components/code.tsx';
import { ViewModal } from '../../components/dialogs.tsx';
import { DetailList } from '../../components/display.tsx';
import { formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import type { RevealedSecret, Subscription } from '../../types.ts';
import type { SubscriptionDialogProps } from './props.ts';

const SNIPPETS = {
  Node: `import { verifySignature } from 'zenith-bus/verify';

const header = request.headers['x-zenith-signature'];
const event = verifySignature({ body: rawBody, header, secret });`,
  Python: `parts = [p.split("=", 1) for p in headers["X-Zenith-Signature"].split(",")]
t = dict(parts)["t"]
mac = hmac.new(secret.encode(), t.encode() + b"." + raw_body, "sha256").hexdigest()
valid = abs(time.time() - int(t)) <= 300 and any(
    k == "v1" and hmac.compare_digest(v, mac) for k, v in parts)`,
  OpenSSL: `printf '%s.%s' "$T" "$RAW_BODY" | openssl dgst -sha256 -hmac "$SECRET"`,
};

export function SecretModal({ subscription, onClose }: SubscriptionDialogProps): ReactNode {
  const [revealed, setRevealed] = useState<RevealedSecret>();
  const [previousUntil, setPreviousUntil] = useState(subscription.previousSecretUntil);
  const path = `${PATHS.subscriptions}/${subscription.id}`;
  const reveal = (): Promise<void> => call<RevealedSecret>('GET', `${path}/secret`).then(setRevealed);
  const copyable = (value: string | null | undefined): ReactNode => value && <Copyable>{value}</Copyable>;

  return (
    <ViewModal
      width={720}
      title={t(`The secret of “${subscription.name}”`, `“${subscription.name}”的密钥`)}
      onClose={onClose}
    >
      <div className="stack">
        <DetailList
          items={[
            [t('Secret', '密钥'), copyable(revealed?.secret) || subscription.secretMasked || t('None', '无')],
            [t('For Standard Webhooks', 'Standard Webhooks 密钥'), copyable(revealed?.standardSecret)],
            [t('The old secret also signs until', '旧密钥同时签名至'), previousUntil && formatTime(previousUntil)],
            ['URL', revealed?.url !== subscription.url && copyable(revealed?.url)],
            [
              t('URL to ask', '结果确认地址'),
              revealed?.confirmUrl !== subscription.confirmUrl && copyable(revealed?.confirmUrl),
            ],
            ...Object.entries(revealed?.headers ?? {}).map(([name, value]): [string, ReactNode] => [
              name,
              copyable(value),
            ]),
          ]}
        />
        <div className="row">
          {!revealed && <ActionButton type="default" label={t('Reveal', '查看明文')} run={reveal} />}
          <ActionButton
            type="default"
            label={t('Rotate', '轮换密钥')}
            needs="workflow:event-subscription:edit"
            confirm={{
              title: t('Make a new secret?', '生成新的密钥？'),
              content: t(
                'Both will sign for a day. Give the receiver the new one within that time.',
                '新旧密钥将同时签名 24 小时，请在此期间更新接收方的配置。',
              ),
            }}
            run={() =>
              call<Subscription>('POST', `${path}/rotate-secret`)
                .then((rotated) => setPreviousUntil(rotated.previousSecretUntil))
                .then(reveal)
            }
          />
          <span className="faint">{t('Each look is written to the audit log.', '每次查看都会记入审计日志。')}</span>
        </div>
        <h2 style={{ margin: '8px 0 -12px' }}>
          {t('Verifying a delivery, from its raw body', '用原始请求体验证签名')}
        </h2>
        <Tabs
          items={Object.entries(SNIPPETS).map(([key, code]) => ({ key, label: key, children: <Code>{code}</Code> }))}
        />
      </div>
    </ViewModal>
  );
}
