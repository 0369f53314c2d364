// Composes the content of a sheet. render.ts draws it.

import type { History } from '../approvals/read-history.ts';
import { formatTime, SHEET_LABELS, statusLabel } from '../approvals/wording/labels.ts';
import { type Locale, text } from '../base/text.ts';
import type { Table } from './form-tables.ts';
import { buildSheetSections, type Section, type SheetTextOptions } from './sections.ts';

export interface Sheet {
  locale: Locale;
  heading: string;
  title: string;
  number: string;
  result: { approved: boolean; label: string };
  summary: Table;
  sections: Section[];
  verifyUrl: string;
  verifyHint: string;
}

interface SheetInput extends SheetTextOptions {
  title: string;
  number: string;
  definitionName: string | undefined;
  initiator: string;
  result: string;
  decidedAt: Date;
  createdAt: Date;
  /** The history up to this ending. */
  history: History;
  /** The sheet that this one corrects, or that of the previous ending, if there is one. */
  supersedes: { result: string; decidedAt: Date } | undefined;
  verifyUrl: string;
}

export function composeSheet(input: SheetInput): Sheet {
  const { title, number, supersedes, locale, zone } = input;
  const label = (key: keyof typeof SHEET_LABELS): string => SHEET_LABELS[key][locale];
  const resultLabel = statusLabel(input.result, locale);
  const rows = [
    [label('title'), title],
    [label('number'), number, label('initiator'), input.initiator],
    [label('result'), resultLabel, label('decidedAt'), formatTime(input.decidedAt, zone)],
    [label('archivedAt'), formatTime(input.createdAt, zone)],
  ];
  if (supersedes) {
    const [time, result] = [formatTime(supersedes.decidedAt, zone), statusLabel(supersedes.result, locale)];
    rows.push([
      label('supersedes'),
      text(`The sheet decided ${time} (${result})`, `${time} 的审批单（${result}）`)[locale],
    ]);
  }

  return {
    locale,
    heading: input.definitionName || label('sheet'),
    title,
    number,
    result: { approved: input.result === 'approved', label: resultLabel },
    summary: { rows },
    sections: buildSheetSections(input.history, input),
    verifyUrl: input.verifyUrl,
    verifyHint: label('scan'),
  };
}
