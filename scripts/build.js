import { execSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('tsc && vite build --config console/vite.config.js', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
for (const file of readdirSync('src', { recursive: true })) {
  if (file.endsWith('.sql')) cpSync(`src/${file}`, `dist/${file}`);
}

// The approval sheet's font is taken at build time, so that users install one weight and not nine.
const font = 'node_modules/@expo-google-fonts/noto-sans-sc';
cpSync(`${font}/400Regular/NotoSansSC_400Regular.ttf`, 'dist/assets/NotoSansSC-Regular.ttf');
cpSync(`${font}/LICENSE_FONT`, 'dist/assets/NotoSansSC-LICENSE.txt');
