import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Code } from '../../components/code.tsx';
import { ViewModal } from '../../components/dialogs.tsx';
import { t } from '../../language.ts';
import type { SubscriptionDialogProps } from './props.ts';

export function FeedModal({ subscription: { id, name }, onClose }: SubscriptionDialogProps): ReactNode {
  const url = new URL(`${PATHS.subscriptions}/${id}/feed?waitSec=30&cursor=$CURSOR`, location.href);
  return (
    <ViewModal width={720} title={t(`Read the feed of “${name}”`, `拉取“${name}”的事件`)} onClose={onClose}>
      <p>
        {t(
          'Use a key that may read feeds. Start with an empty cursor, store each page, and then send the cursor that came with it. That acknowledges the page. Each receiver needs a subscription of its own.',
          '请使用具有“拉取事件”权限的密钥。首次游标留空；保存每页数据后，再带上该页返回的游标继续拉取，即视为确认该页。每个接收方须使用各自的订阅。',
        )}
      </p>
      <Code>{`curl -H "Authorization: Bearer $KEY" \\\n  "${url}"`}</Code>
    </ViewModal>
  );
}
