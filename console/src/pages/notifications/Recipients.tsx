import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { RowName } from '../../components/display.tsx';
import { Field } from '../../components/fields.tsx';
import { OptionalSelect } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { EMPTY_VALUE } from '../../format.ts';
import { t } from '../../language.ts';
import type { Recipient } from '../../types.ts';
import { LOCALES, RECIPIENT_FIELDS as labels, toOptions } from '../../words.ts';
import { EraseModal } from './EraseModal.tsx';
import { ImportModal } from './ImportModal.tsx';

export function Recipients(): ReactNode {
  const [dialog, open] = useDialog();
  return (
    <SettingsTable<Recipient>
      searchable
      path={PATHS.recipients}
      needs="workflow:notification:edit"
      hostId={['userId', labels.userId]}
      moreActions={(row) => [
        {
          label: t('Erase', '清除'),
          danger: true,
          run: () => open((close) => <EraseModal row={row} onClose={close} />),
        },
      ]}
      toolbar={
        <>
          <ActionButton
            type="default"
            label={t('Import', '导入')}
            needs="workflow:notification:edit"
            run={() => open((close) => <ImportModal onClose={close} />)}
          />
          <ActionButton
            type="default"
            label={t('Erase a person', '清除个人数据')}
            needs="workflow:notification:edit"
            run={() => open((close) => <EraseModal onClose={close} />)}
          />
          {dialog}
        </>
      }
      add={t('Add a recipient', '添加接收人')}
      empty={t(
        'No recipients yet. Email, SMS and chat need an address, a number or a chat id for each user.',
        '还没有接收人。发送邮件、短信和聊天消息需要用户的邮箱、手机号或聊天账号。',
      )}
      columns={[
        [labels.name, (row) => <RowName name={row.name} below={`ID ${row.userId}`} />],
        [labels.email, (row) => row.email ?? EMPTY_VALUE],
        [labels.phone, (row) => row.phone ?? EMPTY_VALUE],
        [labels.chatId, (row) => row.chatId ?? EMPTY_VALUE],
        [labels.locale, (row) => (row.locale ? LOCALES[row.locale] : EMPTY_VALUE)],
      ]}
    >
      <Field name="name" label={labels.name} />
      <Field name="email" label={labels.email} />
      <Field name="phone" label={labels.phone} />
      <Field
        name="chatId"
        label={labels.chatId}
        extra={t("Their own id in the policy's chat app.", '此人在通知策略所选聊天应用中的账号。')}
      />
      <Field name="locale" label={labels.locale}>
        <OptionalSelect options={toOptions(LOCALES)} placeholder={t("The policy's", '跟随通知策略')} />
      </Field>
    </SettingsTable>
  );
}
