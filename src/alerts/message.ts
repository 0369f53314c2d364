import { text } from '../base/text.ts';
import type { Message } from '../connectors/message.ts';
import { headline } from '../connectors/message.ts';
import type { AlertRule } from './rules.ts';

export interface TargetState {
  target: string;
  name: string;
  paused: boolean;
  dead: number;
  backlog: number;
}

const WORDS = {
  firing: text('Alert', '告警'),
  recovered: text('Recovered', '已恢复'),
  leftDead: text('Recovered, but jobs need a person', '已恢复，仍有作业待处理'),
  rule: text('Rule', '告警规则'),
  state: text('State', '状态'),
  paused: text('Paused, because the receiver keeps failing', '接收方持续失败，已自动暂停'),
  dead: text('Jobs that need a person', '待人工处理的作业'),
  backlog: text('Jobs waiting', '等待中的作业'),
};

/** Names and counts only. An error's text or a URL could hold something that does not belong in a group chat. */
export function alertMessage(rule: AlertRule, incidentId: number, firing: boolean, state: TargetState): Message {
  const { locale } = rule;
  const facts: Message['facts'] = [
    [WORDS.dead[locale], String(state.dead)],
    [WORDS.backlog[locale], String(state.backlog)],
    [WORDS.rule[locale], rule.name],
  ];
  if (state.paused) facts.unshift([WORDS.state[locale], WORDS.paused[locale]]);
  const ending = state.dead > 0 ? WORDS.leftDead : WORDS.recovered;
  return {
    locale,
    to: rule.to ?? undefined,
    title: headline(firing ? WORDS.firing : ending, state.name, locale),
    facts,
    data: { incidentId, status: firing ? 'firing' : 'recovered', ...state },
  };
}
