import { expect, it } from 'vitest';
import { chooseStartTls } from './smtp.ts';
import { outcomeOfRefusal } from './smtp-replies.ts';

const MEANINGS = {
  'no such mailbox': ['permanent', false, true],
  'this mailbox, for now': ['refused', false, true],
  'this mail': ['refused', false, undefined],
  'every mail': ['refused', true, undefined],
};

it.each([
  ['RCPT TO', '550 5.1.1 <a@example.com>: User unknown in relay recipient table', 'no such mailbox'],
  ['RCPT TO', '550 Unrouteable address', 'no such mailbox'],
  ['RCPT TO', '550 5.4.1 Recipient address rejected: Access denied', 'no such mailbox'],
  ['RCPT TO', '550 5.1.1 <helo@example.com> is unknown', 'no such mailbox'],
  ['RCPT TO', '501 5.1.3 Bad recipient address syntax', 'no such mailbox'],
  ['RCPT TO', '452 4.2.2 Mailbox full', 'this mailbox, for now'],
  ['RCPT TO', '451 4.3.0 Temporary lookup failure', 'this mail'],
  ['RCPT TO', '554 5.7.1 <a@example.com>: Recipient address rejected: Access denied', 'this mail'],
  ['RCPT TO', '550 Access denied', 'this mail'],
  ['DATA', '554 spam', 'this mail'],
  ['RCPT TO', '421 bye', 'every mail'],
  ['RCPT TO', '530 no', 'every mail'],
  ['RCPT TO', '550 relay not permitted', 'every mail'],
  ['RCPT TO', '550 Sender verify failed', 'every mail'],
  ['RCPT TO', "553 sorry, that domain isn't in my list of allowed rcpthosts (#5.7.1)", 'every mail'],
  ['RCPT TO', '553 5.1.8 Domain does not exist', 'every mail'],
  ['MAIL FROM', '550 no', 'every mail'],
  ['AUTH PLAIN', '535 5.7.8 no', 'every mail'],
  ['DATA', '550 5.4.5 Daily user sending limit exceeded', 'every mail'],
])('%s answered with "%s" concerns %s', (command, response, meaning) => {
  const error = Object.assign(new Error(response), { command, response, responseCode: Number.parseInt(response, 10) });
  const { kind, blamesReceiver, concernsAddressee } = outcomeOfRefusal(error) ?? {};
  expect([kind, blamesReceiver, concernsAddressee]).toEqual(MEANINGS[meaning]);
});

it('lets a password go in the clear only to a private address', () => {
  const auth = { user: 'bus', pass: 'secret' };
  expect(chooseStartTls({ tls: 'auto', auth }, '8.8.8.8')).toEqual({ requireTLS: true, ignoreTLS: false });
  expect(() => chooseStartTls({ tls: 'off', auth }, '8.8.8.8')).toThrow('tls is off');
  expect(chooseStartTls({ tls: 'off', auth }, '10.0.0.1')).toEqual({ requireTLS: false, ignoreTLS: true });
  expect(chooseStartTls({ tls: 'off' }, '8.8.8.8')).toEqual({ requireTLS: false, ignoreTLS: true });
});
