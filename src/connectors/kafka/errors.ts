// What a Kafka broker's error means for a message.
import { failure, type Outcome } from '../../outbound/outcome.ts';

export interface KafkaError {
  /** As in Kafka's protocol guide, such as `MESSAGE_TOO_LARGE`. */
  name: string;
  message: string;
}

/** A broker gives these before it appends, for a fault of one message or one topic. */
const OWN_FAULTS = [
  'CORRUPT_MESSAGE',
  'INVALID_RECORD',
  'INVALID_TIMESTAMP',
  'INVALID_TOPIC_EXCEPTION',
  'MESSAGE_TOO_LARGE',
  'RECORD_LIST_TOO_LARGE',
  'TOPIC_AUTHORIZATION_FAILED',
  'UNSUPPORTED_FOR_MESSAGE_FORMAT',
];
/** These too, but for the state of the cluster. */
const CLUSTER_FAULTS = ['CLUSTER_AUTHORIZATION_FAILED', 'INVALID_REQUIRED_ACKS', 'NOT_ENOUGH_REPLICAS'];

/**
 * Any other error may follow the append, while the broker waits for its replicas. That includes
 * NOT_LEADER_OR_FOLLOWER and UNKNOWN_TOPIC_OR_PARTITION.
 */
export function outcomeOfProduceError(error: KafkaError): Outcome {
  if (OWN_FAULTS.includes(error.name)) return outcomeOf('refused', 'The broker answered', error, false);
  if (CLUSTER_FAULTS.includes(error.name)) return outcomeOf('refused', 'The broker answered', error, true);
  return outcomeOf('unknown', 'Sent, but the broker answered', error, true);
}

/** For an error in the search for a partition's leader, when no message has been written. */
export function outcomeOfMetadataError(error: KafkaError): Outcome {
  return [...OWN_FAULTS, 'UNKNOWN_TOPIC_OR_PARTITION'].includes(error.name)
    ? outcomeOf('refused', 'The broker answered', error, false)
    : outcomeOf('notSent', 'Not sent: the broker answered', error, true);
}

function outcomeOf(
  kind: Outcome['kind'],
  lead: string,
  { name, message }: KafkaError,
  blamesReceiver: boolean,
): Outcome {
  return { ...failure(kind, `kafka_${name.toLowerCase()}`, `${lead} ${name}: ${message}`), blamesReceiver };
}
