// A real RabbitMQ on loopback ports, with an epmd of its own.
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { connect } from 'amqplib';
import { launch, succeed } from './cli.js';
import { serverFolder, unprivileged } from './postgres.js';
import { findProgram } from './programs.js';
import { startTcpProxy } from './proxy.js';
import { freePort, until } from './wait.js';

export const RABBITMQ_PROGRAMS = ['rabbitmq-server', 'rabbitmqctl', 'epmd'];
export const RABBITMQ_LOGIN = { username: 'bus', password: 'rabbit-password-for-tests' };
export const MAX_MESSAGE_BYTES = 100_000;

/** Given `{key, cert}`, it also listens for TLS. */
export async function startRabbitmq(certificate) {
  const folder = serverFolder('zenith-rabbitmq-');
  const [port, tlsPort, epmdPort, nodePort] = [await freePort(), await freePort(), await freePort(), await freePort()];
  const tlsConfig = [
    `listeners.ssl.1 = 127.0.0.1:${tlsPort}`,
    `ssl_options.certfile = ${folder}/cert`,
    `ssl_options.keyfile = ${folder}/key`,
  ];
  const config = [
    `listeners.tcp.1 = 127.0.0.1:${port}`,
    ...(certificate ? tlsConfig : []),
    `default_user = ${RABBITMQ_LOGIN.username}`,
    `default_pass = ${RABBITMQ_LOGIN.password}`,
    `max_message_size = ${MAX_MESSAGE_BYTES}`,
    'disk_free_limit.absolute = 1MB',
  ];
  const files = { 'rabbitmq.conf': `${config.join('\n')}\n`, plugins: '[].', ...certificate };
  for (const [name, content] of Object.entries(files)) writeFileSync(path.join(folder, name), content);

  const env = {
    HOME: folder,
    LC_ALL: 'C.UTF-8',
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: epmdPort,
    // For every Erlang node that the broker and its commands start. Without `+sbwt none` an idle one spins.
    ERL_AFLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none',
    RABBITMQ_NODENAME: 'tests@localhost',
    RABBITMQ_DIST_PORT: nodePort,
    RABBITMQ_CONF_ENV_FILE: `${folder}/none`,
    RABBITMQ_ADVANCED_CONFIG_FILE: `${folder}/none.config`,
    RABBITMQ_CONFIG_FILE: `${folder}/rabbitmq.conf`,
    RABBITMQ_ENABLED_PLUGINS_FILE: `${folder}/plugins`,
    RABBITMQ_MNESIA_BASE: `${folder}/data`,
    RABBITMQ_LOG_BASE: `${folder}/log`,
  };
  const run = (program, ...args) =>
    launch(findProgram(program), args, { env, cwd: folder, detached: true, ...unprivileged() });
  const epmd = run('epmd');
  let server;

  const rabbitmq = {
    port,
    tlsPort,
    proxy: await startTcpProxy(port),
    async start() {
      server = run('rabbitmq-server');
      await server.untilPrinted(/Starting broker\.\.\. completed/, 120_000);
      rabbitmq.model = await until(() => connect({ hostname: '127.0.0.1', port, ...RABBITMQ_LOGIN }));
      rabbitmq.channel = await rabbitmq.model.on('error', () => {}).createChannel();
    },
    /** A queue's declaration reaches the disk only after a while, and a broker that is killed sooner forgets the queue. */
    saveQueues: () => rabbitmq.control('eval', 'mnesia:sync_log().'),
    kill: () => rabbitmq.saveQueues().then(rabbitmq.killAtOnce),
    killAtOnce: () => server.kill(),
    control: (...args) => succeed(run('rabbitmqctl', ...args)),
    async stop() {
      await Promise.all([server.kill(), epmd.kill(), rabbitmq.proxy.close()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await rabbitmq.start().catch((error) => rabbitmq.stop().then(() => Promise.reject(error)));
  return rabbitmq;
}
