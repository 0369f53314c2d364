// A folder as one file: a zip without compression, under Brotli, whose window spans PostgreSQL's many similar files.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';

export function packFolder(folder) {
  const entries = readdirSync(folder, { recursive: true })
    .sort()
    .map((name) => {
      const file = path.join(folder, name);
      return statSync(file).isDirectory() ? [`${name}/`, new Uint8Array()] : [name, readFileSync(file)];
    });
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(zipSync(Object.fromEntries(entries), { level: 0 }), { params });
}

export function unpackFolder(packed, folder) {
  for (const [name, content] of Object.entries(unzipSync(brotliDecompressSync(packed)))) {
    if (name.endsWith('/')) mkdirSync(path.join(folder, name), { recursive: true });
    else writeFileSync(path.join(folder, name), content);
  }
}
