import { Modal, Tabs } from 'antd';
import { type ReactNode, useState } from 'react';
import { call, PATHS } from '../../api.ts';
import { t } from '../../language.ts';
import { ActionButton } from '../../parts/actions.tsx';
import { Code, Copyable, Facts } from '../../parts/display.tsx';
import type { RevealedSecret, Subscription } from '../../types.ts';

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

export function SecretModal({ subscription, onClose }: { subscription: Subscription; onClose(): void }): ReactNode {
  const [revealed, setRevealed] = useState<RevealedSecret>();
  const path = `${PATHS.subscriptions}/${subscription.id}`;
  const reveal = (): Promise<void> => call<RevealedSecret>('GET', `${path}/secret`).then(setRevealed);
  const shown = (value: string | null | undefined): ReactNode => value && <Copyable>{value}</Copyable>;

  return (
    <Modal
      open
      width={720}
      title={t(`The secret of “${subscription.name}”`, `“${subscription.name}”的密钥`)}
      footer={null}
      onCancel={onClose}
    >
      <div className="stack">
        <Facts
          items={[
            [t('Secret', '密钥'), shown(revealed?.secret) || subscription.secretMasked || t('None', '无')],
            ...Object.entries(revealed?.headers ?? {}).map(([name, value]): [string, ReactNode] => [
              name,
              shown(value),
            ]),
          ]}
        />
        <div className="row">
          {!revealed && <ActionButton type="default" label={t('Reveal', '查看明文')} run={reveal} />}
          <span className="faint">{t('Each look is written to the audit log.', '每次查看都会记入审计日志。')}</span>
        </div>
        <h2 style={{ margin: '8px 0 -12px' }}>
          {t('Verifying a delivery, from its raw body', '用原始请求体验证签名')}
        </h2>
        <Tabs
          items={Object.entries(SNIPPETS).map(([key, code]) => ({ key, label: key, children: <Code>{code}</Code> }))}
        />
      </div>
    </Modal>
  );
}
