// Shows a connector's name from its id, and lets a form choose a connector.

import type { ReactNode } from 'react';
import { PATHS, useAllRows, useApi } from '../api.ts';
import { locale, t } from '../language.ts';
import { useCan, useMe } from '../session.ts';
import type { Connector, ConnectorType } from '../types.ts';
import type { Query } from '../url-state.ts';
import { getLabel } from '../words.ts';
import { type ControlProps, RowSelect } from './inputs.tsx';
import { useFormTenant } from './tenants.tsx';

export function useConnectorTypes(): ConnectorType[] {
  const path = useCan()('workflow:connector:view') && PATHS.connectorTypes;
  return useApi<ConnectorType[]>(path, {}, { live: false }).data ?? [];
}

export function useConnectorType(name: string | undefined): ConnectorType | undefined {
  return useConnectorTypes().find((type) => type.name === name);
}

export function labelTypes(types: Pick<ConnectorType, 'name' | 'label'>[]): Record<string, string> {
  return Object.fromEntries(types.map(({ name, label }) => [name, label[locale]]));
}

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
  kinds,
  ...control
}: ControlProps<number | null> & { kinds: Connector['kind'][]; placeholder?: string }): ReactNode {
  const [tenantId, { platform }, labels] = [useFormTenant(), useMe(), labelTypes(useConnectorTypes())];
  const options = useConnectors({ tenantId })
    .filter((connector) => !platform || tenantId !== undefined || connector.tenantId === null)
    .filter(({ kind }) => kinds.includes(kind))
    .map(({ id, name, type }) => ({ value: id, label: `${name} · ${getLabel(labels, type)}` }));
  const none = t('There is no connector of this kind yet.', '还没有此类连接器。');
  return <RowSelect {...control} options={options} notFoundContent={none} />;
}
