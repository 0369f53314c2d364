// What a Kafka broker's error means for a message.
import { failure, type Outcome } from '../../outbound/outcome.ts';

export interface KafkaError {
  /** As in Kafka's protocol guide, such as `MESSAGE_TOO_LARGE`. */
  name: string;
  message: string;
}

/** A broker returns these before it appends the message, for a fault of one message or one topic. */
const MESSAGE_FAULTS = [
  'CORRUPT_MESSAGE',
  'INVALID_RECORD',
  'INVALID_TIMESTAMP',
  'INVALID_TOPIC_EXCEPTION',
  'MESSAGE_TOO_LARGE',
  'RECORD_LIST_TOO_LARGE',
  'TOPIC_AUTHORIZATION_FAILED',
  'UNSUPPORTED_FOR_MESSAGE_FORMAT',
];
/** These also come before the append, but concern the whole cluster. */
const CLUSTER_FAULTS = ['CLUSTER_AUTHORIZATION_FAILED', 'INVALID_REQUIRED_ACKS', 'NOT_ENOUGH_REPLICAS'];

/**
 * Any other error may follow the append, while the broker waits for its replicas. That includes
 * NOT_LEADER_OR_FOLLOWER and UNKNOWN_TOPIC_OR_PARTITION.
 */
export function outcomeOfProduceError(error: KafkaError): Outcome {
  if (MESSAGE_FAULTS.includes(error.name)) return buildOutcome('refused', 'The broker answered', error, false);
  if (CLUSTER_FAULTS.includes(error.name)) return buildOutcome('refused', 'The broker answered', error, true);
  return buildOutcome('unknown', 'Sent, but the broker answered', error, true);
}

/** For an error while looking up a partition's leader, before any message has been written. */
export function outcomeOfMetadataError(error: KafkaError): Outcome {
  return [...MESSAGE_FAULTS, 'UNKNOWN_TOPIC_OR_PARTITION'].includes(error.name)
    ? buildOutcome('refused', 'The broker answered', error, false)
    : buildOutcome('notSent', 'Not sent: the broker answered', error, true);
}

function buildOutcome(
  kind: Outcome['kind'],
  prefix: string,
  { name, message }: KafkaError,
  blamesReceiver: boolean,
): Outcome {
  return { ...failure(kind, `kafka_${name.toLowerCase()}`, `${prefix} ${name}: ${message}`), blamesReceiver };
}
