import { ArrowDownOutlined, ArrowUpOutlined, DeleteOutlined, PlusOutlined } from '@ant-design/icons';
import { Button, Form, type FormListOperation, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Copyable } from '../../components/code.tsx';
import { DefinitionField } from '../../components/definitions.tsx';
import { Field, StatusField } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { RowDrawer } from '../../components/saving.tsx';
import { t } from '../../language.ts';
import type { Automation, RuleAction } from '../../types.ts';
import { ACTION_TYPES, toOptions } from '../../words.ts';
import { ActionFields } from './ActionFields.tsx';

export const TRIGGERS: Record<Automation['trigger'], string> = {
  created: t('When it is submitted', '发起时'),
  approved: t('When it is approved', '通过时'),
  rejected: t('When it is rejected', '驳回时'),
  withdrawn: t('When it is withdrawn', '撤回时'),
};

const VARIABLES = [
  'title',
  'instanceId',
  'serialNo',
  'status',
  'initiator',
  'initiatorId',
  t('formData.field', 'formData.字段名'),
];

const NEW_ACTIONS: Record<RuleAction['type'], object> = {
  webhook: { method: 'POST' },
  sendMessage: { messageType: 'info', recipients: 'initiator' },
  startWorkflow: {},
  updateField: { fields: {} },
};

export function RuleForm({ rule, onClose }: { rule?: Automation; onClose(): void }): ReactNode {
  return (
    <RowDrawer
      title={rule ? t('Edit rule', '编辑规则') : t('New rule', '新建规则')}
      path={PATHS.automations}
      row={rule}
      needsToEdit="workflow:automation:edit"
      blank={{ trigger: 'approved', status: 'enabled', sort: 0, actions: [] }}
      onClose={onClose}
    >
      <Field name="name" label={t('Name', '名称')} required />
      <div className="columns">
        <DefinitionField name="definitionId" label={t('Definition', '流程定义')} required />
        <Field name="trigger" label={t('When', '触发时机')}>
          <Choice words={TRIGGERS} />
        </Field>
        <Field name="sort" label={t('Order among rules', '规则顺序')} required>
          <InputNumber precision={0} />
        </Field>
      </div>
      <StatusField />
      <h2>{t('Actions, in order', '动作（按顺序执行）')}</h2>
      <p className="row">
        <span className="faint">{t('Variables:', '可用变量：')}</span>
        {VARIABLES.map((name) => (
          <Copyable key={name}>{`{{${name}}}`}</Copyable>
        ))}
      </p>
      <Form.List
        name="actions"
        rules={[
          {
            validator: async (_rule, actions) =>
              actions?.length || Promise.reject(t('Add at least one action.', '请至少添加一个动作。')),
          },
        ]}
      >
        {(fields, list, { errors }) => (
          <>
            {fields.map(({ key, name }) => (
              <ActionBox key={key} index={name} count={fields.length} list={list} />
            ))}
            <div className="row">
              {toOptions(ACTION_TYPES).map(({ value: type, label }) => (
                <Button
                  key={type}
                  icon={<PlusOutlined aria-hidden />}
                  onClick={() => list.add({ type, onFailure: 'stop', ...NEW_ACTIONS[type] })}
                >
                  {label}
                </Button>
              ))}
            </div>
            <div className="bad" role="alert">
              {errors}
            </div>
          </>
        )}
      </Form.List>
    </RowDrawer>
  );
}

function ActionBox({ index, count, list }: { index: number; count: number; list: FormListOperation }): ReactNode {
  const type: RuleAction['type'] = Form.useFormInstance().getFieldValue(['actions', index, 'type']);
  const iconButton = (label: string, icon: ReactNode, run: () => void, disabled = false): ReactNode => (
    <Button type="text" size="small" aria-label={label} title={label} icon={icon} disabled={disabled} onClick={run} />
  );
  return (
    <fieldset className="group">
      <legend>
        <b>{`${index + 1}. ${ACTION_TYPES[type]} `}</b>
        {iconButton(t('Move up', '上移'), <ArrowUpOutlined />, () => list.move(index, index - 1), index === 0)}
        {iconButton(
          t('Move down', '下移'),
          <ArrowDownOutlined />,
          () => list.move(index, index + 1),
          index === count - 1,
        )}
        {iconButton(t('Remove', '移除'), <DeleteOutlined />, () => list.remove(index))}
      </legend>
      <Field name={[index, 'type']} hidden />
      <ActionFields type={type} index={index} />
      <Field name={[index, 'onFailure']} label={t('If it fails', '失败时')} style={{ marginBottom: 0 }}>
        <Choice
          words={{
            stop: t('The later actions wait', '后续动作等待'),
            continue: t('The later actions go on', '继续执行后续动作'),
          }}
        />
      </Field>
    </fieldset>
  );
}
