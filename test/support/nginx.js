import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { launch } from './cli.js';
import { scratchFolder } from './databases.js';
import { owned } from './processes.js';
import { findProgram } from './programs.js';
import { freePort, until } from './wait.js';

/** A real nginx for the current test, with its defaults, that balances over these loopback ports. Gives its URL. */
export async function startNginx(ports) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${folder}/${name};`,
  );
  writeFileSync(
    `${folder}/nginx.conf`,
    `daemon off; master_process off; pid ${folder}/pid; events {}
    http {
      access_log off; ${temporary.join(' ')}
      upstream app { ${ports.map((each) => `server 127.0.0.1:${each};`).join(' ')} }
      server { listen 127.0.0.1:${port}; location / { proxy_pass http://app; } }
    }`,
  );
  owned(launch(findProgram('nginx'), ['-p', folder, '-e', `${folder}/log`, '-c', `${folder}/nginx.conf`]));
  await until(async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket.destroy();
  });
  return `http://127.0.0.1:${port}`;
}
