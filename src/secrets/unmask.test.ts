import { expect, it } from 'vitest';
import { createUrlUnmasker } from './unmask.ts';

const unmask = createUrlUnmasker([{ masked: '/?t=****&t=****', plain: '/?t=A&t=B', origin: 'here' }]);

it('keeps each value of a repeated name by its position, and only for its origin', () => {
  expect(['/?t=****&t=C', '/?t=C&t=****'].map((url) => unmask('url', url, 'here'))).toEqual(['/?t=A&t=C', '/?t=C&t=B']);
  expect(() => unmask('url', '/?t=****', 'here')).toThrow('cannot be kept');
  expect(() => unmask('url', '/?t=****&t=****', 'there')).toThrow('another server');
});
