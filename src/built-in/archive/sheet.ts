// What an approval sheet says. How it looks is in render.ts.
import { type Locale, text } from '../../base/text.ts';
import type { CheckedInstance } from '../../events/schema.ts';
import type { History } from '../../history/history.ts';
import { statusWord } from '../words.ts';
import type { Table } from './form-tables.ts';
import { type Section, sectionsOf, type Wording } from './rounds.ts';
import { formatTime, SHEET_WORDS } from './words.ts';

export interface Sheet {
  locale: Locale;
  heading: string;
  title: string;
  number: string;
  result: { approved: boolean; word: string };
  summary: Table;
  sections: Section[];
  verifyUrl: string;
  verifyHint: string;
}

export interface SheetFacts extends Wording {
  instanceId: string;
  instance: CheckedInstance;
  result: string;
  decidedAt: Date;
  archivedAt: Date;
  /** Up to this ending. */
  history: History;
  /** The sheet of the ending before. */
  supersedes: { result: string; decidedAt: Date } | undefined;
  verifyUrl: string;
}

export function composeSheet(facts: SheetFacts): Sheet {
  const { instance, supersedes, locale, zone } = facts;
  const say = (word: keyof typeof SHEET_WORDS): string => SHEET_WORDS[word][locale];
  const number = instance.serialNo || `#${facts.instanceId}`;
  const word = statusWord(facts.result, locale);
  const rows = [
    [say('title'), instance.title],
    [say('number'), number, say('initiator'), instance.initiatorName ?? `#${instance.initiatorId}`],
    [say('result'), word, say('decidedAt'), formatTime(facts.decidedAt, zone)],
    [say('archivedAt'), formatTime(facts.archivedAt, zone)],
  ];
  if (supersedes) {
    const [when, how] = [formatTime(supersedes.decidedAt, zone), statusWord(supersedes.result, locale)];
    rows.push([say('supersedes'), text(`The sheet decided ${when} (${how})`, `${when} 的审批单（${how}）`)[locale]]);
  }

  return {
    locale,
    heading: instance.definitionName || say('sheet'),
    title: instance.title,
    number,
    result: { approved: facts.result === 'approved', word },
    summary: { rows },
    sections: sectionsOf(facts.history, facts),
    verifyUrl: facts.verifyUrl,
    verifyHint: say('scan'),
  };
}
