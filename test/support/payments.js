// The example receivers, and their database.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { launch, ROOT } from './cli.js';
import { scratchFolder } from './databases.js';
import { queryOnce } from './postgres.js';
import { findProgram } from './programs.js';

const FOLDER = `${ROOT}examples/receivers`;
export const PAYMENTS_SECRET = '付款-secret';
export const JARS = ['gson', 'postgresql'].map((name) => `/usr/share/java/${name}.jar`);

const COMMANDS = {
  Node: () => [process.execPath, `${FOLDER}/receiver.mjs`],
  // Debian's own, which has its psycopg2.
  Python: () => ['/usr/bin/python3', `${FOLDER}/receiver.py`],
  Java: () => [findProgram('java'), '-cp', JARS.join(':'), `${FOLDER}/Receiver.java`],
};

export const createPayments = (database) => queryOnce(database, readFileSync(`${FOLDER}/schema.sql`, 'utf8'));

export async function launchReceiver(language, database, port = 0, edit = undefined) {
  const { host, pathname, username, password } = new URL(database);
  const JDBC_URL = `jdbc:postgresql://${host}${pathname}?user=${username}&password=${password}`;
  const env = { SECRET: PAYMENTS_SECRET, PORT: port, DATABASE_URL: database, JDBC_URL, LC_ALL: 'C.UTF-8' };
  const [program, ...args] = COMMANDS[language]();
  if (edit) {
    const file = args.pop();
    args.push(`${scratchFolder()}/${path.basename(file)}`);
    writeFileSync(args.at(-1), edit(readFileSync(file, 'utf8')));
  }
  const running = launch(program, args, { env });
  [, running.url] = await running.untilPrinted(/listening on (\S+)/, 60_000);
  return running;
}

export function paymentEvent(instanceId, amount = 25_800) {
  const instance = { title: `付款 ${instanceId}`, status: 'approved', initiatorId: 7, formData: { amount } };
  return { type: 'instance.approved', instanceId, definitionId: 1, instance };
}
