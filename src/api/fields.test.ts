import { expect, it, vi } from 'vitest';
import { headerValue } from '../outbound/fields.ts';
import { storedText } from './fields.ts';

it.each([
  ['stored text', storedText(4096)],
  ['a header value', headerValue],
])('%s that is too long is refused before any later check sees it', (_name, schema) => {
  const later = vi.fn(() => true);
  expect(schema.refine(later).safeParse('{'.repeat(4097)).error.issues).toMatchObject([{ code: 'too_big' }]);
  expect(later).not.toHaveBeenCalled();
});
