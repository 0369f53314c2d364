import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { launch } from './cli.js';
import { queryOnce, serverFolder, unprivileged } from './postgres.js';
import { findProgram } from './programs.js';
import { freePort, until } from './wait.js';

/** PgBouncer in transaction mode, in front of one database. */
export async function startPgBouncer(databaseUrl) {
  const [folder, url, port] = [serverFolder('zenith-pgbouncer-'), new URL(databaseUrl), await freePort()];
  const config = [
    '[databases]',
    `* = host=127.0.0.1 port=${url.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 4',
    'server_round_robin = 1',
  ];
  writeFileSync(path.join(folder, 'pgbouncer.ini'), config.join('\n'));
  const running = launch(findProgram('pgbouncer'), ['pgbouncer.ini'], { cwd: folder, ...unprivileged() });
  running.exited.then(() => rmSync(folder, { recursive: true, force: true }));
  url.port = port;
  await until(() => queryOnce(url.href, 'select 1'));
  return Object.assign(running, { url: url.href });
}
