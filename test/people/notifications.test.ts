import { DateTime } from 'luxon';
import { expect, it } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const POLICY = '/api/workflows/notification-policy';
const LOG = '/api/workflows/notifications';
const RECIPIENTS = '/api/workflows/recipients';
const INBOX = '/api/me/notifications';

const EVENT_OF = {
  todo: (flow, userId) => flow.task('created', 1, userId),
  cc: (flow, userId) => flow.task('created', 1, userId, { nodeType: 'ccNode' }),
  urge: (flow, userId) => flow.task('urged', 1, userId),
  transfer: (flow, userId) => flow.task('transferred', 1, userId),
  result: (flow) => flow.ended('rejected'),
};

const SNAPSHOTS = {
  none: {},
  both: ALL_CHANNELS,
  'no template': { notifyChannels: { email: true, sms: true } },
  'template only': { notifyChannels: { smsTemplateId: 7 } },
  'wrong template': { notifyChannels: { sms: true, smsTemplateId: 8 } },
  silent: { ...ALL_CHANNELS, notifyInitiator: false },
};
const POLICIES = {
  default: {},
  open: { email: true, sms: true, smsTemplateId: 7 },
  'email open': { email: true },
  'email closed': { email: false },
  'sms open': { sms: true },
};
const PREFERENCES = { default: {}, 'no email': { email: false }, 'no sms': { sms: false } };

const RULES = `
  todo     | none           | default      | default  | closed_by_definition   | closed_by_definition
  todo     | none           | open         | default  | closed_by_definition   | closed_by_definition
  todo     | both           | default      | default  | sent                   | sent
  todo     | both           | email closed | default  | closed_by_policy       | sent
  todo     | both           | default      | no sms   | sent                   | muted_by_recipient
  todo     | both           | email closed | no sms   | closed_by_policy       | muted_by_recipient
  todo     | no template    | open         | default  | sent                   | no_sms_template
  todo     | template only  | default      | default  | closed_by_definition   | closed_by_definition
  todo     | wrong template | default      | default  | closed_by_definition   | unknown_sms_template
  todo     | silent         | default      | default  | sent                   | sent
  cc       | both           | default      | default  | in_app_only            | in_app_only
  urge     | both           | default      | default  | closed_by_policy       | closed_by_policy
  urge     | none           | open         | default  | sent                   | sent
  urge     | none           | open         | no email | muted_by_recipient     | sent
  urge     | both           | sms open     | default  | closed_by_policy       | no_sms_template
  transfer | both           | default      | default  | closed_by_policy       | closed_by_policy
  transfer | none           | email open   | default  | sent                   | closed_by_policy
  transfer | none           | open         | no sms   | sent                   | muted_by_recipient
  result   | none           | default      | default  | closed_by_definition   | closed_by_definition
  result   | both           | default      | default  | sent                   | sent
  result   | both           | email closed | no email | closed_by_policy       | sent
  result   | both           | default      | no email | muted_by_recipient     | sent
  result   | silent         | open         | default  | initiator_not_notified | initiator_not_notified`
  .trim()
  .split('\n')
  .map((line) => line.split('|').map((cell) => cell.trim()));

