// Renders the chart with the real helm, and runs what it renders as a kubelet would, outside any container.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { parseAllDocuments } from 'yaml';
import { cli, launch, ROOT } from './cli.js';
import { scratchFolder } from './databases.js';
import { owned } from './processes.js';

const REQUIRED = { image: { repository: 'registry.example.com/zenith-bus', tag: '1' }, secret: { name: 'bus' } };

export function helm(args, values = {}) {
  const home = scratchFolder();
  const file = path.join(home, 'values.json');
  writeFileSync(file, JSON.stringify({ ...REQUIRED, ...values }));
  const env = { HOME: home, KUBECONFIG: path.join(home, 'no-cluster') };
  return launch('helm', [...args, `${ROOT}deploy/chart`, '--values', file], { env }).exited;
}

export async function render(values, release = 'prod') {
  const { code, stdout, stderr } = await helm(['template', release], values);
  if (code !== 0) throw new Error(stderr);
  return parseAllDocuments(stdout).map((document) => document.toJS());
}

export function findDeployment(objects, role) {
  return objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name.endsWith(`-${role}`));
}

/** Two things differ from a pod: the Secret is mounted in a scratch folder, and it listens only on loopback. */
export function startPod(deployment, secret) {
  const { containers, volumes } = deployment.spec.template.spec;
  const [{ args, env, ports, volumeMounts }] = containers;
  const volume = volumes.find((each) => each.secret);
  const { mountPath } = volumeMounts.find(({ name }) => name === volume.name);
  const folder = scratchFolder();
  for (const item of volume.secret.items) writeFileSync(path.join(folder, item.path), `${secret[item.key]}\n`);
  const local = env.map(({ name, value }) => [name, value.replace(mountPath, folder).replace('0.0.0.0', '127.0.0.1')]);

  const pod = owned(cli(args, { env: Object.fromEntries(local), cwd: folder }));
  pod.urlOf = (portName) => `http://127.0.0.1:${ports.find(({ name }) => name === portName).containerPort}`;
  pod.probe = async (name) => {
    const { httpGet } = containers[0][name];
    return (await fetch(pod.urlOf(httpGet.port) + httpGet.path)).status;
  };
  return pod;
}
