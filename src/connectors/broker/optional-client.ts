// A broker's client is an optional peer dependency, loaded at its first use.
import { codeOf, conflict } from '../../base/errors.ts';
import { text } from '../../base/text.ts';

const NOT_INSTALLED = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];

/** `installName` is what follows `npm install`. */
export function optionalClient<Client>(installName: string, load: () => Promise<Client>): () => Promise<Client> {
  let loading: Promise<Client> | undefined;
  return () => {
    loading ??= load().catch((error) => {
      loading = undefined;
      if (!NOT_INSTALLED.includes(codeOf(error) ?? '')) throw error;
      const why = text(
        `The client of this broker is not installed. Install it and restart: npm install ${installName}`,
        `此类连接器需要的软件包尚未安装，请安装后重启：npm install ${installName}`,
      );
      throw conflict('broker_client_missing', why);
    });
    return loading;
  };
}
