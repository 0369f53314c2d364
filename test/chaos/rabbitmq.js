// A campaign's RabbitMQ, on loopback ports. The one in test/support needs vitest, for the folder of its certificates.
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { connect } from 'amqplib';
import { launch, succeed } from '../support/cli.js';
import { serverFolder, unprivileged } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';
import { startTcpProxy } from '../support/proxy.js';
import { freePort, until } from '../support/wait.js';

export const RABBITMQ_PROGRAMS = ['rabbitmq-server', 'rabbitmqctl', 'epmd'];
/** RabbitMQ's own first user, which it lets in only over loopback. */
export const RABBITMQ_LOGIN = { username: 'guest', password: 'guest' };

export async function startRabbitmq() {
  if (!RABBITMQ_PROGRAMS.every(findProgram)) throw new Error('Install RabbitMQ, or pass --without-broker.');
  const folder = serverFolder('zenith-rabbitmq-');
  const [port, epmdPort, nodePort] = [await freePort(), await freePort(), await freePort()];
  const config = `listeners.tcp.1 = 127.0.0.1:${port}\ndisk_free_limit.absolute = 1MB\n`;
  writeFileSync(path.join(folder, 'rabbitmq.conf'), config);
  writeFileSync(path.join(folder, 'plugins'), '[].');

  const env = {
    HOME: folder,
    LC_ALL: 'C.UTF-8',
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: epmdPort,
    // Without `+sbwt none` an idle Erlang node spins.
    ERL_AFLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none',
    RABBITMQ_NODENAME: 'campaign@localhost',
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
    proxy: await startTcpProxy(port),
    async start() {
      server = run('rabbitmq-server');
      await server.untilPrinted(/Starting broker\.\.\. completed/, 120_000);
      const model = await until(() => connect({ hostname: '127.0.0.1', port, ...RABBITMQ_LOGIN }));
      rabbitmq.channel = await model.on('error', () => {}).createChannel();
    },
    async declareQueue(name) {
      await rabbitmq.channel.assertQueue(name, { durable: true });
      // A declaration reaches the disk only after a while, and a broker that is killed sooner forgets the queue.
      await succeed(run('rabbitmqctl', 'eval', 'mnesia:sync_log().'));
    },
    kill: () => server.kill(),
    async stop() {
      await Promise.all([server.kill(), epmd.kill(), rabbitmq.proxy.close()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await rabbitmq.start().catch((error) => rabbitmq.stop().then(() => Promise.reject(error)));
  return rabbitmq;
}
