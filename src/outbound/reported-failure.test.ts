import { expect, it } from 'vitest';
import { findReportedFailure } from './reported-failure.ts';

it.each([
  ['{"code":401,"message":"请登录"}', true],
  ['{"code":"500"}', true],
  ['{"success":false}', true],
  ['{"errcode":-1}', true],
  ['{"success": false, "message": "a \\"b\\"", "trace": "cut off he', true],
  ['{"code":0,"errcode":"0","success":true}', false],
  ['{"code":200,"data":{"code":404,"success":false}}', false],
  ['{"code":"PO-401"}', false],
  ['{"code":10000}', false],
  ['[{"code":401}]', false],
  ['<p>"code":401</p>', false],
])('takes %s for a failure: %s', (body, isFailure) => {
  expect(findReportedFailure(body)?.kind).toBe(isFailure ? 'unknown' : undefined);
});
