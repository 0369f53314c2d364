import type { Identify } from '../access/authenticate.ts';
import type { FindConnectorUsers } from '../connectors/connector.ts';
import type { Core } from '../core.ts';
import type { Publisher } from '../events/publish.ts';
import type { Feature } from '../feature.ts';
import type { HostPort } from '../host/host.ts';
import { eventsRoute } from './events-route.ts';
import { Followers } from './followers.ts';
import { HealthNotes } from './health.ts';
import { OpenSources } from './open.ts';
import { callSource } from './port.ts';
import { findSourcesUsing, type SourceResource, sourceResource } from './resource.ts';
import { sourceRoutes } from './routes.ts';
import { createIdentifier } from './sign-in.ts';
import type { SourceTypes } from './types.ts';

export interface Sources extends Feature {
  resource: SourceResource;
  call: HostPort['call'];
  identify: Identify;
}

export function sourcesFeature(
  core: Core,
  types: SourceTypes,
  publisher: Publisher,
  otherUsers: FindConnectorUsers[],
): Sources {
  const { db, intakeDb, reader, importReader, log, settings } = core;
  const sources = new OpenSources(intakeDb, core.cipher, core.endpoints, types);
  const [health, resource] = [new HealthNotes(db), sourceResource(core, types, otherUsers)];
  const following = { db, publisher, reader, importReader, health, log, timeoutMs: settings.deliveryTimeoutMs };
  return {
    resource,
    call: (request) => callSource(sources, health, request),
    identify: createIdentifier(sources),
    loops: [new Followers(following, sources, settings.leaseMs)],
    connectorUsers: [findSourcesUsing],
    routes: [...sourceRoutes(core, sources, resource), eventsRoute(sources, health, publisher)],
  };
}
