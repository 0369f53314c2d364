import { existsSync, readdirSync } from 'node:fs';
import path from 'node:path';

// Debian keeps PostgreSQL's server programs, and PgBouncer, off an ordinary PATH.
const DEBIAN_POSTGRES = '/usr/lib/postgresql';

export function findProgram(name) {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : [];
  const folders = [
    // Its RabbitMQ commands on the PATH are wrappers that switch to the system's own broker and its user.
    '/usr/lib/rabbitmq/bin',
    ...(process.env.PATH ?? '').split(path.delimiter),
    ...versions.map((version) => path.join(DEBIAN_POSTGRES, version, 'bin')),
    '/usr/sbin',
  ];
  return folders.map((folder) => path.join(folder, name)).find((file) => existsSync(file));
}
