import { Fragment, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { CARD_ENDING_LABELS } from '../../../src/people/cards/endings.ts';
import { LocaleContext, type Translate, useTranslate } from '../language.ts';
import type { Card, Choice } from '../types.ts';
import { Link, Note, Time, type Tone } from './parts.tsx';

const TONES: Partial<Record<NonNullable<Card['ending']>, Tone>> = {
  approved: 'good',
  rejected: 'bad',
  'instance.approved': 'good',
  'instance.rejected': 'bad',
  'instance.returned': 'warn',
};

export function labelChoice(choice: Choice, t: Translate): string {
  return choice === 'approve' ? t('Approve', '同意') : t('Reject', '驳回');
}

export function ApprovalCard({ card, onPress }: { card: Card; onPress(choice: Choice): void }): VNode {
  const [t, locale] = [useTranslate(), useContext(LocaleContext)];
  const [tone, status] = card.ending
    ? [TONES[card.ending] ?? 'quiet', CARD_ENDING_LABELS[card.ending][locale]]
    : card.state === 'unconfirmed'
      ? ['warn', t('Decision not confirmed', '操作结果待确认')]
      : ['busy', t('Waiting for you', '待你审批')];
  return (
    <article class={card.state === 'closed' ? 'stack past' : 'stack'}>
      <div class="row spread">
        <span class={`status ${tone}`}>{status}</span>
        <Time at={card.createdAt} />
      </div>
      <b class="wrap title">{card.title}</b>
      <Facts card={card} />
      {card.changedFields.length > 0 && card.state !== 'closed' && (
        <Note tone="warn">
          {t(
            `Changed since the last card: ${card.changedFields.join(', ')}`,
            `较上一张卡片已变更：${card.changedFields.join('、')}`,
          )}
        </Note>
      )}
      {card.refusal && (
        <Note tone="bad">
          <b>{t('Your decision did not go through', '审批操作未生效')}</b>
          <div>{card.refusal}</div>
        </Note>
      )}
      {card.state === 'unconfirmed' && (
        <Note tone="warn">
          {t(
            'Your decision may or may not have been recorded. Check it in the approval system.',
            '无法确认你的操作是否已生效，请到审批系统中查看。',
          )}
        </Note>
      )}
      {card.actionable && (
        <div class="choices">
          <button type="button" onClick={() => onPress('reject')}>
            {labelChoice('reject', t)}
          </button>
          <button type="button" class="primary" onClick={() => onPress('approve')}>
            {labelChoice('approve', t)}
          </button>
        </div>
      )}
      {card.link && <Link url={card.link}>{t('Open in the approval system', '在审批系统中打开')}</Link>}
    </article>
  );
}

/** The bus sends each value as text, so an amount keeps every digit. */
export function Facts({ card }: { card: Card }): VNode {
  const t = useTranslate();
  const facts = [
    { name: t('Initiator', '发起人'), value: card.initiatorName },
    { name: t('Step', '节点'), value: card.nodeName },
    { name: t('Taken by', '处理人'), value: card.takenByName ?? card.takenById },
    ...card.fields,
  ].filter(({ value }) => value !== null && value !== '');
  return (
    <dl>
      {facts.map(({ name, value }, index) => (
        <Fragment key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
