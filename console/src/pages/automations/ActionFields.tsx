// The fields that depend on an action's type.
import { Button, Form, Input } from 'antd';
import { type ReactNode, useState } from 'react';
import { parseOrUndefined } from '../../../../src/json/parse.ts';
import { isRecord, stringifyExact } from '../../../../src/json/raw.ts';
import { ConnectorSelect } from '../../components/connectors.tsx';
import { DefinitionField } from '../../components/definitions.tsx';
import { Field } from '../../components/fields.tsx';
import { Choice, type ControlProps, KeyValueInput, TagsInput } from '../../components/inputs.tsx';
import { BODY_EXAMPLES, BodyFormatField, OutcomeFields, TemplateHelp } from '../../components/requests.tsx';
import { t } from '../../language.ts';
import type { RuleAction } from '../../types.ts';
import { HEADERS } from '../../words.ts';

type Message = Extract<RuleAction, { type: 'sendMessage' }>;

const ADD_FIELD = t('Add a field', '添加字段');
const EXAMPLE = t('{{formData.amount}}', '{{formData.金额}}');
const MESSAGE_TYPES = {
  info: t('Information', '提示'),
  success: t('Success', '成功'),
  warning: t('Warning', '警告'),
  error: t('Error', '错误'),
};

export function ActionFields({ type, index }: { type: RuleAction['type']; index: number }): ReactNode {
  const fieldPath = (name: string): (string | number)[] => [index, name];
  switch (type) {
    case 'webhook':
      return (
        <>
          <Field name={fieldPath('url')} label="URL" required />
          <div className="columns">
            <Field name={fieldPath('method')} label={t('Method', '请求方法')}>
              <Choice words={{ POST: 'POST', PUT: 'PUT', GET: 'GET' }} />
            </Field>
            <Field name={fieldPath('connectorId')} label={t('Connector', '连接器')}>
              <ConnectorSelect kinds={['http']} placeholder={t('None: connect directly', '不使用，直连')} />
            </Field>
          </div>
          <Field name={fieldPath('headers')} label={HEADERS.label}>
            <KeyValueInput add={HEADERS.add} />
          </Field>
          <BodyFormatField name={fieldPath('bodyFormat')} />
          <Field
            name={fieldPath('bodyTemplate')}
            label={t('Body', '请求体')}
            extra={t('With no fields, the whole event is sent.', '不填则发送完整事件。')}
          >
            <BodyInput index={index} />
          </Field>
          <TemplateHelp />
          <OutcomeFields under={[index]} />
        </>
      );
    case 'sendMessage':
      return (
        <>
          <Field name={fieldPath('title')} label={t('Title', '标题')} required />
          <Field name={fieldPath('content')} label={t('Text', '内容')}>
            <Input.TextArea rows={2} />
          </Field>
          <div className="columns">
            <Field
              name={fieldPath('recipients')}
              label={t('To these user ids', '接收人 ID')}
              getValueProps={(to: Message['recipients']) => ({
                value: to === 'initiator' ? [] : to?.userIds.map(String),
              })}
              normalize={(userIds: string[]) => (userIds.length > 0 ? { userIds } : 'initiator')}
            >
              <TagsInput placeholder={t('The initiator', '默认为发起人')} />
            </Field>
            <Field name={fieldPath('messageType')} label={t('Tone', '消息类型')}>
              <Choice words={MESSAGE_TYPES} />
            </Field>
          </div>
          <Field
            name={fieldPath('buttons')}
            label={t('Buttons', '按钮')}
            getValueProps={(buttons: Message['buttons'] = []) => ({
              value: Object.fromEntries(buttons.map(({ text, url }) => [text, url])),
            })}
            normalize={(pairs: object) => Object.entries(pairs).map(([text, url]) => ({ text, url }))}
          >
            <KeyValueInput add={t('Add a button', '添加按钮')} hint="https://…" />
          </Field>
        </>
      );
    case 'startWorkflow':
      return (
        <>
          <div className="columns">
            <DefinitionField
              name={fieldPath('definitionId')}
              label={t('Definition to start', '要发起的流程')}
              required
            />
            <Field name={fieldPath('titleTemplate')} label={t('Its title', '标题')}>
              <Input placeholder="{{title}}" />
            </Field>
          </div>
          <Field
            name={fieldPath('formMapping')}
            label={t('Its form', '表单字段')}
            extra={t(
              `Later actions can use its id, {{steps.${index}.instanceId}}.`,
              `后续动作可用 {{steps.${index}.instanceId}} 引用新实例。`,
            )}
          >
            <KeyValueInput add={ADD_FIELD} hint={EXAMPLE} />
          </Field>
        </>
      );
    case 'updateField':
      return (
        <Field name={fieldPath('fields')} label={t('Fields to write', '要回写的字段')}>
          <KeyValueInput add={ADD_FIELD} hint={EXAMPLE} />
        </Field>
      );
  }
}

/** Edits a flat body as names and values, and any other as text. */
function BodyInput({ id, value, onChange, index }: ControlProps<string | null> & { index: number }): ReactNode {
  const isXml = Form.useWatch(['actions', index, 'bodyFormat']) === 'xml';
  const parsed = value ? parseOrUndefined(value) : {};
  const fields =
    isRecord(parsed) && Object.values(parsed).every((item) => typeof item === 'string') ? parsed : undefined;
  const [asText, setAsText] = useState(!fields);
  if (asText || isXml || !fields) {
    return (
      <Input.TextArea
        id={id}
        className="mono"
        rows={3}
        placeholder={isXml ? BODY_EXAMPLES.xml : undefined}
        value={value ?? ''}
        onChange={({ target }) => onChange?.(target.value)}
      />
    );
  }
  return (
    <>
      <KeyValueInput
        id={id}
        add={ADD_FIELD}
        hint={EXAMPLE}
        value={fields}
        onChange={(pairs) => onChange?.(Object.keys(pairs).length > 0 ? stringifyExact(pairs) : null)}
      />
      <Button type="link" size="small" style={{ padding: 0 }} onClick={() => setAsText(true)}>
        {t('Write it as JSON', '改用 JSON 编写')}
      </Button>
    </>
  );
}
