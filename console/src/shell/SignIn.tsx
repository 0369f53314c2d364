import { Alert, Button, Form, Input, Result } from 'antd';
import { type ReactNode, useState } from 'react';
import type { SignInFault } from '../../../src/access/sign-in.ts';
import { ApiError } from '../api.ts';
import { t } from '../language.ts';
import { forgetToken, isFromUserLink, takeUrlParam } from '../session.ts';
import { LanguageSwitch } from './LanguageSwitch.tsx';
import { ThemeSwitch } from './Theme.tsx';

interface Props {
  error: Error | null;
  /** The URL that starts single sign-on, if that is configured. */
  signInUrl?: string | null;
  onToken(token: string): void;
}

export function SignIn({ error, signInUrl, onToken }: Props): ReactNode {
  const submit = ({ typed }: { typed: string }): void => onToken(typed.trim().replace(/^Bearer\s+/i, ''));
  const [wantsKey, setWantsKey] = useState(false);
  if (isFromUserLink() && !wantsKey && !signInUrl) {
    const hasExpired = !error || (error instanceof ApiError && error.failure.code === 401);
    const ending = error ? t('This link has expired', '链接已失效') : t('You have signed out', '你已退出登录');
    return (
      <main className="sign-in">
        <Result
          status={error ? 'warning' : 'info'}
          title={<h1>{hasExpired ? ending : error.message}</h1>}
          subTitle={
            hasExpired && t('Open your inbox again from the approval system.', '请回到审批系统，重新打开“我的消息”。')
          }
          extra={
            hasExpired ? (
              <Button type="link" size="small" onClick={() => setWantsKey(true)}>
                {t('I am an operator', '我是管理员')}
              </Button>
            ) : (
              <Button onClick={() => location.reload()}>{t('Try again', '重试')}</Button>
            )
          }
        />
      </main>
    );
  }
  function signOn(): void {
    // A stored token would be sent in place of the new session's cookie.
    forgetToken();
    location.assign(`${signInUrl}?${new URLSearchParams({ returnTo: location.hash })}`);
  }
  const errorText = (!wantsKey && signInFault) || error?.message;
  return (
    <main className="sign-in stack">
      <div className="row spread">
        <h1>zenith-bus</h1>
        <span>
          <LanguageSwitch />
          <ThemeSwitch />
        </span>
      </div>
      {errorText && <Alert type="error" showIcon title={errorText} />}
      {signInUrl && !wantsKey ? (
        <div className="panel stack">
          <Button type="primary" size="large" onClick={signOn}>
            {t('Sign in with SSO', '使用单点登录')}
          </Button>
          <Button type="link" size="small" onClick={() => setWantsKey(true)}>
            {t('Use an API key', '使用 API 密钥')}
          </Button>
        </div>
      ) : (
        <Form className="panel stack" layout="vertical" requiredMark={false} onFinish={submit}>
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
      )}
    </main>
  );
}

/** Why single sign-on sent a person back without a session. */
const FAULT_MESSAGES: Record<SignInFault, string> = {
  provider_down: t('The sign-on service cannot be reached. Try again shortly.', '无法连接单点登录服务，请稍后重试。'),
  expired: t(
    'That sign-in took too long, or began in another browser. Try again.',
    '登录已超时，或不是在此浏览器中发起的，请重试。',
  ),
  refused: t(
    "The sign-on service did not sign you in. The bus's log has the cause.",
    '单点登录服务未通过本次登录，原因见服务日志。',
  ),
  no_role: t(
    'None of your groups has a role here. Ask an administrator for one.',
    '你所在的用户组没有被授予角色，请联系管理员。',
  ),
  no_user: t(
    'The sign-on service did not say who you are. Tell an administrator.',
    '单点登录服务没有返回你的用户标识，请联系管理员。',
  ),
  email_unverified: t('Your email address has not been verified.', '你的邮箱地址尚未验证。'),
};

const fault = takeUrlParam('signInFault');
const signInFault = Object.entries(FAULT_MESSAGES).find(([code]) => code === fault)?.[1];
