import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ConnectorName, ConnectorSelect } from '../../components/connectors.tsx';
import { RowName } from '../../components/display.tsx';
import { Field } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { t } from '../../language.ts';
import type { SmsTemplate } from '../../types.ts';

const POLICY_CONNECTOR = t("The policy's", '通知策略中的连接器');
const PARAMS: Record<SmsTemplate['params'][number], string> = {
  title: t('Title (title)', '标题 (title)'),
  node: t('Node (node)', '节点 (node)'),
  status: t('Status (status)', '状态 (status)'),
  initiator: t('Initiator (initiator)', '发起人 (initiator)'),
  comment: t('Comment (comment)', '意见 (comment)'),
};

export function SmsTemplates(): ReactNode {
  const provider = t("The provider's template", '服务商模板');
  const variables = t('Its variables, in order', '模板变量（按顺序）');
  return (
    <SettingsTable<SmsTemplate>
      path={PATHS.smsTemplates}
      needs="workflow:notification:edit"
      hostId={['id', t('The id that definitions use for it', '模板 ID（供流程设置引用）')]}
      add={t('Add a template', '添加模板')}
      empty={t(
        'No templates yet. An SMS needs one that its provider has approved.',
        '还没有模板。发送短信需要服务商审核通过的模板。',
      )}
      columns={[
        [t('Name', '名称'), (row) => <RowName name={row.name} below={`ID ${row.id}`} />],
        [provider, (row) => row.providerTemplate],
        [variables, (row) => row.params.map((param) => PARAMS[param]).join(', ')],
        [
          t('Connector', '连接器'),
          (row) => (row.connectorId ? <ConnectorName id={row.connectorId} /> : POLICY_CONNECTOR),
        ],
      ]}
    >
      <Field name="name" label={t('Name', '名称')} />
      <Field
        name="providerTemplate"
        label={provider}
        extra={t('Its code, such as SMS_123456.', '模板编号，如 SMS_123456。')}
        required
      />
      <Field name="params" label={variables}>
        <Choice mode="multiple" words={PARAMS} />
      </Field>
      <Field name="connectorId" label={t('Connector', '连接器')}>
        <ConnectorSelect kinds={['sms']} placeholder={POLICY_CONNECTOR} />
      </Field>
    </SettingsTable>
  );
}
