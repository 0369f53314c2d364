// The fixed words of a sheet and its verification page.
import { DateTime } from 'luxon';
import { text } from '../../base/text.ts';

export const SHEET_WORDS = {
  sheet: text('Approval sheet', '审批单'),
  title: text('Title', '标题'),
  number: text('Number', '单号'),
  initiator: text('Initiator', '发起人'),
  result: text('Result', '审批结果'),
  decidedAt: text('Decided', '完成时间'),
  archivedAt: text('Archived', '归档时间'),
  form: text('Form', '表单内容'),
  changedFields: text('Fields as changed', '变更后的字段'),
  supersedes: text('Supersedes', '取代'),
  history: text('Approval history', '审批记录'),
  step: text('Step', '节点'),
  assignee: text('Assignee', '处理人'),
  outcome: text('Outcome', '结果'),
  time: text('Time', '时间'),
  comment: text('Comment', '意见'),
  copied: text('Copied', '抄送'),
  row: text('#', '序号'),
  scan: text('Scan to verify', '扫码验真'),
};

export function formatTime(time: Date, zone: string, withOffset = true): string {
  return DateTime.fromJSDate(time, { zone })
    .setLocale('en')
    .toFormat(`yyyy-MM-dd HH:mm${withOffset ? ":ss 'UTC'Z" : ''}`);
}
