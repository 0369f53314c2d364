import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { z } from 'zod';
import { CONFIG_PATH, type configResult } from '../../config/routes.ts';
import { stringifyExact } from '../../json/raw.ts';
import { ApiError, apiClient, type ClientFlags } from '../client.ts';
import { printable } from '../output.ts';
import { masksToReferences, resolveReferences } from './references.ts';
import { type ConfigFile, ConfigFileError, parseConfig, stringifyConfig } from './yaml.ts';

type Result = z.output<typeof configResult>;

interface ApplyFlags extends ClientFlags {
  prune?: boolean;
  check?: boolean;
}

export async function exportCommand(flags: ClientFlags & { tenant?: string }): Promise<void> {
  const query = new URLSearchParams({ tenantId: flags.tenant ?? '' });
  const config = await apiClient(flags)<Record<string, unknown>>('GET', `${CONFIG_PATH}?${query}`);
  if (Object.keys(config).length === 0) throw new Error('There is no configuration that this key may view.');
  process.stdout.write(stringifyConfig(masksToReferences(config)));
}

export async function schemaCommand(flags: ClientFlags): Promise<void> {
  console.log(stringifyExact(await apiClient(flags)('GET', `${CONFIG_PATH}/schema`)));
}

export async function planCommand(name: string, flags: ApplyFlags): Promise<void> {
  const { length } = await sendFile(name, flags, true);
  console.log(length > 0 ? `Changes to make: ${length}.` : 'Nothing would change.');
  if (flags.check && length > 0) process.exitCode = 1;
}

export async function applyCommand(name: string, flags: ApplyFlags): Promise<void> {
  const { length } = await sendFile(name, flags, false);
  console.log(length > 0 ? `Changes made: ${length}.` : 'Nothing changed.');
}

async function sendFile(name: string, flags: ApplyFlags, dryRun: boolean): Promise<Result['changes']> {
  const [call, file] = [apiClient(flags), await readConfigFile(name)];
  const { config, unset, faults } = resolveReferences(file.config, process.env);
  function describe({ path, message }: { path: string; message: string }): string {
    const names = unset
      .filter((each) => each.path === path || each.path.startsWith(`${path}.`))
      .map((each) => each.name);
    const hint = names.length > 0 ? ` (not set: ${names.join(', ')})` : '';
    return printable(`${name}, line ${file.findLine(path)}: ${path}: ${message}${hint}`);
  }
  const refusalError = (issues: Result['warnings']): Error =>
    new Error(`Nothing was changed.\n${issues.map(describe).join('\n')}`);
  if (faults.length > 0) throw refusalError(faults);

  const body = stringifyExact({ config, dryRun, prune: flags.prune });
  const { changes, warnings } = await call<Result>('POST', `${CONFIG_PATH}/apply`, body).catch((error) => {
    const issues = error instanceof ApiError && error.failure.issues;
    throw issues ? refusalError(issues) : error;
  });
  for (const { action, kind, tenantId, code, fields } of changes) {
    console.log(
      printable([action, kind, code, tenantId !== null && `in tenant ${tenantId}`].filter(Boolean).join(' ')),
    );
    for (const change of fields) {
      const values = 'to' in change ? `${stringifyExact(change.from)} → ${stringifyExact(change.to)}` : 'changed';
      console.log(`  ${printable(`${change.field}: ${values}`)}`);
    }
  }
  for (const warning of warnings) console.error(`Warning: ${describe(warning)}`);
  return changes;
}

async function readConfigFile(name: string): Promise<ConfigFile> {
  const bytes = await (name === '-' ? buffer(process.stdin) : readFile(name));
  try {
    return parseConfig(bytes);
  } catch (error) {
    throw error instanceof ConfigFileError
      ? new Error(printable(`${name}, line ${error.line}: ${error.message}`), { cause: error })
      : error;
  }
}
