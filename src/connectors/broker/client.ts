// A broker's client is an optional peer dependency. package.json accepts any version of it, because npm would otherwise
// refuse to install the bus in a host that has its own. So the version is checked here, at the first use.
import { createRequire } from 'node:module';
import { conflict } from '../../base/errors.ts';
import { optionalPackage } from '../../base/package.ts';
import { text } from '../../base/text.ts';

interface ClientPackage {
  name: string;
  /** The start of the versions that work, as `npm install` takes it: "2.4" for 2.4.x. */
  series: string;
  oldest: string;
  /** The path of its package.json from its main file. Its `exports` hide that file. */
  manifest: string;
}

/** `load` gets a `require` that starts from the package's main file. */
export function optionalClient<Client>(
  { name, series, oldest, manifest }: ClientPackage,
  load: (require: NodeJS.Require) => Promise<Client>,
): () => Promise<Client> {
  const command = `npm install ${name}@${series}`;

  async function loadIfSupported(): Promise<Client> {
    const require = createRequire(createRequire(import.meta.url).resolve(name));
    const { version } = require(manifest) as { version: string };
    if (version.startsWith(`${series}.`) && version.localeCompare(oldest, 'en', { numeric: true }) >= 0) {
      return load(require);
    }
    throw conflict(
      'broker_client_unsupported',
      text(
        `${name} ${version} is installed, but this connector needs ${series}.x, from ${oldest} on. Install that and restart: ${command}`,
        `已安装 ${name} ${version}，但此类连接器需要 ${series}.x（不低于 ${oldest}），请安装后重启：${command}`,
      ),
    );
  }

  const missing = text(
    `The client of this broker is not installed. Install it and restart: ${command}`,
    `此类连接器需要的软件包尚未安装，请安装后重启：${command}`,
  );
  return optionalPackage(loadIfSupported, () => conflict('broker_client_missing', missing));
}
