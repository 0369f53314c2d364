// V8 shares a WebAssembly module's machine code between threads for as long as one of them holds the module.
// This holds PGlite's, so that each embedded store in this process does not compile PostgreSQL again.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';

const folder = path.dirname(createRequire(import.meta.url).resolve('@electric-sql/pglite'));
globalThis.compiledPglite ??= new WebAssembly.Module(readFileSync(path.join(folder, 'pglite.wasm')));
