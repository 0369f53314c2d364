import { Button, DatePicker, Form } from 'antd';
import dayjs from 'dayjs';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ConnectorSelect } from '../../components/connectors.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Field, SwitchField } from '../../components/fields.tsx';
import { RowDrawer } from '../../components/saving.tsx';
import { blankOfType, TypeChoice, TypeFields } from '../../components/TypeFields.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Source, SourceType } from '../../types.ts';
import { PreviewModal } from './modals.tsx';

export function SourceForm({
  source,
  types,
  onClose,
}: {
  source?: Source;
  types: SourceType[];
  onClose(): void;
}): ReactNode {
  return (
    <RowDrawer
      title={source ? t('Edit source', '编辑事件源') : t('New source', '新建事件源')}
      path={PATHS.sources}
      row={source}
      blank={{ ...blankOfType(types), enabled: true }}
      platformScope="all"
      needsToEdit="workflow:source:edit"
      onClose={onClose}
    >
      <div className="columns">
        <Field name="type" label={t('Engine', '流程引擎')}>
          <TypeChoice types={types} disabled={source !== undefined} />
        </Field>
        <Field name="name" label={t('Name', '名称')} required />
      </div>
      <Field
        name="connectorId"
        label={t('Connector', '连接器')}
        extra={t(
          "An HTTP connector, with the engine's address and an account that may read.",
          'HTTP 连接器，填写引擎地址和一个有读取权限的账号。',
        )}
        required
      >
        <ConnectorSelect kinds={['http']} />
      </Field>
      <TypeFields types={types} row={source} />
      {source && <PreviewButton source={source} />}
      <Field
        name="importSince"
        label={t('Import the approvals that began since', '导入此日期之后发起的审批')}
        extra={t(
          'Nothing is sent for them. Clear it to stop, and choose the same day to go on.',
          '不会为它们发送任何内容。清空即停止，再选同一天则继续。',
        )}
        getValueProps={(time) => ({ value: time && dayjs(time) })}
        normalize={(day) => day?.startOf('day').toISOString() ?? null}
      >
        <DatePicker />
      </Field>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
    </RowDrawer>
  );
}

function PreviewButton({ source }: { source: Source }): ReactNode {
  const [form, can, [dialog, open]] = [Form.useFormInstance(), useCan(), useDialog()];
  const preview = (): void =>
    open((close) => <PreviewModal source={source} config={form.getFieldValue('config')} onClose={close} />);
  return (
    can('workflow:event:view') && (
      <Form.Item>
        <Button onClick={preview}>{t('Preview on its latest instances', '用最近的实例预览')}</Button>
        {dialog}
      </Form.Item>
    )
  );
}
