import { useQuery } from '@tanstack/react-query';
import { Alert, Form, Input } from 'antd';
import { type ReactNode, useDeferredValue } from 'react';
import { KINDS } from '../../../../src/people/directory/kinds.ts';
import { call, PATHS, useApi } from '../../api.ts';
import { DefinitionField, DefinitionName } from '../../components/definitions.tsx';
import { Field } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { useFormTenant } from '../../components/tenants.tsx';
import { EMPTY_VALUE } from '../../format.ts';
import { locale, t } from '../../language.ts';
import type { Policy, Template, TemplatePreview } from '../../types.ts';
import { LOCALES, NOTIFICATION_KINDS } from '../../words.ts';

const KIND_WORDS = Object.fromEntries(KINDS.map((kind) => [kind, NOTIFICATION_KINDS[kind]]));
const VARIABLES = '{{title}}, {{initiator}}, {{notification.node}}, {{notification.comment}}, {{formData.金额}}';
const DEFAULT_TEXT_HINT = t("Blank keeps the bus's own", '留空则使用默认内容');

export function Templates(): ReactNode {
  const labels = {
    kind: t('Kind', '通知类型'),
    locale: t('Language', '语言'),
    definition: t('Definition', '流程定义'),
    title: t('Title', '标题'),
  };
  return (
    <SettingsTable<Template>
      path={PATHS.templates}
      needs="workflow:notification:edit"
      add={t('Add a template', '添加模板')}
      empty={t("No templates, so notifications have the bus's own words.", '还没有模板，通知使用默认措辞。')}
      initial={{ kind: 'todo', locale }}
      columns={[
        [labels.kind, (row) => <b>{NOTIFICATION_KINDS[row.kind]}</b>],
        [labels.locale, (row) => LOCALES[row.locale]],
        [labels.definition, (row) => <DefinitionName id={row.definitionId} tenantId={row.tenantId} />],
        [labels.title, (row) => <div className="clip">{row.title ?? EMPTY_VALUE}</div>],
      ]}
    >
      <div className="columns">
        <Field name="kind" label={labels.kind}>
          <Choice words={KIND_WORDS} />
        </Field>
        <Field name="locale" label={labels.locale}>
          <Choice words={LOCALES} />
        </Field>
        <DefinitionField name="definitionId" label={labels.definition} />
      </div>
      <Readers />
      <Field name="title" label={labels.title}>
        <Input placeholder={DEFAULT_TEXT_HINT} />
      </Field>
      <Field name="content" label={t('Content', '正文')} extra={t(`Such as ${VARIABLES}`, `可用变量如 ${VARIABLES}`)}>
        <Input.TextArea rows={4} placeholder={DEFAULT_TEXT_HINT} />
      </Field>
      <Sample />
    </SettingsTable>
  );
}

/** A wording is used only for people who get its language. */
function Readers(): ReactNode {
  const [chosen, tenantId] = [Form.useWatch<Policy['locale']>('locale'), useFormTenant()];
  const usual = useApi<Policy>(PATHS.notificationPolicy, { tenantId }, { live: false }).data?.locale;
  if (!chosen || !usual) return null;
  const [own, other] = [LOCALES[chosen], LOCALES[usual]];
  const title =
    chosen === usual
      ? t(
          'Everyone gets this, unless their own language is set to another.',
          '所有人都会收到此措辞，个人语言另有设置的除外。',
        )
      : t(
          `Only people whose own language is set to ${own} get this. The policy gives everyone else ${other}.`,
          `只有个人语言设为 ${own} 的人会收到此措辞；按通知策略，其他人收到的是 ${other}。`,
        );
  return <Alert type={chosen === usual ? 'info' : 'warning'} showIcon title={title} style={{ marginBottom: 16 }} />;
}

function Sample(): ReactNode {
  const template = useDeferredValue(
    Form.useWatch(({ kind, locale, title, content }) => ({ kind, locale, title, content })),
  );
  const { data, error } = useQuery({
    queryKey: ['template preview', template],
    queryFn: () => call<TemplatePreview>('POST', `${PATHS.templates}/preview`, template),
    enabled: Boolean(template?.kind),
    placeholderData: (previous) => previous,
  });
  if (error) return <Alert type="warning" showIcon className="wrap" title={error.message} />;
  const missing = data?.missing.join(', ');
  return (
    <section className="panel stack" aria-label={t('Preview', '预览')} style={{ gap: 6 }}>
      <span className="faint">{t('On a sample approval', '示例预览')}</span>
      <b className="wrap">{data?.title}</b>
      <div className="wrap">{data?.content}</div>
      {missing && (
        <span className="faint">
          {t(
            `The sample has no ${missing}. An approval that lacks one gets the bus's own words.`,
            `示例中没有 ${missing}；缺少该字段的审批会使用默认措辞。`,
          )}
        </span>
      )}
    </section>
  );
}
