import { Alert, Button, Form, Input } from 'antd';
import type { ReactNode } from 'react';
import { t } from '../language.ts';
import { LanguageSwitch } from './LanguageSwitch.tsx';
import { ThemeSwitch } from './Theme.tsx';

export function SignIn({ error, onToken }: { error: Error | null; onToken(token: string): void }): ReactNode {
  const submit = ({ typed }: { typed: string }): void => onToken(typed.trim().replace(/^Bearer\s+/i, ''));
  return (
    <main className="sign-in stack">
      <div className="row spread">
        <h1>zenith-bus</h1>
        <span>
          <LanguageSwitch />
          <ThemeSwitch />
        </span>
      </div>
      <Form className="panel stack" layout="vertical" requiredMark={false} onFinish={submit}>
        {error && <Alert type="error" showIcon title={error.message} />}
        <Form.Item
          name="typed"
          label={t('API key or token', 'API 密钥或令牌')}
          extra={t('The service prints an admin key at its first start.', '服务首次启动时会输出一个管理员密钥。')}
          rules={[
            {
              required: true,
              pattern: /^[\s!-~]+$/,
              message: t('Paste the key exactly as it was given.', '请完整粘贴密钥。'),
            },
          ]}
        >
          <Input type="password" autoFocus autoComplete="off" />
        </Form.Item>
        <Button type="primary" htmlType="submit">
          {t('Sign in', '登录')}
        </Button>
      </Form>
    </main>
  );
}
