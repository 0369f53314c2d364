#!/usr/bin/env node
import { Command, Option } from 'commander';
import { messageOf } from '../base/errors.ts';
import { VERSION } from '../base/package.ts';
import { EVENT_TYPES } from '../events/types.ts';

const program = new Command('zenith-bus').description('An event bus for approval workflows').version(VERSION);

/** A command's code is loaded when it runs, so that each loads only what it needs. */
function lazily<Name extends string>(
  load: () => Promise<Record<Name, (...args: never[]) => Promise<void>>>,
  name: Name,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => (await load())[name](...(args as never[]));
}

function storeCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--database-url <url>', 'PostgreSQL 15+ (DATABASE_URL); without it, the embedded store')
    .option('--data-dir <folder>', "the embedded store's folder (ZENITH_DATA_DIR, default ./data)");
}

function storeOrServiceCommand(parent: Command, usage: string, description: string): Command {
  return storeCommand(parent, usage, description)
    .option('--url <url>', 'the API of a program of your own that holds the embedded store')
    .option('--key <key>', 'an admin key for the service that holds it (ZENITH_API_KEY)');
}

function clientCommand(usage: string, description: string, parent = program): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--url <url>', 'the service (ZENITH_URL, default http://127.0.0.1:7400)')
    .option('--key <key>', 'an API key (ZENITH_API_KEY)');
}

storeCommand(program, 'serve', 'run the service')
  .option('--listen <address>', 'address to listen on (ZENITH_LISTEN, default 127.0.0.1)')
  .option('--port <port>', 'port to listen on (ZENITH_PORT, default 7400)')
  .option('--role <role>', 'api, worker or all (ZENITH_ROLE, default all)')
  .option('--allow <hosts...>', 'private targets to allow (ZENITH_OUTBOUND_ALLOWED_HOSTS)')
  .option('--plugin <modules...>', 'files or packages that add connector types (ZENITH_PLUGINS)')
  .action(lazily(() => import('./serve.ts'), 'serveCommand'));

program
  .command('demo')
  .description('run the service on a throwaway store, with sample approvals')
  .option('--port <port>', 'port to listen on; 0 takes any free one', '0')
  .action(lazily(() => import('./demo/demo.ts'), 'demoCommand'));

clientCommand('publish [file]', 'publish JSON, a JSON array or JSON Lines from a file, or - for standard input')
  .addOption(new Option('--sample <type>', 'publish a sample event').choices(EVENT_TYPES))
  .option('--import', 'store past events, which cause no delivery or message; run it again to resume')
  .action(lazily(() => import('./publish.ts'), 'publishCommand'));

clientCommand('listen', 'subscribe a local receiver that verifies and prints what arrives')
  .option('--events <types>', 'comma-separated event types (default: all)')
  .option('--port <port>', 'port to listen on (default: any free one)')
  .option('--pull', 'read a feed in place of receiving, which also works against a remote service')
  .action(lazily(() => import('./listen.ts'), 'listenCommand'));

const recipients = program.command('recipients').description('manage the people who are notified');
clientCommand('import <file>', 'create or change those that a CSV or Excel file lists, all or none', recipients)
  .option('--dry-run', 'only show what would be added, changed and refused')
  .option('--tenant <id>', "the tenant, with a platform's key")
  .option('--encoding <name>', 'of a CSV file that is not Unicode, such as gbk, big5 or windows-1252')
  .action(lazily(() => import('./recipients.ts'), 'importRecipientsCommand'));
clientCommand('erase <userId>', "erase a person's contact details, preferences and messages", recipients)
  .option('--dry-run', 'only count what would be erased')
  .option('--tenant <id>', "the tenant, with a platform's key")
  .action(lazily(() => import('./recipients.ts'), 'eraseRecipientCommand'));

const config = program.command('config').description('keep the configuration in a YAML file');
const PRUNE = 'also delete what the file lacks, within the tenants and kinds that it names';
clientCommand('export', 'write the configuration to standard output, with references for its secrets', config)
  .option('--tenant <id>', "only this tenant's, with a platform's key")
  .action(lazily(() => import('./config/commands.ts'), 'exportCommand'));
clientCommand('schema', "write a file's JSON Schema to standard output, with the service's plugins", config).action(
  lazily(() => import('./config/commands.ts'), 'schemaCommand'),
);
clientCommand('plan <file>', 'show what applying a file would change', config)
  .option('--prune', PRUNE)
  .option('--check', 'exit with 1 if anything would change')
  .action(lazily(() => import('./config/commands.ts'), 'planCommand'));
clientCommand('apply <file>', 'apply a file, all or none', config)
  .option('--prune', PRUNE)
  .action(lazily(() => import('./config/commands.ts'), 'applyCommand'));

program
  .command('import')
  .description("turn an engine's own configuration into a configuration file")
  .command('zenith-admin')
  .description('write its subscriptions, connectors and automations to standard output, all disabled')
  .option('--url <url>', 'Zenith Admin (ZENITH_ADMIN_URL)')
  .option('--token <token>', "an administrator's API token (ZENITH_ADMIN_TOKEN)")
  .option('--secrets <file>', 'a new file for the secrets that the configuration refers to', 'zenith-admin.env')
  .action(lazily(() => import('./config/import-zenith-admin.ts'), 'importCommand'));

const keys = program.command('keys').description('manage API keys');
storeOrServiceCommand(keys, 'create', 'make a key and print it')
  .option('--name <name>', 'what the key is for', 'admin')
  .option('--permissions <list>', 'comma-separated permissions', '*')
  .option('--tenant <id>', 'limit the key to one tenant')
  .action(lazily(() => import('./keys.ts'), 'createKeyCommand'));
storeOrServiceCommand(keys, 'list', 'list the keys').action(lazily(() => import('./keys.ts'), 'listKeysCommand'));
storeOrServiceCommand(keys, 'revoke <id>', 'revoke a key').action(
  lazily(() => import('./keys.ts'), 'revokeKeyCommand'),
);

storeOrServiceCommand(program, 'doctor', 'check the installation, and name each remedy; it changes nothing').action(
  lazily(() => import('./doctor/doctor.ts'), 'doctorCommand'),
);

storeCommand(program, 'migrate', 'bring the database schema up to date, as serve does').action(
  lazily(() => import('./migrate.ts'), 'migrateCommand'),
);

storeOrServiceCommand(
  program,
  'backup <file>',
  'write one consistent, portable file; the service may be running',
).action(lazily(() => import('./backup.ts'), 'backupCommand'));

storeCommand(program, 'restore <file>', 'load a backup into an empty store of either kind, given the same key')
  .option('--moved', 'the source never ran again after the backup, so unfinished work may simply go on')
  .option('--lost-key', 'restore without the key, and then run rekey --forget')
  .action(lazily(() => import('./restore.ts'), 'restoreCommand'));

storeOrServiceCommand(
  program,
  'end-recovery',
  'after a restore, stop parking the writes of events that are published again',
).action(lazily(() => import('./restore.ts'), 'endRecoveryCommand'));

storeCommand(program, 'rekey', 're-encrypt every secret under a new key, with the service stopped')
  .option('--new-key <key>', 'the new key (ZENITH_NEW_ENCRYPTION_KEY); the embedded store can make its own')
  .option('--forget', 'give up the secrets that a lost key protected')
  .action(lazily(() => import('./rekey.ts'), 'rekeyCommand'));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`zenith-bus: ${messageOf(error)}`);
  process.exitCode = 1;
}
