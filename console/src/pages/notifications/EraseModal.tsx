import { useQuery } from '@tanstack/react-query';
import { Alert, Descriptions, Input, Modal } from 'antd';
import { type ReactNode, useState } from 'react';
import { call, PATHS } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { buildRowUrl } from '../../components/saving.tsx';
import { describeOwner } from '../../components/tenants.tsx';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { Erasure, Recipient } from '../../types.ts';
import { chosenTenant } from '../../url-state.ts';
import { RECIPIENT_FIELDS } from '../../words.ts';

const NOTHING_FOUND = t(
  'Nothing was found for this user id in this tenant. An email address or a phone number is not a user id.',
  '该租户下未找到此用户 ID 的任何数据。邮箱和手机号不是用户 ID。',
);

/** Without `row`, it asks for a user id, since a person whose recipient was deleted may still have messages. */
export function EraseModal({ row, onClose }: { row?: Recipient; onClose(): void }): ReactNode {
  const { platform } = useMe();
  const [userId, setUserId] = useState(row ? String(row.userId) : '');
  const tenantId = row ? row.tenantId : chosenTenant();
  const request = (dryRun: boolean): Promise<Erasure> =>
    call('POST', `${buildRowUrl(PATHS.recipients, { userId }, 'userId')}/erase`, { dryRun, tenantId });
  const plan = useQuery({
    queryKey: ['erase', tenantId, userId],
    queryFn: () => request(true),
    enabled: userId !== '',
    staleTime: 'static',
    gcTime: 0,
  });

  async function erase(): Promise<string> {
    const { found } = await request(false);
    onClose();
    return found ? t(`The data of ${userId} has been erased.`, `已清除 ${userId} 的个人数据。`) : NOTHING_FOUND;
  }

  return (
    <Modal
      open
      title={
        row
          ? t(`Erase “${row.name ?? userId}”?`, `清除“${row.name ?? userId}”的个人数据？`)
          : t('Erase a person', '清除个人数据')
      }
      onCancel={onClose}
      footer={
        plan.data?.found ? (
          <ActionButton type="primary" danger label={t('Erase for good', '永久清除')} run={erase} />
        ) : null
      }
    >
      <div className="stack">
        {platform && <div className="faint">{describeOwner(tenantId)}</div>}
        {!row && (
          <Input.Search
            aria-label={RECIPIENT_FIELDS.userId}
            placeholder={RECIPIENT_FIELDS.userId}
            enterButton={t('Show what would be erased', '查看将清除的内容')}
            // Clear the plan, or the button would erase somebody other than the person whose id is in the box.
            onChange={() => setUserId('')}
            onSearch={(typed) => setUserId(typed.trim())}
          />
        )}
        {userId !== '' && <Loaded query={plan}>{(data) => <Plan plan={data} />}</Loaded>}
      </div>
    </Modal>
  );
}

function Plan({ plan: { found, erased, cancelled, kept } }: { plan: Erasure }): ReactNode {
  if (!found) return <Alert type="warning" showIcon title={NOTHING_FOUND} />;
  const items = [
    { label: t('Contact details and preferences', '联系方式与偏好设置'), children: erased.recipients },
    { label: t('Notifications', '通知'), children: erased.notifications },
    { label: t('Cards', '审批卡片'), children: erased.cards },
    { label: t('Chat messages', '聊天消息'), children: erased.chatMessages },
    { label: t('Jobs that lose their addresses and texts', '将清除地址和内容的作业'), children: erased.jobs },
    { label: t('Of those, to be cancelled', '其中将取消的作业'), children: cancelled },
  ];
  return (
    <>
      <Descriptions bordered size="small" column={1} items={items} />
      <p>
        {t(
          `This cannot be undone. Business records that name the person stay: events ${kept.events}, approval sheets ${kept.sheets}.`,
          `清除后无法恢复。涉及此人的业务记录会保留：事件 ${kept.events} 条，审批单归档 ${kept.sheets} 份。`,
        )}
      </p>
    </>
  );
}
