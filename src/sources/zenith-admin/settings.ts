import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { timeZone } from '../../api/time.ts';
import { text } from '../../base/text.ts';
import { type ConfigOf, type CredentialsOf, credential, setting } from '../../connectors/description.ts';
import { httpUrl } from '../../outbound/fields.ts';
import type { Source } from '../type.ts';

export const zenithAdminSettings = {
  appUrl: setting(blankAsNull(httpUrl).optional(), text('The address that people open', '用户访问的地址'), {
    placeholder: 'https://oa.example.com',
    help: text('Cards and messages link to it.', '卡片和消息会链接到这里。'),
  }),
  timeZone: setting(timeZone.default('Asia/Shanghai'), text('Its APP_TIME_ZONE', '它的 APP_TIME_ZONE')),
  webhookSecret: credential(storedText(256).min(16), text('Webhook secret', 'Webhook 密钥'), {
    help: text(
      'Make one up, of 16 characters or more, and give it to its subscription too.',
      '自行设定，至少 16 个字符，并填入它的事件订阅。',
    ),
  }),
  jwtSecret: credential(storedText(1024).optional(), text('Its JWT_SECRET', '它的 JWT_SECRET'), {
    help: text(
      'With it, the bus can act as any of its users, an administrator too. Without it, cards only link.',
      '填写后，总线能以它的任何用户（包括管理员）的身份操作；不填则卡片只提供链接。',
    ),
  }),
  servesSubscriptionPage: setting(
    z.boolean().default(false),
    text('Its administrators may manage subscriptions here', '允许它的管理员管理这里的订阅'),
    {
      help: text(
        'For its own subscription page, when a proxy points that at the bus.',
        '用于通过反向代理把它的事件订阅页面指向总线。',
      ),
    },
  ),
};

export type ZenithAdminConfig = ConfigOf<typeof zenithAdminSettings>;
export type ZenithAdminCredentials = CredentialsOf<typeof zenithAdminSettings>;
export type ZenithAdminSource = Source<ZenithAdminConfig, ZenithAdminCredentials>;
