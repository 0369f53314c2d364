// Authorities and certificates, made with openssl.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { scratchFolder } from './databases.js';

function make(name, options) {
  const folder = scratchFolder();
  const [keyFile, certFile] = [path.join(folder, 'key'), path.join(folder, 'cert')];
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'.split(' ');
  const files = ['-keyout', keyFile, '-out', certFile];
  execFileSync('openssl', [...command, ...files, '-subj', `/CN=${name}`, ...options], { stdio: 'ignore' });
  return { key: readFileSync(keyFile, 'utf8'), cert: readFileSync(certFile, 'utf8'), keyFile, certFile };
}

export function newAuthority(name = 'A test authority') {
  const authority = make(name, ['-days', '400']);
  const issuer = ['-CA', authority.certFile, '-CAkey', authority.keyFile, '-addext', 'basicConstraints=CA:FALSE'];
  const names = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  return { ...authority, issue: (subject, days = 90) => make(subject, [...issuer, ...names, '-days', String(days)]) };
}
