import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { text } from '../../base/text.ts';
import { headerValue } from '../../outbound/fields.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import type { SmsProvider } from './provider.ts';

const CONTENT_SID = /^HX[\da-f]{32}$/i;
const MESSAGING_SERVICE_SID = /^MG[\da-f]{32}$/i;
/** A revoked token, an account that is suspended, and the daily cap. */
const ACCOUNT_WIDE_ERRORS = [20003, 20005, 10001, 90010, 30002, 63038];

const settings = {
  from: setting(storedText(64).min(1), text('From number', '发送号码')),
  accountSid: credential(z.string().trim().regex(/^\w+$/), 'Account SID'),
  authToken: credential(headerValue, 'Auth Token'),
};

export const twilio: SmsProvider<ConfigOf<typeof settings>, CredentialsOf<typeof settings>> = {
  endpoint: 'https://api.twilio.com/',
  settings,
  // Not a valid number, opted out, and not a mobile.
  badNumber: /^(21211|21610|21614)$/,

  // Without a plus, Twilio would guess the country.
  formatNumber: (to) => (to.startsWith('+') ? to : undefined),

  /** The template is a Content SID, or else the text itself. Either has its variables as `{{1}}`, `{{2}}`. */
  buildRequest(url, { from }, { accountSid, authToken }, { to, template, params }) {
    url.pathname = `${url.pathname.replace(/\/$/, '')}/2010-04-01/Accounts/${accountSid}/Messages.json`;
    const variables = Object.fromEntries(params.map(([, value], index) => [index + 1, value]));
    const content: Record<string, string> = CONTENT_SID.test(template)
      ? { ContentSid: template, ContentVariables: JSON.stringify(variables) }
      : { Body: template.replace(/\{\{(\d+)\}\}/g, (written, number) => variables[number] ?? written) };
    const sender = MESSAGING_SERVICE_SID.test(from) ? 'MessagingServiceSid' : 'From';
    return {
      headers: {
        'Content-Type': 'application/x-www-form-urlencoded',
        Authorization: `Basic ${Buffer.from(`${accountSid}:${authToken}`).toString('base64')}`,
      },
      body: new URLSearchParams({ To: to, [sender]: from, ...content }).toString(),
    };
  },

  parseReply(body) {
    const reply = JSON.parse(body);
    if (reply.sid) return { ok: reply.status !== 'failed', code: reply.error_code, message: reply.error_message };
    const { code, message } = reply;
    return code ? { ok: false, code, message, blocksAll: ACCOUNT_WIDE_ERRORS.includes(code) } : undefined;
  },
};
