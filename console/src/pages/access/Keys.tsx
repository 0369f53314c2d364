import { PlusOutlined } from '@ant-design/icons';
import type { ReactNode } from 'react';
import { groupBy } from '../../../../src/base/collections.ts';
import { useFilters } from '../../address.ts';
import { call, PATHS } from '../../api.ts';
import { t } from '../../language.ts';
import { ACTIONS, type Action, ActionButton, RowActions } from '../../parts/actions.tsx';
import { Time, TwoLines } from '../../parts/display.tsx';
import { ListTable } from '../../parts/ListTable.tsx';
import { Status } from '../../parts/statuses.tsx';
import { useDialog } from '../../parts/useDialog.ts';
import type { ApiKey } from '../../types.ts';
import { KeyForm } from './KeyForm.tsx';
import { ALL_PERMISSIONS, resourceOf, VERBS, verbOf } from './words.ts';

function summaryOf({ permissions }: ApiKey): string {
  if (permissions.includes('*')) return ALL_PERMISSIONS;
  return [...groupBy(permissions, resourceOf)]
    .map(([resource, own]) => `${resource} (${own.map(verbOf).join(', ')})`)
    .join(' · ');
}

export function Keys(): ReactNode {
  const filters = useFilters();
  const [dialog, open] = useDialog();
  const revoke = ({ id, name, revokedAt }: ApiKey): Action | false =>
    !revokedAt && {
      label: VERBS.revoke,
      needs: 'workflow:key:delete',
      danger: true,
      confirm: {
        title: t(`Revoke “${name}”?`, `吊销“${name}”？`),
        content: t('Whatever uses it stops working at once.', '使用该密钥的程序会立即失去访问权限。'),
      },
      run: () => call('DELETE', `${PATHS.keys}/${id}`),
    };
  return (
    <>
      <ListTable<ApiKey>
        path={PATHS.keys}
        filters={filters}
        empty={t('No keys yet. Give each program a key of its own.', '还没有密钥。建议为每个程序单独创建一个。')}
        toolbar={
          <ActionButton
            type="default"
            icon={<PlusOutlined aria-hidden />}
            label={t('New key', '新建密钥')}
            needs="workflow:key:create"
            run={() => open((close) => <KeyForm onClose={close} />)}
          />
        }
        columns={[
          [
            t('Name', '名称'),
            (key) => (
              <TwoLines below={key.hint}>
                <b>{key.name}</b>
              </TwoLines>
            ),
          ],
          [t('May', '权限'), summaryOf],
          [t('Created', '创建时间'), (key) => <Time at={key.createdAt} />],
          [
            t('Status', '状态'),
            ({ revokedAt }) => (
              <Status tone={revokedAt ? 'quiet' : 'good'}>
                {revokedAt ? t('Revoked', '已吊销') : t('Active', '有效')}
              </Status>
            ),
          ],
          [ACTIONS, (key) => <RowActions actions={[revoke(key)]} />],
        ]}
      />
      {dialog}
    </>
  );
}
