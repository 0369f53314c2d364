import { describe, expect, it } from 'vitest';
import { parseSettings } from './settings.ts';
import { ConnectorTypes } from './types.ts';

const LOGIN = { username: 'bus', password: 'secret' };
const CONFIG = { rabbitmq: { host: 'mq.example' }, kafka: { brokers: ['k.example:9092'], saslMechanism: 'PLAIN' } };

const types = new ConnectorTypes();
const parse = (type, config, credentials = LOGIN) =>
  parseSettings(types.find(type), { ...CONFIG[type], ...config }, credentials);
const resolve = (type, name, config) =>
  types.find(type).resolve(parse(type, config).config, name, { field: 'url', isShared: false }).href;

describe("a broker's settings", () => {
  it.each([
    ['rabbitmq', { host: undefined }, LOGIN, 'config.host'],
    ['rabbitmq', { host: 'amqp://mq.example' }, LOGIN, 'config.host'],
    ['rabbitmq', { host: 'fe80::1%eth0' }, LOGIN, 'config.host'],
    ['rabbitmq', { exchange: '审'.repeat(86) }, LOGIN, 'config.exchange'],
    ['rabbitmq', {}, { username: 'bus' }, 'credentials.password'],
    ['kafka', { brokers: [] }, LOGIN, 'config.brokers'],
    ['kafka', { brokers: ['k.example'] }, LOGIN, 'config.brokers[0]'],
    ['kafka', { brokers: ['k.example:65536'] }, LOGIN, 'config.brokers[0]'],
    ['kafka', { brokers: [':9092'] }, LOGIN, 'config.brokers[0]'],
    ['kafka', { saslMechanism: '' }, LOGIN, 'config.saslMechanism'],
    ['kafka', {}, { password: 'secret' }, 'credentials.username'],
  ])('%s refuses %j with %j', (type, config, credentials, path) => {
    expect(() => parse(type, config, credentials)).toThrow(
      expect.objectContaining({ issues: [expect.objectContaining({ path })] }),
    );
  });

  it('give a URL that names the broker', () => {
    expect(resolve('rabbitmq', 'a/b')).toBe('amqp://mq.example:5672/%2F//a%2Fb');
    expect(resolve('rabbitmq', 'a', { host: '127.1', tls: true, exchange: 'x' })).toBe(
      'amqps://127.0.0.1:5671/%2F/x/a',
    );
    expect(resolve('kafka', 'a.b', { brokers: ['[::1]:9093'] })).toBe('kafka://[::1]:9093/a.b');
  });

  it.each(['', '..', 'a?b=c', 'https://erp.example/', 'a\nb', 'x'.repeat(256)])('lead nowhere for %j', (name) => {
    expect(() => resolve('rabbitmq', name)).toThrow('must be a routing key');
    expect(() => resolve('kafka', name)).toThrow('must be a topic');
  });

  it("keep Kafka's own topics out of reach", () => {
    expect(() => resolve('kafka', '__consumer_offsets')).toThrow('must be a topic');
  });
});
