import { expect, it } from 'vitest';
import { withoutWebAddresses } from './type.ts';

it.each([
  ['见https://oa.example.io/a?b=1审批', '见…审批'],
  ['续费 example.com.hk/plan 一年', '续费 … 一年'],
  ['example.com,Java', '…,Java'],
  ['开通srv-10.0.0.1:8080端口', '开通srv-…端口'],
  ['报销 1,280.50 元 v1.2.3', '报销 1,280.50 元 v1.2.3'],
])('%s becomes %s', (variable, expected) => {
  expect(withoutWebAddresses(variable)).toBe(expected);
});
