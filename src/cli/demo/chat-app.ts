// A stand-in for Slack on loopback. It prints each card, and presses a button as a person would.
import { createHmac } from 'node:crypto';
import { createServer, type Server } from 'node:http';
import { json } from 'node:stream/consumers';
import { unixNow } from '../../outbound/signature.ts';

export type Print = (channel: string, message: string) => void;

interface Card {
  channel: string;
  text: string;
  ts?: string;
  blocks: { type: string; text?: { text: string }; elements?: { action_id: string; value: string }[] }[];
}

export class ChatAppStandIn {
  readonly server: Server;
  readonly cards: Card[] = [];

  constructor(
    private readonly signingSecret: string,
    private readonly print: Print,
  ) {
    this.server = createServer(async (request, response) => {
      const card = (await json(request).catch(() => undefined)) as Card | undefined;
      if (card?.ts)
        print('chat app', `${card.channel}'s card now ends "${card.blocks.at(-1)?.text?.text.split('\n').at(-1)}"`);
      else if (card)
        print(
          'chat app',
          `to ${card.channel}: ${card.text} [${getButtons(card)
            .map((button) => button.action_id)
            .join('] [')}]`.replace(' []', ''),
        );
      response.end(
        JSON.stringify({ ok: true, channel: card?.channel, ts: card?.ts ?? String(card && this.cards.push(card)) }),
      );
    });
  }

  async approve(card: Card, callbackUrl: string, comment: string): Promise<void> {
    this.print('chat app', `${card.channel} presses Approve on ${card.text}`);
    const payload = {
      type: 'block_actions',
      user: { id: card.channel },
      actions: [{ ...getButtons(card)[0], action_ts: String(Date.now()) }],
      state: { values: { comment: { comment: { value: comment } } } },
    };
    const [body, timestamp] = [new URLSearchParams({ payload: JSON.stringify(payload) }).toString(), String(unixNow())];
    const signature = createHmac('sha256', this.signingSecret).update(`v0:${timestamp}:${body}`).digest('hex');
    const headers = { 'X-Slack-Request-Timestamp': timestamp, 'X-Slack-Signature': `v0=${signature}` };
    await fetch(callbackUrl, { method: 'POST', headers, body });
  }
}

function getButtons({ blocks }: Card): { action_id: string; value: string }[] {
  return blocks.find((block) => block.type === 'actions')?.elements ?? [];
}
