import { expect, it } from 'vitest';
import { parseAllowRule } from './allow-list.ts';
import { Guard, isPublicAddress } from './guard.ts';

it.each(
  `0.0.0.0 127.0.0.1 10.1.2.3 172.31.0.1 192.168.1.1 100.100.100.200 169.254.169.254 168.63.129.16 224.0.0.1
   255.255.255.255 192.0.2.1 198.18.0.1 240.0.0.1 :: ::1 ::7f00:1 ::ffff:10.0.0.1 fe80::1 fc00::1 fec0::1 ff02::1
   64:ff9b::7f00:1 2002:7f00:1:: 2001::1 2001:db8::1`.split(/\s+/),
)('%s is not public', (address) => {
  expect(isPublicAddress(address)).toBe(false);
});

it.each(['93.184.216.34', '172.32.0.1', '::ffff:93.184.216.34', '2606:2800:220:1::1'])('%s is public', (address) => {
  expect(isPublicAddress(address)).toBe(true);
});

it.each([
  ['ERP.internal', 'erp.internal', 80, '10.0.0.1', true],
  ['erp.internal', 'evil-erp.internal', 80, '10.0.0.1', false],
  ['erp.internal:8080', 'erp.internal', 8080, '10.0.0.1', true],
  ['erp.internal:80', 'erp.internal', 8080, '10.0.0.1', false],
  ['*.corp.example', 'a.b.corp.example', 443, '10.0.0.1', true],
  ['*.corp.example', 'notcorp.example', 443, '10.0.0.1', false],
  ['10.0.0.0/8', 'any.example', 443, '10.9.9.9', true],
  ['10.0.0.0/8', 'any.example', 443, '192.168.0.1', false],
  ['10.0.0.0/8', 'any.example', 443, 'fc00::1', false],
  ['127.0.0.1', 'localhost', 80, '127.0.0.1', true],
  ['::1', '::1', 80, '::1', true],
  ['[::1]:81', '::1', 80, '::1', false],
])('the entry %s, for %s:%i at %s, gives %s', (entry, host, port, address, allowed) => {
  expect(new Guard([parseAllowRule(entry)]).permits(host, port, address)).toBe(allowed);
});

it.each(['*', 'http://a', 'a b', '10.0.0.0/33', 'a:port', 'a:70000'])('%s is no allow-list entry', (entry) => {
  expect(parseAllowRule(entry)).toBeUndefined();
});

it('gives only the permitted addresses of a name that has both kinds', async () => {
  const addresses = ['10.0.0.1', '93.184.216.34'].map((address) => ({ address, family: 4 }));
  expect(await new Guard([], async () => addresses).resolve('mixed.example', 443)).toEqual([addresses[1]]);
});
