// Shows, as the user types, what the form's filter and template would do with the latest events.

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Alert, Form } from 'antd';
import { type ReactNode, useEffect, useState } from 'react';
import { call, PATHS } from '../../api.ts';
import { Body } from '../../components/code.tsx';
import { useFormTenant } from '../../components/tenants.tsx';
import { useFormWarning } from '../../components/useApiForm.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Preview as Result } from '../../types.ts';

const TYPING_PAUSE_MS = 400;

export function Preview(): ReactNode {
  const { events, definitionId, filter, bodyFormat, bodyTemplate } = Form.useWatch([]) ?? {};
  const tenantId = useFormTenant();
  const typed = JSON.stringify({ tenantId, events, definitionId, filter, bodyFormat, bodyTemplate });
  const [draft, setDraft] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setDraft(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  const isWanted = useCan()('workflow:event:view') && Boolean(filter || bodyTemplate);
  const { data, error, isFetching } = useQuery({
    queryKey: ['preview', draft],
    queryFn: () => call<Result>('POST', `${PATHS.subscriptions}/preview`, JSON.parse(draft)),
    enabled: isWanted && events?.length > 0 && draft === typed,
    placeholderData: keepPreviousData,
    retry: false,
  });
  useFormWarning(isWanted && !error && data && describeTrouble(data));
  if (!isWanted) return null;
  if (!events?.length) return <p className="faint">{t('Choose events to see a preview.', '选择事件类型后可预览。')}</p>;
  const isStale = isFetching || draft !== typed;
  return (
    <section
      aria-label={t('Preview', '预览')}
      aria-busy={isStale}
      className="stack"
      style={{ gap: 8, marginBottom: 16, opacity: isStale ? 0.5 : 1 }}
    >
      {error ? (
        <Alert className="wrap" type="error" showIcon title={error.message} />
      ) : (
        data && <PreviewResult {...data} />
      )}
    </section>
  );
}

function describeTrouble({ tried, failed }: Result): string | false {
  return (
    failed > 0 &&
    t(
      `The filter or the template fails for ${failed} of the latest ${tried} events. See the preview.`,
      `过滤条件或模板在最近 ${tried} 个事件中有 ${failed} 个会失败，请查看预览。`,
    )
  );
}

function PreviewResult({ tried, matched, missingFields, failed, error, body }: Result): ReactNode {
  if (tried === 0) {
    return <span className="faint">{t('There is no such event yet to try this on.', '还没有此类事件可供预览。')}</span>;
  }
  const fields = missingFields.join(', ');
  return (
    <>
      <span>
        {t(`${matched} of the latest ${tried} events match.`, `最近 ${tried} 个事件中有 ${matched} 个匹配。`)}
      </span>
      {fields && (
        <Alert
          type="warning"
          showIcon
          title={t(`None of them has ${fields}. Check the spelling.`, `这些事件都没有 ${fields}，请检查拼写。`)}
        />
      )}
      {failed > 0 && (
        <Alert
          type="error"
          showIcon
          title={t(`${failed} would fail.`, `其中 ${failed} 个会失败。`)}
          description={error}
        />
      )}
      {body !== null && <Body value={body} />}
    </>
  );
}
