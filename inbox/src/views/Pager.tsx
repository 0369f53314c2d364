import type { VNode } from 'preact';
import { useTranslate } from '../language.ts';

export function Pager({
  page,
  pages,
  onTurn,
}: {
  page: number;
  pages: number;
  onTurn(page: number): void;
}): VNode | null {
  const t = useTranslate();
  if (pages === 1) return null;
  return (
    <div class="row spread">
      <button type="button" disabled={page <= 1} onClick={() => onTurn(page - 1)}>
        {t('Previous', '上一页')}
      </button>
      <span class="faint">{t(`Page ${page} of ${pages}`, `第 ${page} 页，共 ${pages} 页`)}</span>
      <button type="button" disabled={page >= pages} onClick={() => onTurn(page + 1)}>
        {t('Next', '下一页')}
      </button>
    </div>
  );
}
