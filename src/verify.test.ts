import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { signatureOf, unixNow } from './outbound/signature.ts';
import { verifySignature } from './verify.ts';

const body = '{"type":"task.approved","comment":"同意"}';
const secret = 'secret';

it('gives the event of a text or of bytes, if any one signature matches', () => {
  const header = signatureOf(body, ['newer', secret]);
  for (const form of [body, Buffer.from(body)]) {
    expect(verifySignature({ body: form, header, secret }).comment).toBe('同意');
  }
});

it('keeps every digit of a long id, and leaves digits in text alone', () => {
  const comment = `"9007199254740993\\${'\\n'.repeat(2 ** 18)}`;
  const numbers = '[9007199254740993,-9007199254740994.0,9007199254740991,0.12345678901234567,1e30]';
  const long = `{"comment":${JSON.stringify(comment)},"numbers":${numbers}}`;
  expect(verifySignature({ body: long, header: signatureOf(long, [secret]), secret })).toEqual({
    comment,
    numbers: [9007199254740993n, -9007199254740994n, 9007199254740991, 0.12345678901234566, 1e30],
  });
});

it.each([
  ['12345678901234567.89', '12345678901234567.89'],
  ['-90071992547409.93', '-90071992547409.93'],
  ['1.234567890123456789E+16', '1.234567890123456789E+16'],
  ['1e400', '1e400'],
  ['1234.5600000000000000', 1234.56],
  ['0.30000000000000004', 0.1 + 0.2],
  ['0.00000010', 1e-7],
  ['1.5E3', 1500],
  ['0.00', 0],
  ['9007199254740993', 9007199254740993n],
  ['"12345678901234567.89 元"', '12345678901234567.89 元'],
])('with exactDecimals, gives %s unrounded', (written, amount) => {
  const body = `{"amount":${written}}`;
  const header = signatureOf(body, [secret]);
  expect(verifySignature({ body, header, secret, exactDecimals: true })).toEqual({ amount });
});

it.each([
  ['missing_header', { header: undefined }],
  ['malformed_header', { header: 't=1,v1=abc' }],
  ['mismatch', { secret: 'another' }],
  ['mismatch', { body: `${body} ` }],
  ['expired', { header: signatureOf(body, [secret], unixNow() - 400) }],
  ['expired', { header: signatureOf(body, [secret], unixNow() + 4000) }],
])('throws %s', (code, change) => {
  const options = { body, header: signatureOf(body, [secret]), secret, ...change };
  expect(() => verifySignature(options)).toThrow(expect.objectContaining({ code }));
});

it('refuses an empty secret and an already parsed body', () => {
  expect(() => verifySignature({ body, header: signatureOf(body, ['']), secret: '' })).toThrow(/secret is empty/);
  expect(() => verifySignature({ body: JSON.parse(body), header: 'x', secret })).toThrow(/raw request body/);
});

it('imports nothing but node:crypto', () => {
  const built = readFileSync(new URL('../dist/verify.js', import.meta.url), 'utf8');
  expect(built.match(/from ['"].*['"]/g)).toEqual(["from 'node:crypto'"]);
});
