import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { ADMIN_KEY, apiClient, ENCRYPTION_KEY } from './client.js';
import { until } from './wait.js';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));

/** The environment without the developer's own settings for zenith-bus, or those of the npm that runs the tests. */
function cleanEnv(env) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(ZENITH_|OTEL_|DATABASE_URL|npm_)/.test(name));
  return { ...Object.fromEntries(inherited), ...env };
}

/** Starts a program and collects what it prints. */
export function launch(command, args, { env, input, ...options } = {}) {
  const child = spawn(command, args, { env: cleanEnv(env), ...options });
  const running = { child, pid: child.pid, stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (chunk) => {
      running[stream] += chunk;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  running.exited = once(child, 'close').then(([code]) => Object.assign(running, { code }));
  running.untilPrinted = (pattern, timeoutMs) =>
    until(() => pattern.exec(running.stdout + running.stderr), timeoutMs).catch(() => {
      throw new Error(`${pattern} was not printed:\n${running.stdout}${running.stderr}`);
    });
  running.kill = (signal = 'SIGKILL') => {
    // A detached program leads a group, which holds whatever it started.
    if (options.detached && running.code === undefined) process.kill(-child.pid, signal);
    else child.kill(signal);
    return running.exited;
  };
  return running;
}

/** Waits for a launched program, and throws what it printed if it fails. */
export async function succeed(running) {
  const { code, stdout, stderr } = await running.exited;
  if (code !== 0) throw new Error(`${running.child.spawnargs.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
}

export function cli(args, { main = `${ROOT}dist/cli/main.js`, ...options } = {}) {
  return launch(process.execPath, [main, ...args], options);
}

export function databaseEnv(database) {
  const where = typeof database === 'string' ? { DATABASE_URL: database } : { ZENITH_DATA_DIR: database.dataDir };
  return { ...where, ZENITH_ENCRYPTION_KEY: ENCRYPTION_KEY };
}

/** `zenith-bus serve` as a process of its own. */
export function launchService(database, env = {}, options = {}) {
  const defaults = { ZENITH_PORT: '0', ZENITH_ADMIN_KEY: ADMIN_KEY, ZENITH_OUTBOUND_ALLOWED_HOSTS: '127.0.0.1' };
  return cli(['serve'], { ...options, env: { ...defaults, ...databaseEnv(database), ...env } });
}

export function serve(database, env, options) {
  return untilListening(launchService(database, env, options));
}

export async function untilListening(running) {
  try {
    [, running.url] = await running.untilPrinted(/Listening on (http:[^"]+)/, 90_000);
  } catch (error) {
    await running.kill();
    throw error;
  }
  running.api = apiClient(running.url, ADMIN_KEY);
  return running;
}
