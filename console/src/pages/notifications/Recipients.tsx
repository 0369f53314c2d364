import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { NOTHING } from '../../format.ts';
import { t } from '../../language.ts';
import { TwoLines } from '../../parts/display.tsx';
import { Field } from '../../parts/fields.tsx';
import { OptionalSelect } from '../../parts/inputs.tsx';
import type { Recipient } from '../../types.ts';
import { LOCALES, optionsOf } from '../../words.ts';
import { SettingsTable } from './SettingsTable.tsx';

export function Recipients(): ReactNode {
  const labels = {
    name: t('Name', '姓名'),
    email: t('Email', '邮箱'),
    phone: t('Phone', '手机号'),
    locale: t('Language', '语言'),
  };
  return (
    <SettingsTable<Recipient>
      searchable
      path={PATHS.recipients}
      needs="workflow:notification:edit"
      hostId={['userId', t('User id', '用户 ID')]}
      add={t('Add a recipient', '添加接收人')}
      empty={t(
        'No recipients yet. Email and SMS need an address or a number for each user.',
        '还没有接收人。发送邮件和短信需要用户的邮箱或手机号。',
      )}
      columns={[
        [
          labels.name,
          (row) => (
            <TwoLines below={`ID ${row.userId}`}>
              <b>{row.name}</b>
            </TwoLines>
          ),
        ],
        [labels.email, (row) => row.email ?? NOTHING],
        [labels.phone, (row) => row.phone ?? NOTHING],
        [labels.locale, (row) => (row.locale ? LOCALES[row.locale] : NOTHING)],
      ]}
    >
      <Field name="name" label={labels.name} />
      <Field name="email" label={labels.email} />
      <Field name="phone" label={labels.phone} />
      <Field name="locale" label={labels.locale}>
        <OptionalSelect options={optionsOf(LOCALES)} placeholder={t("The policy's", '跟随通知策略')} />
      </Field>
    </SettingsTable>
  );
}
