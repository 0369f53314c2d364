import { setFlagsFromString } from 'node:v8';

const ROOMY_BYTES = 200e6;

/**
 * V8 lets its heap grow fourfold between collections, which large events turn into a gigabyte. Collecting sooner
 * costs a tenth of the throughput, so it starts only once the process is large.
 */
export function keepHeapSmall(): void {
  const collections = new PerformanceObserver(() => {
    if (process.memoryUsage().heapTotal < ROOMY_BYTES) return;
    setFlagsFromString('--heap-growing-percent=30');
    collections.disconnect();
  });
  collections.observe({ entryTypes: ['gc'] });
}
