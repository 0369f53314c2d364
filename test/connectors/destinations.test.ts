import { describe } from 'vitest';
import { receiver } from '../support/bus.js';
import { CHAT_APPS, startChatApp } from '../support/chat-apps.js';
import { MARK, PEER_HOST, useContract } from '../support/destination-contract.js';
import { describeStore } from '../support/needs.js';
import { reset } from '../support/server.js';
import { smtpError, startSmtp } from '../support/smtp.js';
import { startVendor, VENDOR_SECRET, VENDORS } from '../support/vendors.js';

const atPeerHost = (connector) => JSON.parse(JSON.stringify(connector).replaceAll('127.0.0.1', PEER_HOST));

function httpPeer(server, connector, refusal) {
  return {
    connector: atPeerHost(connector),
    port: server.port,
    secrets: [VENDOR_SECRET],
    count: () => server.requests.filter(({ url, body }) => (url + body).includes(MARK)).length,
    stop: server.close,
    refuse: () => Object.assign(server, { answer: refusal }),
    hangUp: () => Object.assign(server, { answer: reset }),
  };
}

async function startHttp() {
  const server = await receiver();
  const config = { baseUrl: server.url, authType: 'bearer' };
  const connector = { name: 'erp', code: 'erp', type: 'http', config, credentials: { token: VENDOR_SECRET } };
  return { ...httpPeer(server, connector, ({ headers }) => ({ status: 400, body: headers })), url: '/events' };
}

async function startVendorPeer(name) {
  const server = await startVendor(name);
  const message = { to: '+8613800138000', sms: { template: MARK, params: [] } };
  return { ...httpPeer(server, server.connector, () => VENDORS[name].refusal), message };
}

async function startChatPeer(type) {
  const app = await startChatApp(type);
  const { answer } = app;
  // Its token is still given.
  const onSend = (other) => () =>
    Object.assign(app, {
      answer: (request, response) => (request.body.includes(MARK) ? other : answer)(request, response),
    });
  const deduplicates = type === 'feishuApp' || type === 'wecomApp';
  return {
    ...httpPeer(app, app.connector),
    message: { to: 'UME' },
    deduplicates,
    refuse: onSend(() => CHAT_APPS[type].refusal),
    hangUp: onSend(reset),
  };
}

async function startMail() {
  const smtp = await startSmtp();
  return {
    connector: atPeerHost(smtp.connector),
    port: smtp.connector.config.port,
    secrets: [smtp.connector.credentials.password],
    message: { to: 'me@example.com' },
    count: () => smtp.mails.filter(({ subject }) => subject === MARK).length,
    stop: smtp.close,
    refuse: () => Object.assign(smtp, { onRecipient: (done) => done(smtpError(450, 'mailbox busy')) }),
    hangUp: () => Object.assign(smtp, { onMail: smtp.cut }),
  };
}

// The brokers pass the same contract in their own files.
describeStore('the contract of a destination', () => {
  const addCases = useContract();
  describe('http', () => addCases(startHttp));
  describe('email', () => addCases(startMail));
  describe.each(Object.keys(VENDORS))('%s', (name) => addCases(() => startVendorPeer(name)));
  describe.each(Object.keys(CHAT_APPS))('%s', (type) => addCases(() => startChatPeer(type)));
});
