import { useQuery } from '@tanstack/react-query';
import { Alert, Modal, Select, Skeleton, Table } from 'antd';
import { type ReactNode, useState } from 'react';
import { ApiError, call, PATHS } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { Status } from '../../components/statuses.tsx';
import { describeOwner } from '../../components/tenants.tsx';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { ImportResult } from '../../types.ts';
import { chosenTenant, withQuery } from '../../url-state.ts';
import { getLabel, RECIPIENT_FIELDS } from '../../words.ts';

const ROW_ACTIONS = {
  add: <Status tone="good">{t('Add', '新增')}</Status>,
  change: <Status tone="busy">{t('Change', '修改')}</Status>,
  refuse: <Status tone="bad">{t('Refused', '有误')}</Status>,
};

/** The code pages in which Windows saves a CSV file. */
const ENCODINGS = Object.entries({
  gbk: t('Simplified Chinese', '简体中文'),
  big5: t('Traditional Chinese', '繁体中文'),
  shift_jis: t('Japanese', '日文'),
  'euc-kr': t('Korean', '韩文'),
  'windows-1252': t('Western European', '西欧'),
  'windows-1250': t('Central European', '中欧'),
  'windows-1251': t('Cyrillic', '西里尔文'),
  'windows-1253': t('Greek', '希腊文'),
  'windows-1254': t('Turkish', '土耳其文'),
  'windows-1255': t('Hebrew', '希伯来文'),
  'windows-1256': t('Arabic', '阿拉伯文'),
  'windows-1257': t('Baltic', '波罗的海'),
  'windows-1258': t('Vietnamese', '越南文'),
  'windows-874': t('Thai', '泰文'),
}).map(([value, language]) => ({ value, label: `${language} (${value})` }));

interface ChosenFile {
  id: number;
  bytes: Blob;
  encoding?: string;
}

function upload(file: ChosenFile | undefined, dryRun: boolean): Promise<ImportResult> {
  const query = { tenantId: chosenTenant(), dryRun: String(dryRun), encoding: file?.encoding };
  return call('POST', withQuery(`${PATHS.recipients}/import`, query), file?.bytes);
}

export function ImportModal({ onClose }: { onClose(): void }): ReactNode {
  const { platform } = useMe();
  const [chosen, setChosen] = useState<ChosenFile>();
  const {
    data: plan,
    error,
    isFetching,
  } = useQuery({
    queryKey: ['import', chosen?.id, chosen?.encoding],
    queryFn: () => upload(chosen, true),
    enabled: chosen !== undefined,
    staleTime: 'static',
    gcTime: 0,
  });

  // Copy the bytes, so that the import matches its preview even if the file is saved again in between.
  async function choose(input: HTMLInputElement): Promise<void> {
    const [file] = input.files ?? [];
    if (file) setChosen({ id: Date.now(), bytes: new Blob([await file.arrayBuffer()]) });
  }
  async function apply(): Promise<string> {
    const { added, changed } = await upload(chosen, false);
    onClose();
    return t(`Added ${added}, and changed ${changed}.`, `已新增 ${added} 人，修改 ${changed} 人。`);
  }
  const needsEncoding = error instanceof ApiError && error.failure.error === 'encoding_needed';
  const disabledReason = !plan
    ? needsEncoding
      ? t('Choose the encoding first.', '请先选择编码。')
      : t('Choose a file first.', '请先选择文件。')
    : plan.refused > 0
      ? t('Fix the refused rows, and choose the file again.', '请先修正有误的行，再重新选择文件。')
      : plan.added + plan.changed === 0 && t('Nothing would change.', '没有需要变更的内容。');

  return (
    <Modal
      open
      width={820}
      title={t('Import recipients', '导入接收人')}
      onCancel={onClose}
      footer={
        <ActionButton type="primary" label={t('Apply', '确认导入')} disabledReason={disabledReason} run={apply} />
      }
    >
      <div className="stack">
        <p>
          {t(
            'A CSV or Excel file with the headings userId, name, email, phone, chatId and locale, or some of them. A blank cell keeps what is stored.',
            '支持 CSV 或 Excel 文件，表头为工号、姓名、邮箱、手机号、chatId、语言（可只含部分）。空白单元格不会改动已有内容。',
          )}
        </p>
        {platform && <div className="faint">{describeOwner(chosenTenant())}</div>}
        <input
          type="file"
          aria-label={t('File', '文件')}
          accept=".csv,.tsv,.txt,.xlsx,.xls"
          // Clear the input, or choosing the same file again after a correction would fire no change event.
          onClick={({ currentTarget }) => Object.assign(currentTarget, { value: '' })}
          onChange={({ currentTarget }) => choose(currentTarget)}
        />
        {error && <Alert type={needsEncoding ? 'warning' : 'error'} showIcon className="wrap" title={error.message} />}
        {chosen && (needsEncoding || chosen.encoding) && (
          <>
            <Select
              aria-label={t('Encoding', '编码')}
              placeholder={t('Encoding', '编码')}
              options={ENCODINGS}
              value={chosen.encoding}
              onChange={(encoding) => setChosen({ ...chosen, encoding })}
            />
            {plan && (
              <div className="faint">
                {t('Check that the names below read rightly.', '请核对下方姓名是否显示正确。')}
              </div>
            )}
          </>
        )}
        {isFetching ? <Skeleton active title={false} /> : plan && <Plan plan={plan} />}
      </div>
    </Modal>
  );
}

function Plan({ plan }: { plan: ImportResult }): ReactNode {
  const { added, changed, unchanged, refused, columns, unusedColumns, rows } = plan;
  const formatFields = (fields: Record<string, string>, separator: string): string =>
    Object.entries(fields)
      .map(([field, value]) => `${getLabel(RECIPIENT_FIELDS, field)}${separator}${value}`)
      .join(' · ');
  return (
    <>
      <Alert
        type={refused > 0 ? 'error' : 'info'}
        showIcon
        title={t(
          `To add ${added}, to change ${changed}, unchanged ${unchanged}, refused ${refused}.`,
          `将新增 ${added} 人，修改 ${changed} 人，不变 ${unchanged} 人，有误 ${refused} 行。`,
        )}
        description={
          <div className="wrap">
            <div>{formatFields(columns, ' ← ')}</div>
            {unusedColumns.length > 0 && (
              <div>{t('Columns not used: ', '未使用的列：') + unusedColumns.join(' · ')}</div>
            )}
          </div>
        }
      />
      {rows.length > 0 && (
        <Table
          size="small"
          dataSource={rows}
          rowKey={({ sheet, row }) => `${sheet} ${row}`}
          pagination={{ pageSize: 10, showSizeChanger: false, hideOnSinglePage: true }}
          columns={[
            { title: t('Row', '行号'), render: (_value, { sheet, row }) => `${sheet ?? ''} ${row}` },
            { title: RECIPIENT_FIELDS.userId, dataIndex: 'userId' },
            { title: t('Action', '操作'), render: (_value, { action }) => ROW_ACTIONS[action] },
            {
              title: t('Details', '详情'),
              render: (_value, { problem, fields }) => (
                <div className="wrap">{problem ?? formatFields(fields, t(': ', '：'))}</div>
              ),
            },
          ]}
        />
      )}
    </>
  );
}
