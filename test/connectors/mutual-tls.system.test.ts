import { createPrivateKey } from 'node:crypto';
import { beforeAll, describe, expect, it } from 'vitest';
import { receiver, useBus } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { CONNECTORS } from '../support/client.js';
import { describeWith } from '../support/needs.js';

const DAY_MS = 24 * 60 * 60 * 1000;

describeWith(['openssl'], 'a private authority and mutual TLS', () => {
  const bus = useBus();
  let [authority, stranger] = [];
  beforeAll(() => {
    [authority, stranger] = [newAuthority(), newAuthority('Another authority')];
  });

  async function startBank(version = 'TLSv1.3') {
    const tls = { ...authority.issue('bank'), ca: authority.cert, minVersion: version, maxVersion: version };
    const bank = await receiver((_request, { socket }) => ({ body: socket.getPeerCertificate().subject.CN }), {
      ...tls,
      requestCert: true,
      rejectUnauthorized: true,
    });
    return Object.assign(bank, { url: `https://127.0.0.1:${bank.port}` });
  }
  const fieldsOf = (baseUrl, client, caCert = authority.cert) => ({
    ...{ name: 'bank', code: crypto.randomUUID(), type: 'http' },
    config: { baseUrl, caCert },
    credentials: client && { clientCert: client.cert, clientKey: client.key },
  });
  async function deliver(fields) {
    const api = await bus.tenant();
    await api.subscribe('/pay', { connectorId: (await api.post(CONNECTORS, fields)).id, maxAttempts: 1 });
    await api.publish();
    return (await api.untilRecords())[0];
  }

  describe.each(['TLSv1.2', 'TLSv1.3'])('under %s', (version) => {
    it('each connector signs in as itself, also to one server', async () => {
      const bank = await startBank(version);
      for (const name of ['payroll', 'treasury']) {
        const record = await deliver(fieldsOf(bank.url, authority.issue(name)));
        expect(record).toMatchObject({ status: 'success', responseBody: name });
      }
    });

    it.each([
      ['no certificate', () => [undefined]],
      ["another authority's certificate", () => [stranger.issue('payroll')]],
      ['no trust in the server', () => [authority.issue('payroll'), null]],
      ['trust in another authority', () => [authority.issue('payroll'), stranger.cert]],
    ])('with %s, nothing is sent and nothing is in doubt', async (_name, settings) => {
      const bank = await startBank(version);
      await deliver(fieldsOf(bank.url, authority.issue('a neighbour')));
      expect(await deliver(fieldsOf(bank.url, ...settings()))).toMatchObject({
        deadReason: 'exhausted',
        mayHaveArrived: false,
        errorMessage: expect.stringMatching(/^Not sent/),
      });
      expect(bank.requests).toHaveLength(1);
    });
  });

  it.each([
    ['Windows line ends and a BOM', (pem) => `\ufeff${pem.replaceAll('\n', '\r\n')}`],
    ['one line', (pem) => pem.replaceAll('\n', ' ')],
    ['escaped line ends', (pem) => pem.replaceAll('\n', '\\n')],
    ['the notes of a PKCS#12 export', (pem) => `Bag Attributes\n    friendlyName: bank-1\n${pem}`],
  ])('reads PEM with %s', async (_name, change) => {
    const [bank, { cert, key }] = [await startBank(), authority.issue('payroll')];
    const fields = fieldsOf(bank.url, { cert: change(cert), key: change(key) }, change(authority.cert));
    expect(await deliver(fields)).toMatchObject({ status: 'success' });
  });

  it('checks a certificate against its key on saving, and never shows a key', async () => {
    const [api, client, url] = [await bus.tenant(), authority.issue('payroll'), 'https://127.0.0.1:9'];
    const encrypted = createPrivateKey(client.key).export({
      ...{ type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'word' },
    });
    for (const [wrong, path, message] of [
      [{ key: authority.key }, 'credentials.clientKey', 'is not the key'],
      [{ key: undefined }, 'credentials.clientKey', 'is required'],
      [{ key: encrypted }, 'credentials.clientKey', 'passphrase'],
      [{ cert: client.cert.slice(0, 300) }, 'credentials.clientCert', 'whole PEM'],
    ]) {
      expect((await api.request('POST', CONNECTORS, fieldsOf(url, { ...client, ...wrong }))).issues).toEqual([
        { path, message: expect.stringContaining(message) },
      ]);
    }

    const saved = await api.post(CONNECTORS, fieldsOf(url, client, authority.cert + authority.key));
    expect(Math.round((Date.parse(saved.certExpiresAt) - Date.now()) / DAY_MS)).toBe(90);
    expect(JSON.stringify([saved, await api.get('/api/access/audit')])).not.toContain('PRIVATE KEY');
    expect(await api.request('PUT', `${CONNECTORS}/${saved.id}`, { config: { caCert: stranger.cert } })).toMatchObject({
      issues: [{ path: 'credentials' }],
    });
  });

  it('warns of a certificate that ends within 14 days, until it is replaced', async () => {
    const [api, hook] = [await bus.tenant(), await receiver()];
    const { id: connectorId } = await api.post(CONNECTORS, fieldsOf(hook.url, undefined, null));
    await api.post('/api/workflows/alerts', { name: 'ops', connectorId, locale: 'en' });
    await api.post(CONNECTORS, fieldsOf('https://127.0.0.1:9', authority.issue('later', 15)));
    const { id, certExpiresAt } = await api.post(
      CONNECTORS,
      fieldsOf('https://127.0.0.1:9', authority.issue('soon', 13)),
    );
    await hook.untilRequests(1);
    const { cert: clientCert, key: clientKey } = authority.issue('renewed');
    await api.put(`${CONNECTORS}/${id}`, { credentials: { clientCert, clientKey } });
    expect((await hook.untilRequests(2)).map(({ json }) => json)).toMatchObject([
      { status: 'firing', target: `certificate:${id}`, certExpiresAt },
      { status: 'recovered', target: `certificate:${id}` },
    ]);
  });
});
