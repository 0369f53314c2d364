import { expect, it } from 'vitest';
import { errorFields } from './log.ts';

it('logs the stack of an error and of each cause, and none of their other fields', () => {
  const cause = Object.assign(new Error('null value in column "url"'), { detail: 'Failing row contains (s3cret).' });
  const error = Object.assign(new Error('Could not save', { cause }), { code: 'not_saved' });
  cause.cause = error;
  expect(errorFields(error)).toEqual({
    error: 'Could not save',
    code: 'not_saved',
    stack: `${error.stack}\nCaused by: ${cause.stack}`,
  });
  expect(errorFields('plain text')).toEqual({ error: 'plain text' });
});
