// Notifications by mail, to a real SMTP server that sometimes refuses a mail, or takes it and says nothing.
import { once } from 'node:events';
import { simpleParser } from 'mailparser';
import { SMTPServer } from 'smtp-server';
import { PEOPLE } from '../../support/approval.js';
import { CONNECTORS } from '../../support/client.js';
import { everyNotification } from '../events.js';
import { Observer, VERY_UNRELIABLE } from '../observer.js';

export async function openMail(seed) {
  const observer = new Observer({ refuse: VERY_UNRELIABLE.refuse, hang: VERY_UNRELIABLE.hang }, seed, 'mail');
  const server = new SMTPServer({
    disabledCommands: ['STARTTLS', 'AUTH'],
    disableReverseLookup: true,
    closeTimeout: 1,
    async onData(stream, { envelope }, done) {
      const [userId] = envelope.rcptTo[0].address.split('@');
      // A mail that is cut off has not arrived.
      const mail = await simpleParser(stream).catch(() => undefined);
      if (!mail) return;
      const reaction = observer.receive(`${/purchase-(\d+)/.exec(mail.subject)?.[1]} to ${userId}`);
      if (reaction === 'accept') done();
      if (reaction === 'refuse') done(Object.assign(new Error('Try again later'), { responseCode: 451 }));
    },
  });
  server.on('error', () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    name: 'mail',
    observer,
    async start(anyWorker) {
      const { api } = anyWorker();
      const config = { host: '127.0.0.1', port: server.server.address().port, from: 'bus@example.com' };
      const connector = { name: 'mail', code: 'mail', type: 'email', config, timeoutMs: 2500, cooldownSec: 1 };
      const { id: emailConnectorId } = await api.post(CONNECTORS, connector);
      await api.put('/api/workflows/notification-policy', { emailConnectorId });
      const recipients = Object.values(PEOPLE).map((userId) => ({ userId, email: `${userId}@example.com` }));
      await api.put('/api/workflows/recipients', recipients);
    },
    expected: everyNotification,
    jobs: () => ({
      key: `event.instance_id || ' to ' || (job.payload -> 'addressee' ->> 'userId')`,
      where: `job.job_type = 'message_send'`,
    }),
    close: () => new Promise((resolve) => server.close(resolve)),
  };
}
