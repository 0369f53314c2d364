import { execSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
for (const command of [
  'tsc',
  'vite build --config console/vite.config.js',
  'vite build --config inbox/vite.config.js',
]) {
  execSync(command, { stdio: 'inherit' });
}
cpSync('inbox/inbox.d.ts', 'dist/inbox/inbox.d.ts');
chmodSync('dist/cli/main.js', 0o755);
for (const file of readdirSync('src', { recursive: true })) {
  if (file.endsWith('.sql')) cpSync(`src/${file}`, `dist/${file}`);
}

const { editorSchema } = await import('../dist/config/editor-schema.js');
writeFileSync('dist/config.schema.json', JSON.stringify(editorSchema()));

// The approval sheet's fonts are taken at build time, so that users install one weight of each and not nine.
const fonts = {
  NotoSansSC: 'noto-sans-sc',
  NotoSans: 'noto-sans',
  NotoSansThai: 'noto-sans-thai',
  NotoSansKR: 'noto-sans-kr',
};
for (const [name, id] of Object.entries(fonts)) {
  const folder = `node_modules/@expo-google-fonts/${id}`;
  cpSync(`${folder}/400Regular/${name}_400Regular.ttf`, `dist/assets/${name}-Regular.ttf`);
  cpSync(`${folder}/LICENSE_FONT`, `dist/assets/${name}-LICENSE.txt`);
}
