import type { ReactNode } from 'react';
import { t } from '../../language.ts';
import { Code } from '../../parts/code.tsx';

export function FirstSteps(): ReactNode {
  const url = location.origin + location.pathname.replace(/\/$/, '');
  const steps: [string, string][] = [
    [
      t(
        '1. In each of two terminals, point the command line at this service',
        '1. 打开两个终端，分别让命令行指向本服务',
      ),
      `export ZENITH_URL=${url} ZENITH_API_KEY=…`,
    ],
    [
      t(
        '2. Start a receiver (the service needs --allow 127.0.0.1 to reach it)',
        '2. 启动一个接收端（服务需以 --allow 127.0.0.1 启动）',
      ),
      'npx zenith-bus listen',
    ],
    [
      t('3. Publish a sample event, and watch it arrive', '3. 发布一个示例事件，看它送达'),
      'npx zenith-bus publish --sample task.approved',
    ],
  ];
  return (
    <section className="panel stack">
      <h2 style={{ margin: 0 }}>{t('Three steps to a first delivery', '三步完成第一次投递')}</h2>
      {steps.map(([step, command]) => (
        <div key={step} className="stack" style={{ gap: 4 }}>
          {step}
          <Code>{command}</Code>
        </div>
      ))}
    </section>
  );
}
