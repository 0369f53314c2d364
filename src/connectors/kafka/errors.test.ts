import { expect, it } from 'vitest';
import { outcomeOfProduceError } from './errors.ts';

it.each([
  ['MESSAGE_TOO_LARGE', 'refused'],
  ['TOPIC_AUTHORIZATION_FAILED', 'refused'],
  ['NOT_ENOUGH_REPLICAS', 'refused'],
  ['NOT_ENOUGH_REPLICAS_AFTER_APPEND', 'unknown'],
  ['REQUEST_TIMED_OUT', 'unknown'],
  ['NOT_LEADER_OR_FOLLOWER', 'unknown'],
  ['KAFKA_STORAGE_ERROR', 'unknown'],
  ['UNKNOWN_SERVER_ERROR', 'unknown'],
])('a message answered with %s is %s', (name, kind) => {
  expect(outcomeOfProduceError({ name, message: '' }).kind).toBe(kind);
});
