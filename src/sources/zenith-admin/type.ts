import type { Abilities, SourceType } from '../type.ts';
import { ZenithAdmin } from './engine.ts';
import { type ZenithAdminConfig, type ZenithAdminCredentials, zenithAdminSettings } from './settings.ts';
import { isLoginToken, PAGE_PERMISSIONS } from './users.ts';

export const zenithAdminSource: SourceType<ZenithAdminConfig, ZenithAdminCredentials> = {
  name: 'zenithAdmin',
  label: 'Zenith Admin',
  settings: zenithAdminSettings,
  abilities: ({ appUrl, timeZone, servesSubscriptionPage }, { jwtSecret }) => ({
    writes: jwtSecret ? ['actOnTask', 'startWorkflow'] : [],
    links: appUrl ? linksUnder(`${appUrl.replace(/\/+$/, '')}/workflow`) : {},
    timeZone,
    grants: servesSubscriptionPage ? [...PAGE_PERMISSIONS] : [],
  }),
  mayHaveIssued: isLoginToken,
  open: (source, api) => new ZenithAdmin(source, api),
};

function linksUnder(base: string): Abilities['links'] {
  return {
    task: `${base}/pending?instanceId={instanceId}&taskId={taskId}`,
    cc: `${base}/cc?instanceId={instanceId}`,
    instance: `${base}/applications?instanceId={instanceId}`,
  };
}
