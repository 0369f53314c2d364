// `zenith-bus/connector`: what a connector type from outside the package is made of. See docs/connector-types.md.
export { z } from 'zod';
export { invalidField } from './base/errors.ts';
export { text } from './base/text.ts';
export { ConnectorContract, type Peer } from './connector-contract.ts';
export { type Broker, type BrokerMessage, delivered } from './connectors/broker/destination.ts';
export { Pool, type Session } from './connectors/broker/pool.ts';
export { type BrokerConfig, type BrokerType, brokerConnector } from './connectors/broker/type.ts';
export type { Connector } from './connectors/connector.ts';
export { type ConfigOf, type CredentialsOf, credential, setting } from './connectors/description.ts';
export type { ConnectorType, Destination, Target } from './connectors/destination.ts';
export { buildServerUrl, hostnameField, portField } from './connectors/hostname.ts';
export type { Message } from './connectors/message.ts';
export { httpUrl } from './outbound/fields.ts';
export { failure, type Outcome, SendError } from './outbound/outcome.ts';
