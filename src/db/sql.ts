import sql, { empty, join, raw, type Sql } from 'sql-template-tag';

export { empty, join, raw, type Sql, sql };

/** PostgreSQL stores neither NUL nor half of a surrogate pair. */
export function cleanText(value: string): string {
  return value.toWellFormed().replaceAll('\0', '\ufffd');
}

/** A value as JSON text that PostgreSQL can take apart, which is how batches travel. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!/\\u(?:0000|d[89a-f])/.test(json)) return json;
  // Other escapes are matched too, so that an escaped backslash before `u0000` is passed over.
  return json.replace(/\\(?:u(?:0000|d[89a-f]..)|.)/g, (escaped) => (escaped.length > 2 ? '\ufffd' : escaped));
}

/** JSON texts as one parameter, joined by a character that JSON cannot hold, which spares escaping and parsing them. */
export function joinJson(texts: string[]): string {
  return texts.join('\x1e');
}

export type Condition = Sql | false | undefined;

export function all(...conditions: Condition[]): Sql {
  const present = conditions.filter((condition): condition is Sql => Boolean(condition));
  return present.length > 0 ? join(present, ') and (', '(', ')') : sql`true`;
}

/** A filter that is left out when no value was asked for. */
export function equals(column: string, value: unknown): Condition {
  return value !== undefined && value !== null && sql`${raw(column)} = ${value}`;
}

/** A filter on the row of another table that `columns` refer to. It is left out when none of its conditions is there. */
export function refersTo(columns: string, keys: Sql, ...conditions: Condition[]): Condition {
  return conditions.some(Boolean) && sql`(${raw(columns)}) in (${keys} where ${all(...conditions)})`;
}

export function between(column: string, range: { startAt?: Date | null; endAt?: Date | null }): Sql {
  // Times are shown to the millisecond and stored finer, so the end covers its whole millisecond.
  const after = range.endAt && new Date(range.endAt.getTime() + 1);
  return all(
    range.startAt ? sql`${raw(column)} >= ${range.startAt}` : false,
    after ? sql`${raw(column)} < ${after}` : false,
  );
}

export function contains(columns: string[], keyword: string | undefined): Condition {
  if (keyword === undefined) return false;
  // Both cases of each letter are spelt out, since lower() knows only ASCII in a database whose locale is C.
  const pattern = keyword.replace(/./gsu, (character) => {
    const cases = [character, character.toLowerCase(), character.toUpperCase()].filter(
      (each) => [...each].length === 1,
    );
    return `[${cases.map((each) => `\\U${each.codePointAt(0)?.toString(16).padStart(8, '0')}`).join('')}]`;
  });
  return join(
    columns.map((column) => sql`${raw(column)} ~ ${pattern}`),
    ' or ',
  );
}

function columnName(field: string): Sql {
  return raw(`"${field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}"`);
}

function definedEntries(row: object): [string, unknown][] {
  return Object.entries(row).filter(([, value]) => value !== undefined);
}

/** `(a, b) values ($1, $2)` for an insert. Field names come from our code, never from a request. */
export function values(row: object): Sql {
  const entries = definedEntries(row);
  const columns = join(entries.map(([field]) => columnName(field)));
  return sql`(${columns}) values (${join(entries.map(([, value]) => value))})`;
}

/**
 * The same for any number of rows, as one parameter. `types` gives the SQL type of each field to insert.
 * `jsonField` names one more, which holds a JSON text and so can travel apart: see `joinJson`.
 */
export function valuesOfEach<Row extends object>(
  rows: Row[],
  types: Record<string, string>,
  jsonField?: keyof Row & string,
): Sql {
  const fields = Object.keys(types);
  const record = raw(fields.map((field) => `"${field}" ${types[field]}`).join());
  const recordsOf = (given: object[]): Sql => sql`json_to_recordset(${toJson(given)}) as (${record})`;
  if (!jsonField) return sql`(${join(fields.map(columnName))}) select * from ${recordsOf(rows)}`;

  const texts = joinJson(rows.map((row) => String(row[jsonField])));
  const others = recordsOf(rows.map((row) => ({ ...row, [jsonField]: undefined })));
  return sql`(${join([...fields, jsonField].map(columnName))})
    select * from rows from (${others}, string_to_table(${texts}, chr(30)))`;
}

/** `a = excluded.a, b = excluded.b` for an insert that meets its row already there. */
export function replacing(fields: string[]): Sql {
  return join(fields.map(columnName).map((column) => sql`${column} = excluded.${column}`));
}

/** `a = $1, b = $2` for an update. */
export function assignments(row: object): Sql {
  return join(definedEntries(row).map(([field, value]) => sql`${columnName(field)} = ${value}`));
}

/** One of our tables, by a name that comes from our code. */
export function table(name: string): Sql {
  return raw(`zenith_bus.${name}`);
}

export function milliseconds(count: number): Sql {
  return sql`${count} * interval '1 millisecond'`;
}
