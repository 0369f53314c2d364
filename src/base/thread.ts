import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

/** Starts one of our modules on a thread. It is always the built one, since a thread cannot load TypeScript. */
export function startThread(module: string, workerData: unknown): Worker {
  return new Worker(createRequire(import.meta.url).resolve(`#dist/${module}`), {
    workerData,
    // Flags meant for the host's entry point would stop the thread from loading.
    execArgv: [],
  });
}
