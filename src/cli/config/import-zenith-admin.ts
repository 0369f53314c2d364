// `import zenith-admin`: reads its configuration through its API, and writes ours.

import { writeFile } from 'node:fs/promises';
import { codeOf, messageOf } from '../../base/errors.ts';
import { MASK } from '../../secrets/mask.ts';
import { printable } from '../output.ts';
import { checkToken, readSecret } from '../secret-variables.ts';
import { secretsToReferences } from './references.ts';
import { stringifyConfig } from './yaml.ts';
import { convertConfig, type Row } from './zenith-admin-config.ts';

const PAGE_SIZE = 100;

export async function importCommand(flags: { url?: string; token?: string; secrets: string }): Promise<void> {
  const [url, token] = [flags.url ?? process.env.ZENITH_ADMIN_URL, flags.token ?? readSecret('ZENITH_ADMIN_TOKEN')];
  if (!url || !token) throw new Error('Give --url and --token, or set ZENITH_ADMIN_URL and ZENITH_ADMIN_TOKEN.');
  const headers = { Authorization: `Bearer ${checkToken(token.trim(), 'The token')}` };

  async function read<Data>(path: string): Promise<Data> {
    const address = `${url?.trim().replace(/\/+$/, '')}/api/workflows/${path}`;
    const response = await fetch(address, { headers }).catch((error) => {
      throw new Error(`Cannot reach ${url} (${codeOf(error.cause) ?? messageOf(error)}).`, { cause: error });
    });
    const reply = (await response.json().catch(() => ({}))) as { code?: number; message?: string; data: Data };
    if (reply.code === 0) return reply.data;
    throw new Error(
      printable(
        `GET ${address}: HTTP ${response.status}: ${reply.message ?? 'the answer is not that of Zenith Admin'}`,
      ),
    );
  }
  async function readAll(path: string): Promise<Row[]> {
    const rows: Row[] = [];
    for (let page = 1; rows.length === (page - 1) * PAGE_SIZE; page += 1)
      rows.push(...(await read<{ list: Row[] }>(`${path}?page=${page}&pageSize=${PAGE_SIZE}`)).list);
    return rows.sort((a, b) => a.id - b.id);
  }

  const subscriptions = await readAll('event-subscriptions');
  for (const row of subscriptions)
    row.secret = (await read<{ secret: string | null }>(`event-subscriptions/${row.id}/secret`)).secret;
  const converted = convertConfig(
    { subscriptions, connectors: await readAll('connectors'), automations: await readAll('automations') },
    url.trim(),
  );
  const { config, secrets } = secretsToReferences(converted.config, (value) => value !== '' && !value.includes('{{'));
  const lines = [...secrets].map(
    ([name, value]) => `export ${name}='${value === MASK ? '' : value.replaceAll("'", "'\\''")}'\n`,
  );
  if (lines.length > 0) {
    await writeFile(flags.secrets, lines.join(''), { flag: 'wx', mode: 0o600 }).catch((error) => {
      if (codeOf(error) !== 'EEXIST') throw error;
      throw new Error(`${flags.secrets} is there already. Move it away, or name another file with --secrets.`);
    });
  }

  process.stdout.write(stringifyConfig(config));
  for (const note of converted.notes) console.error(printable(note));
  for (const [name, value] of secrets)
    if (value === MASK) console.error(`Fill in ${name}: Zenith Admin does not give out a connector's credentials.`);
  if (lines.length > 0) console.error(`The secrets are in ${flags.secrets}. Load that before you apply the file.`);
  console.error(
    'Subscriptions and automations are disabled. Enable each here once it is disabled there, or it runs twice.',
  );
}
