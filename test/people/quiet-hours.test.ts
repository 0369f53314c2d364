import { expect, it } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { describeStore } from '../support/needs.js';
import { LOG, POLICY, RECIPIENTS } from '../support/with-chat.js';

const PREFERENCES = '/api/me/preferences';
const NIGHT = { start: '22:00', end: '08:00' };
const NEW_YORK = 'America/New_York';

// It is noon in Shanghai, the bus's zone, and 23:00 in New York.
describeStore("a person's own quiet hours and zone", () => {
  const bus = useBus({ now: () => new Date('2027-01-15T04:00:00Z') });

  async function setUp() {
    const api = await bus.tenant();
    const { smtp } = await withChannels(api);
    /** Gives the hours for which the person's mail and SMS are held. */
    async function offer(userId = PEOPLE.finance) {
      const flow = approval({ settings: ALL_CHANNELS });
      await api.publish([flow.created(), flow.task('created', 1, userId)]);
      await expect.poll(() => api.list(LOG, { instanceId: flow.instanceId })).toHaveLength(1);
      const [{ email, sms }] = await api.list(LOG, { instanceId: flow.instanceId });
      return [await hoursHeld(email), await hoursHeld(sms)];
    }
    return { api, smtp, offer, user: await bus.asUser({ sub: PEOPLE.finance, tenantId: api.tenantId }) };
  }

  async function hoursHeld({ reason, job }) {
    if (reason !== 'quiet_hours') return 0;
    const [{ runAt }] = await bus.sql('select run_at from zenith_bus.workflow_jobs where id = $1', job.id);
    return Math.round((runAt - Date.now()) / 3_600_000);
  }

  it.each([
    ['their hours, in their zone', null, { quietHours: NIGHT, timeZone: NEW_YORK }, [9, 9]],
    ["their hours, in the policy's zone", null, { quietHours: { start: '11:00', end: '14:00' } }, [2, 2]],
    ["the policy's hours, in their zone", { ...NIGHT, channels: ['sms'] }, { timeZone: NEW_YORK }, [0, 9]],
    ['hours that name a zone, in that zone', { ...NIGHT, timeZone: 'Asia/Tokyo' }, { timeZone: NEW_YORK }, [0, 0]],
    ["their hours instead of the policy's", { start: '11:00', end: '14:00' }, { quietHours: NIGHT }, [0, 0]],
  ])('hold messages by %s', async (_name, quietHours, own, held) => {
    const { api, user, offer } = await setUp();
    await api.put(POLICY, { quietHours });
    await user.put(PREFERENCES, own);
    expect(await offer()).toEqual(held);
  });

  it('hold nobody else, last through a change of the policy, and let go when the person ends them', async () => {
    const { api, user, smtp, offer } = await setUp();
    await user.put(PREFERENCES, { quietHours: NIGHT, timeZone: NEW_YORK });
    expect([await offer(), await offer(PEOPLE.manager)]).toEqual([
      [9, 9],
      [0, 0],
    ]);
    await api.put(POLICY, { timeZone: 'Asia/Tokyo' });
    await expect.poll(async () => hoursHeld((await api.list(LOG, { userId: PEOPLE.finance }))[0].email)).toBe(9);
    await expect.poll(() => smtp.mails).toHaveLength(1);
    await user.put(PREFERENCES, { quietHours: null });
    await expect.poll(() => smtp.mails).toHaveLength(2);
  });

  it('are checked, kept through other changes, shown with the recipient, and erased with them', async () => {
    const { api, user } = await setUp();
    const refusal = async (body) => (await user.request('PUT', PREFERENCES, body)).issues[0].path;
    expect(await refusal({ timeZone: 'Mars/Olympus' })).toBe('timeZone');
    expect(await refusal({ quietHours: { start: '22:00' } })).toBe('quietHours.end');

    const own = { quietHours: NIGHT, timeZone: NEW_YORK };
    await user.put(PREFERENCES, own);
    await user.put(PREFERENCES, { digest: true });
    expect((await api.put(`${RECIPIENTS}/${PEOPLE.finance}`, { name: 'Ann' })).preferences).toMatchObject(own);
    await api.post(`${RECIPIENTS}/${PEOPLE.finance}/erase`, {});
    expect(await user.get(PREFERENCES)).toMatchObject({ quietHours: null, timeZone: null });
  });
});
