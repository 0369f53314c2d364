// Runs PGlite on a thread of its own, so that a query never delays a deadline or a lease.
// It speaks PostgreSQL's wire protocol: bytes in, bytes out.
import fs from 'node:fs';
import path from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { syncPath } from '../base/sync-path.ts';

interface Emscripten {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd?: number }) => number } };
}

/** PGlite's file layer ignores fsync, whatever PostgreSQL is told. This one passes it on. */
class DurableFS extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const passFsyncOn = (module: unknown): void => {
      (module as Emscripten).NODEFS.stream_ops.fsync = (stream) => {
        if (stream.nfd !== undefined) fs.fsyncSync(stream.nfd);
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), passFsyncOn] } };
  }
}

/** An interrupted first start leaves a broken folder, so it is made under another name. */
async function initialise(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  fs.rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const entry of fs.readdirSync(draft, { recursive: true, encoding: 'utf8' })) syncPath(path.join(draft, entry));
  fs.renameSync(draft, folder);
  syncPath(path.dirname(folder));
}

const { folder } = workerData as { folder: string };
if (!fs.existsSync(folder)) await initialise(folder);

const settings = ['fsync=on', 'wal_sync_method=fsync', 'timezone=UTC'];
const pglite = await PGlite.create({
  fs: new DurableFS(folder),
  startParams: [
    ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
    ...settings.flatMap((setting) => ['-c', setting]),
  ],
});

parentPort?.on('message', async (request: Uint8Array | 'close') => {
  if (request === 'close') {
    await pglite.close();
    parentPort?.close();
    return;
  }
  const reply: Uint8Array[] = [];
  await pglite.execProtocolRawStream(request, { syncToFs: false, onRawData: (bytes) => reply.push(bytes.slice()) });
  parentPort?.postMessage(Buffer.concat(reply));
});
parentPort?.postMessage('ready');
