// The options of a request, which subscriptions and webhook actions share.

import { Form, Input } from 'antd';
import type { ReactNode } from 'react';
import { t } from '../language.ts';
import { Copyable } from './code.tsx';
import { Field, SwitchField } from './fields.tsx';
import { Choice } from './inputs.tsx';

const AMOUNT = t('formData.amount', 'formData.金额');

const EXAMPLES: [string, string][] = [
  [t('A field of the form', '表单字段'), `"{{${AMOUNT}}}"`],
  [t('Anything in the event', '事件中的任意字段'), '"{{event.actor.name}}"'],
  [t('A field that may be missing', '字段可能缺失'), t('"{{formData.memo ?? null}}"', '"{{formData.备注 ?? null}}"')],
  [t('As text, or as a number', '转为文本或数字'), `"{{${AMOUNT} | text}}"`],
  [t('In whole cents', '元转分'), `"{{${AMOUNT} | times: 100 | round}}"`],
  [t('With two decimal places', '保留两位小数'), `"{{${AMOUNT} | round: 2}}"`],
  [t('A time', '格式化时间'), `"{{event.occurredAt | date: 'yyyy-MM-dd HH:mm:ss'}}"`],
  [t("The receiver's own codes", '转换为对方的编码'), `"{{status | map: 'approved' = 'A', 'rejected' = 'R'}}"`],
  [
    t('Rows', '明细行'),
    t(
      '{"$each": "{{formData.items}}", "$as": {"qty": "{{item.qty}}"}}',
      '{"$each": "{{formData.明细}}", "$as": {"qty": "{{item.数量}}"}}',
    ),
  ],
];

export const BODY_EXAMPLES = {
  json: '{"number": "{{serialNo}}"}',
  xml: '<order><number>{{serialNo}}</number></order>',
  form: '{"number": "{{serialNo}}"}',
};

export function BodyFormatField({ name }: { name: string | (string | number)[] }): ReactNode {
  return (
    <Field name={name} label={t('Body format', '请求体格式')} getValueProps={(format) => ({ value: format ?? 'json' })}>
      <Choice
        words={{
          json: 'JSON',
          xml: 'XML',
          form: t('Form, written as a flat JSON object', '表单（按一层 JSON 对象填写）'),
        }}
      />
    </Field>
  );
}

export function TemplateHelp(): ReactNode {
  return (
    <details style={{ marginBottom: 16 }}>
      <summary>{t('What a template can do', '模板写法')}</summary>
      {EXAMPLES.map(([purpose, example]) => (
        <div key={purpose}>
          <span className="faint">{purpose}</span> <Copyable>{example}</Copyable>
        </div>
      ))}
    </details>
  );
}

interface OutcomeProps {
  /** The path of the fields within the form. */
  under?: number[];
  /** Hides `successWhen` and `confirmUrl`, which do not apply to a broker. */
  isBroker?: boolean;
}

/**
 * The fields that say how the bus learns whether a request took effect, and whether it may retry an unknown outcome.
 */
export function OutcomeFields({ under = [], isBroker }: OutcomeProps): ReactNode {
  const form = Form.useFormInstance();
  // A field that has a value stays visible, so that it can be cleared.
  const isHidden = (name: string): boolean => isBroker === true && !form.getFieldValue(name);
  return (
    <>
      <Field
        name={[...under, 'successWhen']}
        hidden={isHidden('successWhen')}
        label={t('It succeeded only when', '成功条件')}
        extra={t(
          'For a receiver that reports failure inside an HTTP 200. Without it, an answer that looks like a failure waits for a person.',
          '适用于在 HTTP 200 的响应体里返回失败的接收方；不填时，看似失败的响应会等待人工确认。',
        )}
      >
        <Input className="mono" placeholder="response.body.code == 0" />
      </Field>
      <Field
        name={[...under, 'confirmUrl']}
        hidden={isHidden('confirmUrl')}
        label={t('URL to ask about an unconfirmed delivery', '结果确认地址')}
        extra={t(
          'If it answers whether it applied the event, no person has to ask.',
          '结果待确认时自动向该地址查询是否已处理，无需人工核实。',
        )}
      />
      <SwitchField
        name={[...under, 'receiverDeduplicates']}
        label={t('The receiver ignores repeats', '接收方会去重')}
        extra={t(
          'Turn this on only if it acts once per X-Idempotency-Key: a request whose outcome is unknown is then retried without asking you.',
          '仅当接收方按 X-Idempotency-Key 去重时开启：结果不明的请求将自动重试，不再等待人工确认。',
        )}
      />
    </>
  );
}
