import fs from 'node:fs';

/** Puts a file's content, or a folder's list of names, on disk. */
export function syncPath(target: string): void {
  // Windows can neither sync a folder nor a file opened for reading.
  const isFolder = fs.statSync(target).isDirectory();
  if (isFolder && process.platform === 'win32') return;
  const fd = fs.openSync(target, isFolder ? 'r' : 'r+');
  fs.fsyncSync(fd);
  fs.closeSync(fd);
}
