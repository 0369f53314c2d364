// A small disk of our own, which a test can fill.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';

/** A tmpfs, whose size only root can set. */
export function mountDisk(megabytes = 8000) {
  const folder = mkdtempSync(path.join(tmpdir(), 'zenith-disk-'));
  const mount = (options, ...source) => execFileSync('mount', ['-o', options, ...source, folder], { stdio: 'ignore' });
  try {
    mount(`size=${megabytes}m,mode=1777`, '-t', 'tmpfs', 'tmpfs');
  } catch (error) {
    rmSync(folder, { recursive: true });
    throw error;
  }
  return {
    folder,
    /** Shrinks the disk to what it holds and this many bytes. That fails if it has grown meanwhile. */
    leave(bytes) {
      for (let tries = 0; ; tries += 1) {
        const { blocks, bfree, bsize } = statfsSync(folder);
        try {
          return mount(`remount,size=${(blocks - bfree) * bsize + bytes}`);
        } catch (error) {
          if (tries === 50) throw error;
        }
      }
    },
    free: () => mount(`remount,size=${megabytes}m`),
    remove() {
      spawnSync('umount', ['--lazy', folder]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A need for `describeWith`. */
export const SMALL_DISK = {
  name: 'the right to mount a tmpfs',
  isMet() {
    try {
      mountDisk(1).remove();
      return true;
    } catch {
      return false;
    }
  },
};
