// The message about an incident at a gate.
import { text } from '../base/text.ts';
import { formatHeadline, type Message } from '../connectors/message.ts';
import type { AlertRule } from './rules.ts';
import type { IncidentChange } from './targets.ts';

export interface GateState {
  target: string;
  name: string;
  connector: string | null;
  paused: boolean;
  failing: boolean;
  isReplaced: boolean;
  dead: number;
  backlog: number;
}

const LABELS = {
  firing: text('Alert', '告警'),
  recovered: text('Recovered', '已恢复'),
  leftDead: text('Recovered, but jobs need a person', '已恢复，仍有作业待处理'),
  disabled: text('Disabled, and not recovered', '已停用，并未恢复'),
  deleted: text('Deleted, and not recovered', '已删除，并未恢复'),
  replaced: text('Changed or removed, and not recovered', '已修改或移除，并未恢复'),
  connector: text('Connector', '连接器'),
  failing: text('Every attempt fails', '每次尝试都失败'),
  rule: text('Rule', '告警规则'),
  state: text('State', '状态'),
  paused: text('Paused, because the receiver keeps failing', '接收方持续失败，已自动暂停'),
  dead: text('Jobs that need a person', '待人工处理的作业'),
  backlog: text('Jobs waiting', '等待中的作业'),
};

/** Holds only names and counts. An error's text or a URL could hold something that does not belong in a group chat. */
export function buildGateMessage(
  rule: AlertRule,
  { id: incidentId, status }: IncidentChange,
  { isReplaced, ...state }: GateState,
): Message {
  const { locale } = rule;
  const facts: Message['facts'] = [
    [LABELS.dead[locale], String(state.dead)],
    [LABELS.backlog[locale], String(state.backlog)],
    [LABELS.rule[locale], rule.name],
  ];
  if (state.connector) facts.unshift([LABELS.connector[locale], state.connector]);
  const trouble = state.paused ? LABELS.paused : state.failing && LABELS.failing;
  if (trouble && status === 'firing') facts.unshift([LABELS.state[locale], trouble[locale]]);
  const heading =
    (status === 'recovered' && state.dead > 0 && LABELS.leftDead) ||
    (status === 'deleted' && isReplaced && LABELS.replaced) ||
    LABELS[status];
  return {
    locale,
    to: rule.to ?? undefined,
    title: formatHeadline(heading, state.name, locale),
    facts,
    data: { incidentId, status, ...state },
  };
}
