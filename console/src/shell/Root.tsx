import { useQuery } from '@tanstack/react-query';
import { Alert, Button, Form, Input } from 'antd';
import { type ReactNode, useState } from 'react';
import { ApiError, call } from '../api.ts';
import { t } from '../language.ts';
import { SessionContext, storedToken, storeToken } from '../session.ts';
import type { Me } from '../types.ts';
import { LanguageSwitch, Shell } from './Shell.tsx';
import { ThemeSwitch } from './Theme.tsx';

const RECHECK_MS = 30_000;

/** The console for whoever is signed in, or else the sign-in page. */
export function Root(): ReactNode {
  const [token, setToken] = useState(storedToken);
  const {
    data: me,
    error,
    isLoading,
    refetch,
  } = useQuery({
    queryKey: ['me', token],
    queryFn: () => call<Me>('GET', 'api/access/me'),
    enabled: token !== null,
    refetchInterval: (query) => query.state.status === 'success' && RECHECK_MS,
  });

  if (me && !(error instanceof ApiError && error.failure.code === 401)) {
    return (
      <SessionContext value={me}>
        <Shell />
      </SessionContext>
    );
  }
  if (isLoading) return null;

  function signIn({ typed }: { typed: string }): void {
    const given = typed.trim().replace(/^Bearer\s+/i, '');
    storeToken(given);
    if (given === token) void refetch();
    else setToken(given);
  }

  return (
    <main className="sign-in stack">
      <div className="row spread">
        <h1>zenith-bus</h1>
        <span>
          <LanguageSwitch />
          <ThemeSwitch />
        </span>
      </div>
      <Form className="panel stack" layout="vertical" requiredMark={false} onFinish={signIn}>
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
