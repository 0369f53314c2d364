// How large an approval sheet may be.
import { MIB } from '../../base/memory.ts';

export const MAX_CELLS = 200_000;
export const MAX_PAGES = 2_000;
export const MAX_HISTORY_BYTES = 16 * MIB;

/** The code of the error by which the rendering thread says so. */
export const TOO_MANY_PAGES = 'too_many_pages';
