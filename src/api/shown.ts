// Schemas that turn a column into a field of a reply.

import { z } from 'zod';
import { RawJson } from '../json/raw.ts';
import { showHostId, showTenant } from './host-id.ts';

const numberOrText = z.union([z.number(), z.string()]);
export const shownHostId = z.string().transform(showHostId).pipe(numberOrText);
export const shownTenant = z.string().transform(showTenant).pipe(numberOrText.nullable());
export const shownTime = z
  .date()
  .transform((time) => time.toISOString())
  .pipe(z.iso.datetime());
/** Stored JSON text, which a reply holds byte for byte. */
export const shownJson = z
  .string()
  .transform((json): unknown => new RawJson(json))
  .pipe(z.unknown());
