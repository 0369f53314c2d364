import { readFileSync } from 'node:fs';
import { launch, succeed } from './cli.js';
import { findProgram } from './programs.js';

/** Runs a module's `goals`, and gives its class path, listed in `folder`. The first call downloads the jars. */
export async function classPathOf(module, folder, ...goals) {
  const listed = `${folder}/classpath`;
  const args = ['-B', '-q', ...goals, 'dependency:build-classpath', `-Dmdep.outputFile=${listed}`];
  await succeed(launch(findProgram('mvn'), args, { cwd: module }));
  return readFileSync(listed, 'utf8');
}
