// Reads the labels of a form from `instance.formSnapshot`. That is the host's own, so what does not fit is passed over.

import type { Queryable } from '../../db/database.ts';
import type { InstanceKey } from '../../events/opened.ts';
import type { DefinitionSettings } from '../../events/schema.ts';
import { isRecord, toText } from '../../json/raw.ts';
import type { State } from '../approval.ts';
import { readVersion } from '../instances.ts';
import { settingsOf } from '../news.ts';
import { readInstanceRows } from '../rows.ts';
import type { FieldFormat, Labels } from './form-text.ts';

type Field = Record<string, unknown>;

export async function readLabels(db: Queryable, key: InstanceKey, state: State): Promise<Labels> {
  const [row] = (await readInstanceRows(db, [key])).values();
  const { formSnapshot } = state.sources;
  const instance = formSnapshot && (await readVersion(db, { ...key, sources: { formSnapshot } }));
  return labelsOf(settingsOf(JSON.parse(row?.settings ?? '{}'), state), instance?.formSnapshot);
}

export function labelsOf({ fieldLabels }: Pick<DefinitionSettings, 'fieldLabels'>, snapshot: unknown): Labels {
  const names = new Map(Object.entries(fieldLabels ?? {}));
  const formats = new Map<string, FieldFormat>();
  const { fields, customForm } = isRecord(snapshot) ? snapshot : ({} as Field);
  const all = [...recordsIn(fields), ...recordsIn(isRecord(customForm) && customForm.variables)].flatMap(withNested);
  // A table's column may have the key of a field, and then gives way to it.
  for (const { key, label, unit, currency, optionItems } of [...all, ...all.flatMap(columnsOf)]) {
    if (typeof key !== 'string' || formats.has(key)) continue;
    if (!names.get(key) && typeof label === 'string' && label) names.set(key, label);
    const options = recordsIn(optionItems).flatMap(({ value, label }) =>
      label ? [[toText(value), toText(label)]] : [],
    );
    formats.set(key, {
      unit: [unit, currency].find((each): each is string => typeof each === 'string' && each !== ''),
      options: options.length > 0 ? Object.fromEntries(options) : undefined,
    });
  }
  return {
    fieldLabels: Object.fromEntries(names),
    fieldFormats: Object.fromEntries([...formats].filter(([, { unit, options }]) => unit || options)),
  };
}

function recordsIn(list: unknown): Field[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

/** Rows, tabs and groups only lay out the fields in them. */
function withNested(field: Field): Field[] {
  const inner = [...recordsIn(field.columns), ...recordsIn(field.panes)].flatMap(({ fields }) => recordsIn(fields));
  return [field, ...[...inner, ...(field.type === 'detail' ? [] : recordsIn(field.children))].flatMap(withNested)];
}

function columnsOf(field: Field): Field[] {
  return field.type === 'detail' ? recordsIn(field.children).flatMap(withNested) : [];
}
