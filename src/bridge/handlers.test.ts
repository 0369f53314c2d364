import { expect, it } from 'vitest';
import { BridgeHandlers } from './handlers.ts';

it('calls the method of a class on its instance', async () => {
  class Leaves {
    approved = [];
    onLeave = new Set();
    onApproved(event) {
      this.approved.push(event.eventId);
    }
  }
  const [handlers, leaves] = [new BridgeHandlers({}), new Leaves()];
  handlers.add('leave', leaves);
  const report = { bizType: 'leave', result: 'approved', instance: '1' };
  await handlers.call(report, { eventId: 'first' }, { tenantId: '', timeoutMs: 60_000 });
  expect(leaves.approved).toEqual(['first']);
});

it.each([
  ['a misspelt name', Object.create({ onRejected() {}, onApprove() {} }), 'There is no onApprove.'],
  ['a bare function', () => {}, 'Give an object with any of onCreated'],
  ['a second handler for one result', { onCreated() {} }, '"leave" already has an onCreated handler'],
])('refuses %s', (_what, given, message) => {
  const handlers = new BridgeHandlers({});
  handlers.add('leave', { onCreated() {} });
  expect(() => handlers.add('leave', given)).toThrow(message);
});
