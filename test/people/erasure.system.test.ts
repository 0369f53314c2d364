import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { ALL_CHANNELS, approval, PEOPLE } from '../support/approval.js';
import { ownBus } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { newDatabase } from '../support/databases.js';
import { placesWith } from '../support/dump.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { buildReleased, RELEASED } from '../support/released.js';
import { smtpError } from '../support/smtp.js';
import { loadDump } from '../support/stored-format.js';
import { until } from '../support/wait.js';
import { IN_CHAT, RECIPIENTS, withChat } from '../support/with-chat.js';

const WAITING = `select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;

// It stored the address in a message's job, and no addressee.
describeWith(['initdb', 'psql', 'pg_dump', RELEASED], 'erasing what 0.1.0 stored', () => {
  it('finds the addresses in messages that it sent, and in those that were refused', { timeout: 180_000 }, async () => {
    const database = await newDatabase('postgres');
    const old = await ownServe(database, {}, { main: await buildReleased() });
    const { smtp } = await withChannels(old.api);
    const flow = approval({ settings: ALL_CHANNELS });
    await old.api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
    await old.api.untilIdle();
    smtp.onRecipient = (done) => done(smtpError(550, '<finance@example.com> is unknown'));
    await old.api.publish(flow.task('created', 2, PEOPLE.finance));
    await old.api.untilJobs({ jobType: 'message_send', status: 'success' }, 3);
    await old.api.untilJobs({ jobType: 'message_send', status: 'retrying' });
    await old.api.delete(`${RECIPIENTS}/${PEOPLE.finance}`);
    await old.kill('SIGTERM');

    const bus = await ownBus({ database, role: 'api' });
    const markers = ['finance@', '13800000003'];
    expect(await placesWith(bus, markers)).toEqual(
      expect.arrayContaining(['job_history finance@', 'job_history 13800000003']),
    );
    expect(await bus.admin.post(`${RECIPIENTS}/${PEOPLE.finance}/erase`, {})).toMatchObject({ erased: { jobs: 4 } });
    expect(await placesWith(bus, markers)).toEqual([]);
  });

  it('empties the fixture of format 12 of its recipient', async () => {
    const bus = await ownBus({ database: await loadDump('format-12'), role: 'api' });
    expect(await placesWith(bus, ['manager@'])).toEqual(['pg_dump manager@', 'recipients manager@']);
    await bus.admin.post(`${RECIPIENTS}/${PEOPLE.manager}/erase`, {});
    expect(await placesWith(bus, ['manager@'])).toEqual([]);
  });
});

describeWith(['initdb', 'pg_dump'], 'an erasure beside other work', () => {
  it('finds a chat message that a worker is about to store', async () => {
    const bus = await ownBus({ database: await newDatabase('postgres') });
    const { connector } = await withChat(bus.admin, 'feishuApp');
    const session = new pg.Client(bus.database);
    await session.connect();
    onTestFinished(() => session.end());
    const untilWaiting = (count, isOver = () => false) =>
      until(async () => isOver() || (await bus.sql(WAITING)).length >= count);

    // The worker takes this lock when it has read the chat id, and before it stores that.
    await session.query('select pg_advisory_lock(hashtextextended($1, 0))', [`chat ${connector.id} uinitiator`]);
    const flow = approval({ settings: IN_CHAT });
    await bus.admin.publish([flow.created(), flow.ended('approved')]);
    await untilWaiting(1);
    let isErased = false;
    const erasing = bus.admin.post(`${RECIPIENTS}/${PEOPLE.initiator}/erase`, {}).finally(() => {
      isErased = true;
    });
    await untilWaiting(2, () => isErased);
    await session.query('select pg_advisory_unlock_all()');
    await erasing;
    await bus.parts.drain();
    expect(await placesWith(bus, ['UINITIATOR', 'UMANAGER'])).toEqual(['pg_dump UMANAGER', 'recipients UMANAGER']);
  });
});
