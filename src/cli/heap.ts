/**
 * The flags that `serve` gives V8. After a burst, V8 would take the objects of each request for long-lived, and make
 * them in the old generation, where they keep all that they point to alive. That costs a flood a fifth of its speed.
 */
export const HEAP_FLAGS = ['--no-allocation-site-pretenuring'];
