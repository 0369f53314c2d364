// A secret comes from its variable, or from the file that the variable's `_FILE` form names.
import { readFileSync } from 'node:fs';
import { codeOf } from '../base/errors.ts';

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'this user may not read the file',
  EISDIR: 'it names a folder, not a file',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'the file is not text',
};

/** The name by which a secret was given, for a message about its value. */
export function nameInUse(name: string, env: NodeJS.ProcessEnv = process.env): string {
  return readVariable(`${name}_FILE`, env) ? `${name}_FILE` : name;
}

/** Undefined if it is unset or blank. */
export function readVariable(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  return (Object.hasOwn(env, name) && env[name]?.trim()) || undefined;
}

/** No error quotes the path or has a cause that does, since a secret may have been put there by mistake. */
export function readSecret(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const [value, file] = [readVariable(name, env), readVariable(`${name}_FILE`, env)];
  if (!file) return value;
  let content: string;
  try {
    content = decode(readFileSync(file)).trim();
  } catch (error) {
    const code = codeOf(error) ?? 'unknown error';
    throw new Error(`${name}_FILE: ${FILE_PROBLEMS[code] ?? `the file cannot be read (${code})`}`);
  }
  if (!content) throw new Error(`${name}_FILE: the file is empty`);
  // A wrapper that copies the file into the variable leaves both set.
  if (value && value !== content) throw new Error(`${name}_FILE: the file differs from ${name}, which is set too`);
  return content;
}

/** For a secret that goes into a header. `fetch` would refuse a bad one with an error that quotes it. */
export function checkToken(token: string, description: string): string {
  if (/^[ -~]+$/.test(token)) return token;
  throw new Error(`${description} must be one line of ASCII characters.`);
}

/** Drops a byte order mark. Windows PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}
