import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { Field } from '../../components/fields.tsx';
import { KeyValueInput } from '../../components/inputs.tsx';
import { TestModal } from '../../components/TestModal.tsx';
import { t } from '../../language.ts';
import type { Connector, TestResult } from '../../types.ts';

export function ConnectorTestModal({
  connector: { id, name, kind },
  onClose,
}: {
  connector: Connector;
  onClose(): void;
}): ReactNode {
  const run = (values: { to?: string }): Promise<TestResult> =>
    call<TestResult>('POST', `${PATHS.connectors}/${id}/test`, { ...values, to: values.to || undefined });
  return (
    <TestModal
      title={t(`Test “${name}”`, `测试“${name}”`)}
      submitLabel={t('Run the test', '开始测试')}
      run={run}
      onClose={onClose}
    >
      {kind === 'http' && (
        <p>
          {t(
            'Sends a HEAD request to the base URL, which changes nothing.',
            '向基础地址发送 HEAD 请求，不会改动任何数据。',
          )}
        </p>
      )}
      {kind === 'broker' && (
        <p>{t('Connects and signs in, and sends no message.', '只测试连接和登录，不发送消息。')}</p>
      )}
      {kind === 'bot' && <p>{t('Posts a test card to the group.', '会向群里发送一张测试卡片。')}</p>}
      {kind === 'email' && (
        <Field
          name="to"
          label={t('Send a mail to', '收件地址')}
          extra={t('Leave it empty to test only the sign-in.', '留空则只测试连接和登录。')}
        />
      )}
      {kind === 'chatApp' && (
        <Field
          name="to"
          label={t('Send a card to this chat id', '接收测试卡片的聊天账号')}
          extra={t('Leave it empty to test only the sign-in.', '留空则只测试连接和登录。')}
        />
      )}
      {kind === 'sms' && (
        <>
          <Field name="to" label={t('Phone number', '手机号')} required />
          <Field name="template" label={t("The provider's template", '服务商模板')} required />
          <Field name="params" label={t('Its variables', '模板变量')}>
            <KeyValueInput add={t('Add a variable', '添加变量')} />
          </Field>
        </>
      )}
    </TestModal>
  );
}
