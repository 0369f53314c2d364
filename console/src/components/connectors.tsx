// Shows a connector's name from its id, and lets a form choose a connector.
import type { ReactNode } from 'react';
import { BOT_NAMES, type BotName } from '../../../src/connectors/bots/names.ts';
import { PATHS, useAllRows } from '../api.ts';
import { t } from '../language.ts';
import { useCan, useMe } from '../session.ts';
import type { Connector, ConnectorTypeName } from '../types.ts';
import type { Query } from '../url-state.ts';
import { CHAT_APPS, CONNECTOR_TYPES, getLabel } from '../words.ts';
import { type ControlProps, RowSelect } from './inputs.tsx';
import { useFormTenant } from './tenants.tsx';

export const HTTP_CONNECTORS: ConnectorTypeName[] = ['http', 'webhook'];

export const BROKER_CONNECTORS: ConnectorTypeName[] = ['rabbitmq', 'kafka'];

export const BOT_CONNECTORS = Object.keys(BOT_NAMES) as BotName[];

export const CHAT_CONNECTORS = Object.keys(CHAT_APPS) as (keyof typeof CHAT_APPS)[];

function useConnectors(query?: Query): Connector[] {
  return useAllRows(useCan()('workflow:connector:view') && PATHS.connectors, query);
}

export function useConnector(id: number | null | undefined): Connector | undefined {
  return useConnectors().find((connector) => connector.id === id);
}

export function ConnectorName({ id }: { id: number }): ReactNode {
  return useConnector(id)?.name ?? `#${id}`;
}

export function ConnectorSelect({
  types,
  ...control
}: ControlProps<number | null> & { types: ConnectorTypeName[]; placeholder?: string }): ReactNode {
  const [tenantId, { platform }] = [useFormTenant(), useMe()];
  const options = useConnectors({ tenantId })
    .filter((connector) => !platform || tenantId !== undefined || connector.tenantId === null)
    .filter(({ type }) => types.some((wanted) => wanted === type))
    .map(({ id, name, type }) => ({ value: id, label: `${name} · ${getLabel(CONNECTOR_TYPES, type)}` }));
  const none = t('There is no connector of this kind yet.', '还没有此类连接器。');
  return <RowSelect {...control} options={options} notFoundContent={none} />;
}
