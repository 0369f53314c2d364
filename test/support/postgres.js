import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { findProgram } from './programs.js';
import { freePort } from './wait.js';

/** PostgreSQL and PgBouncer refuse to run as root. */
export function unprivileged() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

export function serverFolder(prefix, parent = tmpdir()) {
  const folder = mkdtempSync(path.join(parent, prefix));
  const { uid, gid } = unprivileged();
  if (uid) chownSync(folder, uid, gid);
  return folder;
}

/** A PostgreSQL server of our own on a loopback port, in a folder under `parent`. It may start as another's standby. */
export async function startPostgres(settings = {}, { parent, standbyOf } = {}) {
  const folder = serverFolder('zenith-pg-', parent);
  const port = await freePort();
  const run = (program, ...args) => promisify(execFile)(findProgram(program), args, { ...unprivileged(), cwd: folder });
  const options = Object.entries({
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: folder,
    max_connections: 300,
    ...settings,
  }).map(([name, value]) => `-c ${name}=${value}`);

  const server = {
    port,
    folder,
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    start: () => run('pg_ctl', '-D', 'data', '-l', 'log', '-w', '-o', options.join(' '), 'start'),
    /** `immediate` is a crash: no checkpoint, and recovery at the next start. */
    stop: (mode = 'fast') => run('pg_ctl', '-D', 'data', '-m', mode, '-w', 'stop'),
    promote: () => run('pg_ctl', '-D', 'data', '-w', 'promote'),
    async remove() {
      await server.stop('immediate').catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
  if (standbyOf) await run('pg_basebackup', '-D', 'data', '-d', standbyOf.url, '--write-recovery-conf', '-c', 'fast');
  else await run('initdb', '-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync');
  await server.start();
  return server;
}

export async function queryOnce(url, text, values) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

export async function createDatabase(serverUrl) {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await queryOnce(serverUrl, `create database ${name}`);
  return serverUrl.replace(/postgres$/, name);
}
