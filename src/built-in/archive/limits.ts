// How long an approval sheet may be.

export const MAX_PAGES = 2_000;

/** The code of the error by which the rendering thread says so. */
export const TOO_MANY_PAGES = 'too_many_pages';
