// Loopback stand-ins for the outside systems: receivers, a chat bot and app, an SMS provider and a mail server.

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { generateSecret } from '../../subscriptions/secrets.ts';
import { createVerifyingReceiver, describeDelivery } from '../listen.ts';
import { closeServer, listenOn } from '../server.ts';
import type { Print } from './chat-app.ts';
import { ChatAppStandIn } from './chat-app.ts';

export interface StandIns {
  secret: string;
  /** A receiver at `/200` answers 200, and so on. */
  receiverUrl: string;
  vendorUrl: string;
  smtpPort: number;
  chatApp: ChatAppStandIn;
  chatUrl: string;
  close(): Promise<void>;
}

const STATUS_NOTES: Record<number, string> = {
  422: ' → refused with 422, so it will be retried',
  500: ' → answered 500, so it is unconfirmed and waits for a person',
};

export async function startStandIns(print: Print): Promise<StandIns> {
  const secret = generateSecret();
  const receiver = createVerifyingReceiver(secret, (delivery) => {
    const status = Number(delivery.request.url?.slice(1));
    print('webhook', describeDelivery(delivery) + (STATUS_NOTES[status] ?? ''));
    return status;
  });

  const vendors = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://vendor');
    const body = JSON.parse((await text(request)) || '{}');
    if (pathname === '/bot') print('group bot', body.card.header.title.content);
    else if (pathname === '/sms') {
      print('SMS', `${searchParams.get('PhoneNumbers')} ${searchParams.get('TemplateParam')}`);
    } else if (pathname === '/listener') print('listener', `${body.listenerEvent} of ${body.nodeKey}`);
    else if (request.method !== 'HEAD') print('ERP', `${pathname} ${JSON.stringify(body)}`);
    response.end('{"code":0,"Code":"OK"}');
  });

  const smtp = new SMTPServer({
    authOptional: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 1,
    onData(stream, { envelope }, done) {
      print('email', `to ${envelope.rcptTo[0]?.address}`);
      stream.on('end', done).on('error', done).resume();
    },
  });
  await once(smtp.listen(0, '127.0.0.1'), 'listening');

  const chatApp = new ChatAppStandIn(secret, print);
  return {
    secret,
    chatApp,
    chatUrl: await listenOn(chatApp.server, '127.0.0.1', 0),
    receiverUrl: await listenOn(receiver, '127.0.0.1', 0),
    vendorUrl: await listenOn(vendors, '127.0.0.1', 0),
    smtpPort: (smtp.server.address() as AddressInfo).port,
    async close() {
      await Promise.all([
        closeServer(receiver),
        closeServer(vendors),
        closeServer(chatApp.server),
        new Promise<void>((resolve) => smtp.close(resolve)),
      ]);
    },
  };
}
