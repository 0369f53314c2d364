import { execSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('tsc', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
