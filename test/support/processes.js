import { onTestFinished } from 'vitest';
import { serve } from './cli.js';

/** Ends a launched program with the current test. */
export function owned(running) {
  onTestFinished(() => running.kill());
  return running;
}

export async function ownServe(database, env, options) {
  return owned(await serve(database, env, options));
}
