import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { launch } from './cli.js';
import { apiClient } from './client.js';
import { scratchFolder } from './databases.js';
import { owned } from './processes.js';
import { freePort, until } from './wait.js';

/** A real Prometheus on loopback, for the current test. Gives a function that calls its API. */
export async function ownPrometheus(config) {
  const [folder, address] = [scratchFolder(), `127.0.0.1:${await freePort()}`];
  const file = path.join(folder, 'prometheus.json');
  writeFileSync(file, JSON.stringify({ global: { scrape_interval: '1s', evaluation_interval: '1s' }, ...config }));
  owned(launch('prometheus', [`--config.file=${file}`, `--web.listen-address=${address}`], { cwd: folder }));
  const api = apiClient(`http://${address}`);
  await until(() => api.get('/api/v1/targets'));
  return (route, parameters) => api.get(`/api/v1/${route}?${new URLSearchParams(parameters)}`);
}
