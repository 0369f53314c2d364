import type { FindConnectorUsers } from '../connectors/connector.ts';
import { connectorResource } from '../connectors/resource.ts';
import { connectorRoutes } from '../connectors/routes.ts';
import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { readPolicy } from '../people/directory/policy.ts';
import type { Resources } from './kinds.ts';
import { configRoutes } from './routes.ts';
/** Connectors are saved here, since what may become of one depends on every feature that uses it. */
export function configFeature(core: Core, others: Omit<Resources, 'connectors'>, users: FindConnectorUsers[]): Feature {
  const { apiDb: db, destinations, settings } = core;
  const connectors = connectorResource(core, users);
  const readTenantPhoneRegion = async (tenantId: string): Promise<string> =>
    (await readPolicy(db, tenantId)).phoneRegion;
  return {
    routes: [
      ...connectorRoutes({ db, destinations, settings, readTenantPhoneRegion }, connectors),
      ...configRoutes(db, { ...others, connectors }, core.types),
    ],
  };
}
