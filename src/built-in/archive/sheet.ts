// Composes the content of a sheet. render.ts draws it.
import { type Locale, text } from '../../base/text.ts';
import type { CheckedInstance } from '../../events/schema.ts';
import type { History } from '../../history/history.ts';
import { formatTime, SHEET_LABELS, statusLabel } from '../labels.ts';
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
  instanceId: string;
  instance: CheckedInstance;
  result: string;
  decidedAt: Date;
  archivedAt: Date;
  /** The history up to this ending. */
  history: History;
  /** The sheet of the previous ending, if there is one. */
  supersedes: { result: string; decidedAt: Date } | undefined;
  verifyUrl: string;
}

export function composeSheet(input: SheetInput): Sheet {
  const { instance, supersedes, locale, zone } = input;
  const label = (key: keyof typeof SHEET_LABELS): string => SHEET_LABELS[key][locale];
  const number = instance.serialNo || `#${input.instanceId}`;
  const resultLabel = statusLabel(input.result, locale);
  const rows = [
    [label('title'), instance.title],
    [label('number'), number, label('initiator'), instance.initiatorName ?? `#${instance.initiatorId}`],
    [label('result'), resultLabel, label('decidedAt'), formatTime(input.decidedAt, zone)],
    [label('archivedAt'), formatTime(input.archivedAt, zone)],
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
    heading: instance.definitionName || label('sheet'),
    title: instance.title,
    number,
    result: { approved: input.result === 'approved', label: resultLabel },
    summary: { rows },
    sections: buildSheetSections(input.history, input),
    verifyUrl: input.verifyUrl,
    verifyHint: label('scan'),
  };
}
