// What the installed package knows about itself: its version, its built files and its optional dependencies.

import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { codeOf } from './errors.ts';

export const VERSION: string = createRequire(import.meta.url)('../../package.json').version;

/** The path of a file in `dist/`, whether the caller itself is built or is source. */
export function builtFile(name: string): string {
  return createRequire(import.meta.url).resolve(`#dist/${name}`);
}

export function startThread(module: string, workerData: unknown, maxHeapMb?: number): Worker {
  // Flags meant for the host's entry point would stop the thread from loading.
  return new Worker(builtFile(module), {
    workerData,
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: maxHeapMb },
  });
}

const NOT_INSTALLED = ['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'];

/** Loads an optional peer dependency at its first use. `missing` makes the error that says how to install it. */
export function optionalPackage<Package>(load: () => Promise<Package>, missing: () => Error): () => Promise<Package> {
  let loading: Promise<Package> | undefined;
  return () => {
    loading ??= load().catch((error) => {
      loading = undefined;
      throw NOT_INSTALLED.includes(codeOf(error) ?? '') ? missing() : error;
    });
    return loading;
  };
}
