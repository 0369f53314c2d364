import type { z } from 'zod';
import { validate } from '../api/validate.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';

const spellingOf = (name: string): string => name.replace(/[-_\s]/g, '').toLowerCase();

/**
 * An empty value is no filter. A stranger's parameter, such as a cache buster, is ignored. One of ours spelt another
 * way is refused, or `dead_reason=unconfirmed` would list every job.
 */
export function readQuery(schema: z.ZodObject, given: Record<string, string>): Record<string, unknown> {
  const filters = Object.entries(given).filter(([, value]) => value.trim() !== '');
  const known = Object.keys(schema.shape);
  for (const [name] of filters) {
    const meant = known.find((candidate) => spellingOf(candidate) === spellingOf(name));
    if (meant && meant !== name) throw invalidField(name, text(`must be spelt ${meant}`, `应写作 ${meant}`));
  }
  return validate(schema, Object.fromEntries(filters));
}
