// Runs PGlite on a thread of its own, so that a query never delays a deadline or a lease.
// It speaks PostgreSQL's wire protocol: bytes in, bytes out.
import fs from 'node:fs';
import path from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { codeOf } from '../base/errors.ts';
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

const DISK_ERRORS = ['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO', 'EROFS'];

/**
 * PostgreSQL answers a failed write of its log by crashing, which in PGlite is an endless loop. So the thread ends
 * at the first such failure. That is a crash like any other, and the next start recovers from it.
 */
function exitOnDiskErrors(): void {
  for (const name of [
    'writeSync',
    'writeFileSync',
    'openSync',
    'fsyncSync',
    'ftruncateSync',
    'mkdirSync',
    'renameSync',
  ] as const) {
    const original = fs[name] as (...args: unknown[]) => unknown;
    const watched = (...args: unknown[]): unknown => {
      try {
        return original(...args);
      } catch (error) {
        if (!DISK_ERRORS.includes(codeOf(error) ?? '')) throw error;
        parentPort?.postMessage({ diskError: codeOf(error) });
        process.exit(1);
      }
    };
    Object.assign(fs, { [name]: watched });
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

exitOnDiskErrors();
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
