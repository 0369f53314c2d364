// Preloaded into a service: notes, in the file that FSYNC_LOG names, each fsync that succeeds.
const fs = require('node:fs');

const fsync = fs.fsyncSync;
fs.fsyncSync = (fd) => {
  fsync(fd);
  fs.appendFileSync(process.env.FSYNC_LOG, '.');
};
