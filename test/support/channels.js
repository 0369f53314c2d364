import { PEOPLE } from './approval.js';
import { CONNECTORS } from './client.js';
import { startSmtp } from './smtp.js';
import { startVendor } from './vendors.js';

/** Gives a tenant a mail server, an SMS provider, and an address and a number for each of the people. */
export async function withChannels(api, provider = 'aliyun') {
  const [smtp, sms] = [await startSmtp(), await startVendor(provider)];
  const emailConnectorId = (await api.post(CONNECTORS, smtp.connector)).id;
  const smsConnectorId = (await api.post(CONNECTORS, sms.connector)).id;
  await api.put('/api/workflows/notification-policy', { emailConnectorId, smsConnectorId });
  await api.put('/api/workflows/sms-templates/7', { providerTemplate: 'SMS_7', params: ['title', 'status'] });
  await api.put(
    '/api/workflows/recipients',
    Object.entries(PEOPLE).map(([name, userId]) => ({
      userId,
      email: `${name}@example.com`,
      phone: `+86 138 0000 000${userId}`,
    })),
  );
  return { smtp, sms, emailConnectorId, smsConnectorId };
}
