import { Alert } from 'antd';
import { type ReactNode, useState } from 'react';
import { describeCause } from '../causes.ts';
import { formatDuration } from '../format.ts';
import { t } from '../language.ts';
import type { TestResult } from '../types.ts';
import { Code } from './code.tsx';
import { DetailList } from './display.tsx';
import { type DialogProps, FormModal } from './forms.tsx';

interface Props<Values> extends Omit<DialogProps<Values>, 'submit'> {
  run(values: Values): Promise<TestResult>;
}

/** Shows the last test's result, and clears it when the form is edited. */
export function TestModal<Values>({ run, children, ...dialog }: Props<Values>): ReactNode {
  const [result, setResult] = useState<TestResult>();
  const clearResult = (): void => setResult(undefined);
  function submit(values: Values): Promise<void> {
    clearResult();
    return run(values).then(setResult);
  }
  return (
    <FormModal<Values> stayOpen {...dialog} submit={submit} onChange={clearResult}>
      {children}
      <TestOutcome result={result} />
    </FormModal>
  );
}

function TestOutcome({ result }: { result: TestResult | undefined }): ReactNode {
  if (!result) return null;
  const { ok, errorCode, error, requestUrl, httpStatus, durationMs, responseSnippet } = result;
  return (
    <div className="stack">
      {ok && !errorCode ? (
        <Alert type="success" showIcon title={t('The test succeeded', '测试成功')} />
      ) : (
        <Alert
          type={ok ? 'warning' : 'error'}
          showIcon
          title={describeCause(errorCode ?? 'network_error')}
          description={
            ok &&
            t(
              'A server is there, but this does not show that the base URL and the credentials are right.',
              '服务器可以连通，但无法据此确认基础地址和凭据是否正确。',
            )
          }
        />
      )}
      <DetailList
        items={[
          [t('Address', '请求地址'), requestUrl],
          [t('Status code', '响应码'), httpStatus],
          [t('Took', '耗时'), formatDuration(durationMs)],
          [t('Technical detail', '技术细节'), ok ? null : error],
        ]}
      />
      {responseSnippet && <Code>{responseSnippet}</Code>}
    </div>
  );
}
