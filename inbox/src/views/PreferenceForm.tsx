import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { CHANNELS, SWITCHED_KINDS } from '../../../src/people/directory/kinds.ts';
import { useTranslate } from '../language.ts';
import type { Preferences } from '../types.ts';
import { Select, Switch, TimeInput } from './inputs.tsx';

const USUAL_QUIET_HOURS = { start: '22:00', end: '08:00' };
const LANGUAGES = [
  { value: 'zh-CN', label: '中文' },
  { value: 'en', label: 'English' },
];

interface Props {
  saved: Preferences;
  /** Resolves once `saved` has the change, or it has failed. */
  save(change: Preferences): Promise<void>;
}

/** Each change is saved as it is made. */
export function PreferenceForm({ saved, save }: Props): VNode {
  const t = useTranslate();
  // A change shows at once, and is taken back if it fails.
  const [unsaved, setUnsaved] = useState<Preferences[]>([]);
  const shown = unsaved.reduce(applyChange, saved);
  async function change(fields: Preferences): Promise<void> {
    setUnsaved((changes) => [...changes, fields]);
    await save(fields);
    setUnsaved((changes) => changes.filter((each) => each !== fields));
  }

  const channels = { email: t('Email', '邮件'), sms: t('SMS', '短信'), chat: t('Chat app', '聊天应用') };
  const kinds = {
    todo: t('To approve', '待办'),
    result: t('Result', '审批结果'),
    urge: t('Urge', '催办'),
    transfer: t('Transfer', '转办'),
  };
  const { quietHours, timeZone } = shown;
  const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = new Set([browserZone, timeZone ?? 'UTC', 'UTC', ...Intl.supportedValuesOf('timeZone')]);
  return (
    <>
      <section class="stack">
        <table>
          <thead class="faint">
            <tr>
              <th>{t('Also tell me by', '同时通过以下方式通知我')}</th>
              {CHANNELS.map((channel) => (
                <th key={channel}>{channels[channel]}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {SWITCHED_KINDS.map((kind) => (
              <tr key={kind}>
                <th scope="row">{kinds[kind]}</th>
                {CHANNELS.map((channel) => (
                  <td key={channel}>
                    <Switch
                      label={`${kinds[kind]} ${channels[channel]}`}
                      isLabelHidden
                      isOn={shown[kind]?.[channel] === true}
                      onChange={(isOn) => change({ [kind]: { [channel]: isOn } })}
                    />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        <Switch
          label={t('One mail a day for my to-dos', '待办邮件每天汇总一封')}
          isOn={shown.digest === true}
          onChange={(digest) => change({ digest })}
        />
      </section>
      <section class="stack">
        <Switch
          label={t('My own quiet hours', '自定义免打扰时段')}
          isOn={Boolean(quietHours)}
          // Whoever types hours means those of their own clock.
          onChange={(isOn) =>
            change(isOn ? { quietHours: USUAL_QUIET_HOURS, timeZone: timeZone ?? browserZone } : { quietHours: null })
          }
        />
        <div class="faint">
          {t(
            "Mail, SMS and chat messages wait until they end. They replace your organisation's quiet hours.",
            '邮件、短信和聊天消息将在时段结束后发送。开启后，不再使用公司统一的免打扰时段。',
          )}
        </div>
        {quietHours && (
          <div class="choices">
            <TimeInput
              label={t('From', '开始')}
              value={quietHours.start}
              onChange={(start) => change({ quietHours: { ...quietHours, start } })}
            />
            <TimeInput
              label={t('Until', '结束')}
              value={quietHours.end}
              onChange={(end) => change({ quietHours: { ...quietHours, end } })}
            />
          </div>
        )}
        <Select
          label={t('My time zone', '我的时区')}
          options={[...zones].map((zone) => ({ value: zone, label: zone }))}
          value={timeZone}
          onChange={(zone) => change({ timeZone: zone })}
        />
      </section>
      <section>
        <Select
          label={t('My language', '我的语言')}
          options={LANGUAGES}
          value={shown.locale}
          onChange={(locale) => change({ locale: locale as Preferences['locale'] })}
        />
      </section>
    </>
  );
}

function applyChange(before: Preferences, change: Preferences): Preferences {
  const switches = SWITCHED_KINDS.map((kind) => [kind, { ...before[kind], ...change[kind] }]);
  return { ...before, ...change, ...Object.fromEntries(switches) };
}
