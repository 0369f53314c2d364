import { afterAll, beforeAll, expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { CONNECTORS } from '../support/client.js';
import { describeWith } from '../support/needs.js';
import { MAILBOX, POSTFIX_NEEDS, startPostfix } from '../support/postfix.js';

describeWith([...POSTFIX_NEEDS, 'openssl'], 'mail through Postfix', () => {
  const bus = useBus({ retryBaseMs: 600_000 });
  let postfix: Awaited<ReturnType<typeof startPostfix>>;
  let caCert = '';
  let senders = 0;

  beforeAll(async () => {
    const authority = newAuthority();
    const { certFile, keyFile } = authority.issue('relay');
    caCert = authority.cert;
    const tls = { smtpd_tls_security_level: 'may', smtpd_tls_cert_file: certFile, smtpd_tls_key_file: keyFile };
    const received = { smtpd_tls_received_header: 'yes' };
    postfix = await startPostfix({
      plain: {},
      starttls: { ...tls, ...received },
      wrapped: { ...tls, ...received, smtpd_tls_wrappermode: 'yes' },
      insistent: { ...tls, smtpd_tls_security_level: 'encrypt' },
      // It offers STARTTLS, but has no key to go on with.
      broken: { ...tls, smtpd_tls_key_file: certFile },
    });
  });
  afterAll(() => postfix?.stop());

  async function connect(listener, given = {}) {
    const api = await bus.tenant();
    const config = { host: '127.0.0.1', port: postfix.ports[listener], from: `bus${++senders}@corp.test`, ...given };
    if (config.caCert) config.caCert = caCert;
    const { id } = await api.post(CONNECTORS, { name: 'mail', code: 'mail', type: 'email', config });
    return { api, id, from: config.from, test: () => api.post(`${CONNECTORS}/${id}/test`, { to: MAILBOX }) };
  }

  it.each([
    ['plain', {}, /^from corp\.test .* with ESMTP /],
    ['plain', { clientName: 'bus.corp.test' }, /^from bus\.corp\.test /],
    ['starttls', { caCert: true }, /using TLS/],
    ['starttls', { caCert: true, tls: 'required' }, /using TLS/],
    ['wrapped', { caCert: true, secure: true }, /using TLS/],
    ['starttls', { tls: 'off' }, / with ESMTP /],
    ['broken', { tls: 'off' }, / with ESMTP /],
  ])('on its %s port, with %j, arrives', async (listener, config, received) => {
    const { from, test } = await connect(listener, config);
    expect(await test()).toMatchObject({ ok: true, error: null });
    expect((await postfix.untilMail(from)).headers.get('received')).toMatch(received);
  });

  it.each([
    ['plain', { clientName: '[127.0.0.1]' }, 'smtp_554', /clientName/],
    ['plain', { from: 'bus@intranet' }, 'smtp_504', /clientName/],
    ['plain', { tls: 'required' }, 'smtp_502', /caCert.* tls /],
    ['starttls', {}, 'tls_failed', /certificate.*caCert.* tls /],
    ['wrapped', { secure: true }, 'tls_failed', /certificate.*caCert/],
    ['broken', {}, 'smtp_454', /caCert.* tls /],
    ['insistent', { tls: 'off' }, 'smtp_530', /caCert.* tls /],
  ])('on its %s port, with %j, fails as %s and names the setting', async (listener, config, errorCode, error) => {
    const { test } = await connect(listener, config);
    expect(await test()).toMatchObject({ ok: false, errorCode, error: expect.stringMatching(error) });
  });

  it.each([
    ['an unknown mailbox', {}, 'gone@corp.test', 'dead', false],
    ['a domain that it does not relay to', {}, 'manager@elsewhere.test', 'retrying', true],
    ['a refused sender', { from: 'banned@corp.test' }, MAILBOX, 'retrying', true],
    ['a refused greeting', { clientName: 'bus' }, MAILBOX, 'retrying', true],
  ])('tells whether the connector is at fault for %s', async (_name, config, email, status, failing) => {
    const { api, id } = await connect('plain', config);
    await api.put('/api/workflows/notification-policy', { emailConnectorId: id });
    await api.put(`/api/workflows/recipients/${PEOPLE.manager}`, { email });
    for (let sent = 0; sent < 3; sent++) {
      const flow = approval({ settings: { notifyChannels: { email: true } } });
      await api.publish([flow.created(), flow.task('created', 1, PEOPLE.manager)]);
    }
    await api.untilJobs({ jobType: 'message_send', status }, 3);
    expect(await api.get(`${CONNECTORS}/${id}`)).toMatchObject({ failing });
  });
});
