import { expect, it } from 'vitest';
import { signDingtalkRequest } from './dingtalk.ts';
import { signFeishuRequest } from './feishu.ts';

it('signs as known examples do', () => {
  expect(signFeishuRequest('demo', '1700000000')).toBe('8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo=');
  expect(signDingtalkRequest('SECdemo', '1700000000000')).toBe('lOvVf9TQCVugV68mGbSZCg0gzOl1SVjxWi1MyVZCUuA=');
});
