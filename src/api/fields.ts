// Schemas for the kinds of field that many requests and replies share.
import { z } from 'zod';
import { mapValues } from '../base/collections.ts';
import { LOCALES } from '../base/text.ts';
import { cleanText } from '../db/sql.ts';
import { RawJson } from '../json/raw.ts';
import { nameSchemas } from './components.ts';
import { formatHostId, formatTenant } from './host-id.ts';
import { issueMessage } from './validate.ts';

const MAX_BATCH_IDS = 500;

const storable = issueMessage('must not contain NUL or half of a surrogate pair', '不能包含 NUL 或不完整的字符');

/** Trimmed text for a column. Text that is too long skips all later checks, where a pattern could take minutes. */
export function storedText(maxLength: number): z.ZodString {
  return z
    .string()
    .trim()
    .max(maxLength, { abort: true })
    .refine((value) => cleanText(value) === value, storable);
}

export const name = storedText(64).min(1);
export const locale = z.enum(LOCALES);

/** An array whose validation stops at its first bad item, so refusing a long one costs no more than accepting it. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[], z.input<Item>[]> {
  const upToFirstBad = (list: z.input<Item>[]): z.input<Item>[] => {
    const bad = Array.isArray(list) && list.length > 20 ? list.findIndex((each) => !item.safeParse(each).success) : -1;
    return bad < 0 ? list : list.slice(0, bad + 1);
  };
  return z.preprocess(upToFirstBad, z.array(item));
}

/** Reads a blank string as null, since forms send an empty field to mean "none". */
export function blankAsNull<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodType<z.output<Schema> | null, z.input<Schema> | null> {
  const isBlank = (value: unknown): boolean => typeof value === 'string' && value.trim() === '';
  return z.preprocess((value: z.input<Schema> | null) => (isBlank(value) ? null : value), schema.nullable());
}

/** A row's code, which names it in a configuration file. If blank, the stored code is kept, or a new row gets one. */
export const optionalCode = blankAsNull(name).transform((code) => code ?? undefined);

/** One of our own ids, in a body. */
export const id = z.int().positive();
/** A whole number in a path or a query string. */
export const intParam = z.coerce.number().int().positive();
export const flag = z.stringbool({ truthy: ['true', '1'], falsy: ['false', '0'] }).meta({ type: 'boolean' });

export const byId = z.object({ id: intParam });
export const idBatch = z.strictObject({ ids: z.array(id).min(1).max(MAX_BATCH_IDS) });
export const batchResult = z.object({ count: z.int(), skipped: z.record(z.string(), z.int()) });
nameSchemas({ IdBatch: idBatch, BatchResult: batchResult });
export type BatchResult = z.infer<typeof batchResult>;

/**
 * A request body that also accepts, and drops, the read-only fields of `reply`, so that what GET gave
 * can be sent back. Any other field is refused: a misspelt `definitionId` must not mean "every definition".
 */
export function editable<Fields extends z.ZodRawShape>(
  fields: z.ZodObject<Fields>,
  reply: z.ZodObject,
): z.ZodObject<Fields> {
  const readOnly = mapValues(reply.shape, () =>
    z
      .unknown()
      .transform(() => undefined)
      .optional()
      .meta({ readOnly: true }),
  );
  return z.strictObject({ ...readOnly, ...fields.shape }) as unknown as z.ZodObject<Fields>;
}

// Each `shown…` schema turns a column into a field of a reply.
const numberOrText = z.union([z.number(), z.string()]);
export const shownHostId = z.string().transform(formatHostId).pipe(numberOrText);
export const shownTenant = z.string().transform(formatTenant).pipe(numberOrText.nullable());
export const shownTime = z
  .date()
  .transform((time) => time.toISOString())
  .pipe(z.iso.datetime());
/** Stored JSON text, which goes into the reply byte for byte. */
export const shownJson = z
  .string()
  .transform((json): unknown => new RawJson(json))
  .pipe(z.unknown());
