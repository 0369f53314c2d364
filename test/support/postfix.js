// A real Postfix on loopback ports, with its own configuration and spool. It has no SMTP client, so no mail can leave.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { simpleParser } from 'mailparser';
import { launch } from './cli.js';
import { findProgram } from './programs.js';
import { freePort, until } from './wait.js';

/** Postfix starts only as root. */
export const POSTFIX_NEEDS = ['postconf', { name: 'root', isMet: () => process.getuid?.() === 0 }];
export const MAILBOX = 'manager@corp.test';

const NOBODY = 65_534;
const QUEUES = 'active bounce corrupt defer deferred flush hold incoming maildrop private public trace'.split(' ');
const SERVICES = [
  'cleanup unix n - n - 0 cleanup',
  'qmgr unix n - n 300 1 qmgr',
  'tlsmgr unix - - n 1000? 1 tlsmgr',
  'rewrite unix - - n - - trivial-rewrite',
  'proxymap unix - - n - - proxymap',
  'virtual unix - n n - - virtual',
  'error unix - - n - - error',
  'postlog unix-dgram n - n - 1 postlogd',
  ...['bounce', 'defer', 'trace'].map((name) => `${name} unix - - n - 0 bounce`),
];

/** `listeners` maps a name to the settings that its port has beside the common ones. */
export async function startPostfix(listeners) {
  const folder = mkdtempSync(path.join(tmpdir(), 'zenith-postfix-'));
  chmodSync(folder, 0o755);
  const makeFolders = (owner, names) => {
    const folders = names.map((name) => path.join(folder, name));
    for (const each of folders) mkdirSync(each, { recursive: true });
    execFileSync('chown', [owner, ...folders]);
  };
  makeFolders('postfix', ['data', ...QUEUES.map((queue) => `spool/${queue}`)]);
  makeFolders('root', ['spool/pid']);
  makeFolders(String(NOBODY), ['mail']);

  const settings = {
    compatibility_level: '3.6',
    myhostname: 'relay.corp.test',
    inet_interfaces: '127.0.0.1',
    inet_protocols: 'ipv4',
    queue_directory: `${folder}/spool`,
    data_directory: `${folder}/data`,
    maillog_file: `${folder}/log`,
    maillog_file_prefixes: folder,
    mydestination: '',
    alias_maps: '',
    default_transport: 'error',
    relay_transport: 'error',
    smtpd_peername_lookup: 'no',
    smtpd_relay_restrictions: 'reject_unauth_destination',
    smtpd_helo_restrictions: 'reject_non_fqdn_helo_hostname, check_helo_access regexp:{{/^\\[/ REJECT}}',
    smtpd_sender_restrictions: 'check_sender_access inline:{banned@corp.test=REJECT}',
    virtual_mailbox_domains: 'corp.test',
    virtual_mailbox_base: `${folder}/mail`,
    virtual_mailbox_maps: `inline:{${MAILBOX}=box/}`,
    virtual_uid_maps: `static:${NOBODY}`,
    virtual_gid_maps: `static:${NOBODY}`,
  };
  const [ports, services] = [{}, [...SERVICES]];
  for (const [name, own] of Object.entries(listeners)) {
    ports[name] = await freePort();
    const options = Object.entries(own).map(([key, value]) => `-o ${key}=${value}`);
    services.push(`127.0.0.1:${ports[name]} inet n - n - - smtpd ${options.join(' ')}`);
  }
  const lines = Object.entries(settings).map(([key, value]) => `${key} = ${value}`);
  writeFileSync(`${folder}/main.cf`, `${lines.join('\n')}\n`);
  writeFileSync(`${folder}/master.cf`, `${services.join('\n')}\n`);

  const programs = execFileSync(findProgram('postconf'), ['-c', folder, '-h', 'daemon_directory'], {
    encoding: 'utf8',
  });
  const master = launch(path.join(programs.trim(), 'master'), ['-c', folder, '-d'], { detached: true });
  const delivered = `${folder}/mail/box/new`;
  const readMails = () =>
    Promise.all(
      (existsSync(delivered) ? readdirSync(delivered) : []).map((name) =>
        simpleParser(readFileSync(path.join(delivered, name))),
      ),
    );
  const postfix = {
    ports,
    /** The mail of this sender, once it is in the mailbox. */
    untilMail: (sender) => until(async () => (await readMails()).find(({ from }) => from.text === sender)),
    async stop() {
      await master.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  const hasStarted = () => readFileSync(`${folder}/log`, 'utf8').includes('daemon started');
  await until(hasStarted).catch((error) => postfix.stop().then(() => Promise.reject(error)));
  return postfix;
}
