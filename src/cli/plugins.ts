import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../base/errors.ts';
import type { ConnectorType } from '../connectors/destination.ts';
import { ConnectorTypes } from '../connectors/types.ts';

/** Each is a file, a folder, or a package that is installed beside the bus. Its default export is one type or several. */
export async function loadPlugins(names: string[]): Promise<ConnectorType[]> {
  const { resolve } = createRequire(import.meta.url);
  const types: ConnectorType[] = [];
  for (const name of names) {
    try {
      const plugin = await import(
        existsSync(name) || name.startsWith('.') ? pathToFileURL(resolve(path.resolve(name))).href : name
      );
      if (!plugin.default) throw new Error('it has no default export');
      types.push(...new ConnectorTypes([plugin.default].flat()).added);
    } catch (error) {
      throw new Error(`Cannot load the plugin ${name}: ${messageOf(error).split('\n')[0]}`, { cause: error });
    }
  }
  return types;
}