describeStore('notifications', () => {
  const bus = useBus();
  const userId = PEOPLE.initiator;

  async function setUp() {
    const api = await bus.tenant();
    const channels = await withChannels(api);
    const user = await bus.asUser({ sub: userId, tenantId: api.tenantId });
    async function notify(kind = 'todo', settings = ALL_CHANNELS) {
      const flow = approval({ settings });
      await api.publish([flow.created(), EVENT_OF[kind](flow, userId)]);
      await api.untilDispatched();
      return (await api.list(LOG, { instanceId: flow.instanceId }))[0];
    }
    return { api, user, notify, ...channels };
  }

  it.each(RULES)(
    '%s, snapshot %s, policy %s, preference %s: email %s, SMS %s',
    async (kind, snapshot, policy, preference, email, text) => {
      const { api, user, notify, smtp, sms } = await setUp();
      if (kind !== 'cc') {
        await api.put(POLICY, { kinds: { [kind]: POLICIES[policy] } });
        await user.put('/api/me/preferences', { [kind]: PREFERENCES[preference] });
      }
      const entry = await notify(kind, SNAPSHOTS[snapshot]);
      await api.untilIdle();

      const logged = (reason) =>
        reason === 'sent'
          ? { decision: 'queued', reason: null }
          : { decision: 'notSent', reason, reasonText: expect.any(String), job: null };
      expect(entry).toMatchObject({ kind, userId, email: logged(email), sms: logged(text) });
      expect([smtp.mails.length, sms.messages.length]).toEqual([Number(email === 'sent'), Number(text === 'sent')]);
      const silenced = email === 'initiator_not_notified';
      expect(entry.inApp).toMatchObject(silenced ? logged(email) : { decision: 'sent' });
      expect(await user.list(INBOX)).toHaveLength(silenced ? 0 : 1);
      if (silenced) expect(await user.list('/api/me/cards')).toEqual([]);
    },
  );

  it('say when an address or a connector is missing', async () => {
    const { api, notify } = await setUp();
    await api.put(POLICY, { emailConnectorId: null, smsConnectorId: null });
    expect(await notify()).toMatchObject({ email: { reason: 'no_connector' }, sms: { reason: 'no_connector' } });
    await api.put(`${RECIPIENTS}/${userId}`, { email: '', phone: null });
    expect(await notify()).toMatchObject({
      email: { reasonText: 'No email address' },
      sms: { reasonText: 'No phone number' },
    });
  });

  it('are held until the quiet hours end, in the channels that those name', async () => {
    const { api, notify, smtp } = await setUp();
    const now = DateTime.now().setZone('America/New_York');
    const end = now.plus({ hours: 2 }).startOf('minute');
    const quietHours = {
      start: now.minus({ hours: 1 }).toFormat('HH:mm'),
      end: end.toFormat('HH:mm'),
      timeZone: 'America/New_York',
      channels: ['sms'],
    };
    await api.put(POLICY, { quietHours });

    const { email, sms } = await notify();
    expect([email.decision, sms]).toMatchObject([
      'queued',
      { decision: 'held', reason: 'quiet_hours', job: { status: 'pending' } },
    ]);
    const [{ runAt }] = await bus.sql('select run_at from zenith_bus.workflow_jobs where id = $1', sms.job.id);
    expect(end.toMillis()).toBe(DateTime.fromJSDate(runAt).plus(1000).startOf('minute').toMillis());
    await expect.poll(() => smtp.mails).toHaveLength(1);
  });

  it("speak the recipient's language", async () => {
    const { api, notify } = await setUp();
    await api.put(`${RECIPIENTS}/${userId}`, { locale: 'en' });
    expect((await notify()).title).toBe('To approve: 采购申请 (CG-1)');
    expect(await api.list(RECIPIENTS, { keyword: 'initiator@' })).toMatchObject([
      { locale: 'en', phone: '+8613800000001' },
    ]);
  });

  it('count as unread until their own user marks them', async () => {
    const { api, user, notify } = await setUp();
    for (const kind of ['todo', 'urge', 'result']) await notify(kind);
    const { list, unreadCount } = await user.get(INBOX);
    expect(unreadCount).toBe(3);
    const colleague = await bus.asUser({ sub: PEOPLE.manager, tenantId: api.tenantId });
    expect((await colleague.request('POST', `${INBOX}/${list[0].id}/read`)).status).toBe(404);
    expect(await user.post(`${INBOX}/${list[0].id}/read`)).toEqual({ unreadCount: 2 });
    expect((await user.list(INBOX, { unread: true })).map(({ kind }) => kind)).toEqual(['urge', 'todo']);
    expect(await user.post(`${INBOX}/read-all`)).toEqual({ unreadCount: 0 });
  });

  it('refuse settings that could not work, and keep the connectors that they use', async () => {
    const { api, emailConnectorId, smsConnectorId } = await setUp();
    const refusal = async (method, path, body) => (await api.request(method, path, body)).issues?.[0].path;
    expect(await refusal('PUT', POLICY, { emailConnectorId: smsConnectorId })).toBe('emailConnectorId');
    expect(await refusal('PUT', POLICY, { quietHours: { start: '25:00', end: '08:00' } })).toBe('quietHours.start');
    expect(
      await refusal('PUT', RECIPIENTS, [{ userId: 1 }, { userId: 2, email: 'a@example.com, b@example.com' }]),
    ).toBe('[1].email');
    expect(await refusal('PUT', `${RECIPIENTS}/1`, { phone: '13800000001,13800000002' })).toBe('phone');
    expect(
      await refusal('POST', SUBSCRIPTIONS, {
        name: 'n',
        events: ['task.approved'],
        url: '/',
        connectorId: emailConnectorId,
      }),
    ).toBe('connectorId');
    expect((await api.request('DELETE', `${CONNECTORS}/${emailConnectorId}`)).message).toContain('notification policy');
    const policy = await api.get(POLICY);
    expect(await api.put(POLICY, policy)).toEqual(policy);
  });
});
