// The page limit of a sheet. Both the job and the rendering thread import this file.

export const MAX_PAGES = 2_000;

/** The code of the error that the rendering thread throws for a longer sheet. */
export const TOO_MANY_PAGES = 'too_many_pages';
