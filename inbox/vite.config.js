import { defineConfig } from 'vite';

// With no imports and no exports, the one file works as a classic script, as a module and in a bundler.
export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'warn',
  build: {
    outDir: '../dist/inbox',
    emptyOutDir: true,
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: `${import.meta.dirname}/src/main.ts`,
      output: { entryFileNames: 'inbox.js', format: 'iife' },
    },
  },
});
