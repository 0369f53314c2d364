import type { ReactNode } from 'react';
import { Heading } from '../../components/display.tsx';
import { PageTabs } from '../../components/PageTabs.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import { Alerts } from './Alerts.tsx';
import { BotRoutes } from './BotRoutes.tsx';
import { Definitions } from './Definitions.tsx';
import { Log } from './Log.tsx';
import { PolicyForm } from './PolicyForm.tsx';
import { Recipients } from './Recipients.tsx';
import { SmsTemplates } from './SmsTemplates.tsx';
import { Templates } from './Templates.tsx';

export function Notifications(): ReactNode {
  const can = useCan();
  const canView = can('workflow:notification:view');
  return (
    <>
      <Heading
        title={t('Notifications', '通知')}
        about={t(
          'Who is told what, by which channel, and why someone was not.',
          '谁通过什么渠道收到什么通知，以及没收到的原因。',
        )}
      />
      <PageTabs
        tabs={[
          canView && { key: 'log', label: t('Log', '通知记录'), children: <Log /> },
          can('workflow:definition:view') && {
            key: 'definitions',
            label: t('Definitions', '流程设置'),
            children: <Definitions />,
          },
          canView && { key: 'policy', label: t('Policy', '通知策略'), children: <PolicyForm /> },
          canView && { key: 'wording', label: t('Wording', '通知模板'), children: <Templates /> },
          canView && { key: 'templates', label: t('SMS templates', '短信模板'), children: <SmsTemplates /> },
          canView && { key: 'recipients', label: t('Recipients', '接收人'), children: <Recipients /> },
          canView && { key: 'bots', label: t('Bot routes', '群机器人'), children: <BotRoutes /> },
          can('workflow:alert:view') && { key: 'alerts', label: t('Alerts', '告警'), children: <Alerts /> },
        ]}
      />
    </>
  );
}
