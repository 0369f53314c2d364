import { expect, it } from 'vitest';
import { dingtalkSignature } from './dingtalk.ts';
import { feishuSignature } from './feishu.ts';

it('signs as known examples do', () => {
  expect(feishuSignature('demo', '1700000000')).toBe('8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo=');
  expect(dingtalkSignature('SECdemo', '1700000000000')).toBe('lOvVf9TQCVugV68mGbSZCg0gzOl1SVjxWi1MyVZCUuA=');
});
