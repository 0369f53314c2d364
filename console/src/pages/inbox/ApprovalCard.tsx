import { Alert, Button, Input } from 'antd';
import type { ReactNode } from 'react';
import { CARD_ENDING_LABELS } from '../../../../src/people/cards/endings.ts';
import { call, PATHS } from '../../api.ts';
import type { OpenDialog } from '../../components/dialogs.tsx';
import { DetailList, Time } from '../../components/display.tsx';
import { Field } from '../../components/fields.tsx';
import { FormModal } from '../../components/forms.tsx';
import { Status, type Tone } from '../../components/statuses.tsx';
import { locale, t } from '../../language.ts';
import type { Card } from '../../types.ts';

const DECISIONS = { approve: t('Approve', '同意'), reject: t('Reject', '驳回') };

const RECORDED = t('Your decision has been recorded.', '你的审批意见已生效。');

const TONES: Partial<Record<NonNullable<Card['ending']>, Tone>> = {
  approved: 'good',
  rejected: 'bad',
  'instance.approved': 'good',
  'instance.rejected': 'bad',
  'instance.returned': 'warn',
};

export function ApprovalCard({ card, open }: { card: Card; open: OpenDialog }): ReactNode {
  const [tone, statusText] = card.ending
    ? [TONES[card.ending] ?? 'quiet', CARD_ENDING_LABELS[card.ending][locale]]
    : card.state === 'unconfirmed'
      ? (['warn', t('Decision not confirmed', '操作结果待确认')] as const)
      : (['busy', t('Waiting for you', '待你审批')] as const);
  const decide = (decision: keyof typeof DECISIONS): void =>
    open((close) => (
      <FormModal<object>
        title={card.title}
        submitLabel={DECISIONS[decision]}
        submit={(values) =>
          call<Card>('POST', `${PATHS.myCards}/${card.id}/${decision}`, values).then(({ state }) =>
            state === 'closed' ? RECORDED : undefined,
          )
        }
        onClose={close}
      >
        <Field name="comment" label={t('Comment', '审批意见')} required={decision === 'reject'}>
          <Input.TextArea rows={3} />
        </Field>
      </FormModal>
    ));

  return (
    <article className={`panel stack ${card.state === 'closed' ? 'greyed' : ''}`}>
      <div className="row spread">
        <Status tone={tone}>{statusText}</Status>
        <span className="faint">
          <Time at={card.createdAt} />
        </span>
      </div>
      <b className="wrap">{card.title}</b>
      <DetailList
        items={[
          [t('Initiator', '发起人'), card.initiatorName],
          [t('Step', '节点'), card.nodeName],
          [t('Taken by', '处理人'), card.takenByName ?? card.takenById],
          ...card.fields.map(({ name, value }): [string, string] => [name, value]),
        ]}
      />
      {card.changedFields.length > 0 && card.state !== 'closed' && (
        <Alert
          type="warning"
          showIcon
          title={t(
            `Changed since the last card: ${card.changedFields.join(', ')}`,
            `较上一张卡片已变更：${card.changedFields.join('、')}`,
          )}
        />
      )}
      {card.refusal && (
        <Alert
          type="error"
          showIcon
          title={t('Your decision did not go through', '审批操作未生效')}
          description={card.refusal}
        />
      )}
      {card.state === 'unconfirmed' && (
        <Alert
          type="warning"
          showIcon
          title={t(
            'Your decision may or may not have been recorded. Check it in the approval system.',
            '无法确认你的操作是否已生效，请到审批系统中查看。',
          )}
        />
      )}
      {card.actionable && (
        <div className="row" style={{ flexWrap: 'nowrap' }}>
          <Button block size="large" onClick={() => decide('reject')}>
            {DECISIONS.reject}
          </Button>
          <Button block size="large" type="primary" onClick={() => decide('approve')}>
            {DECISIONS.approve}
          </Button>
        </div>
      )}
      {card.link && (
        <a href={card.link} target="_blank" rel="noreferrer">
          {t('Open in the approval system', '在审批系统中打开')}
        </a>
      )}
    </article>
  );
}
