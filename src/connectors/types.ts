import type { ConnectorType } from './connector.ts';
import { httpConnector } from './http/type.ts';

export const CONNECTOR_TYPES = {
  http: httpConnector,
  webhook: httpConnector,
} satisfies Record<string, ConnectorType>;

export type ConnectorTypeName = keyof typeof CONNECTOR_TYPES;
export const CONNECTOR_TYPE_NAMES = Object.keys(CONNECTOR_TYPES) as ConnectorTypeName[];

export function typeOf(connector: { type: string }): ConnectorType {
  return CONNECTOR_TYPES[connector.type as ConnectorTypeName];
}
