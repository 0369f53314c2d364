import { defineConfig } from 'vite';

// One script, styles included, so that the page needs to know nothing of where it is mounted.
export default defineConfig({
  root: import.meta.dirname,
  logLevel: 'warn',
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    chunkSizeWarningLimit: 3_000,
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: `${import.meta.dirname}/src/main.tsx`,
      output: { entryFileNames: 'console.js', codeSplitting: false },
      checks: { moduleLevelDirective: false },
    },
  },
});
