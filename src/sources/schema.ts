import { z } from 'zod';
import { resourceView } from '../access/resource-routes.ts';
import { nameSchemas } from '../api/components.ts';
import { blankAsNull, editable, id, name, optionalCode, shownTime, storedText } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { timeInput } from '../api/time.ts';

export const SOURCES_PATH = '/api/workflows/sources';

export interface SourceRow {
  id: number;
  tenantId: string;
  name: string;
  code: string;
  type: string;
  enabled: boolean;
  connectorId: number;
  config: Record<string, unknown>;
  /** Sealed. */
  credentials: string | null;
  hasCredentials: boolean;
  importSince: Date | null;
  isPolled: boolean;
  version: string;
  createdAt: Date;
}

export const sourceHealth = z.object({
  state: z.enum(['ok', 'failing', 'disabled']),
  /** When the engine last posted an event, or was polled. */
  heardAt: shownTime.nullable(),
  /** When an instance was last read from it. */
  readAt: shownTime.nullable(),
  /** For a polled engine: all that happened there longer ago than this has been published. */
  behindSec: z.number().nullable(),
  /** The latest failure that no success of its kind has followed. */
  lastError: z.string().nullable(),
  lastErrorAt: shownTime.nullable(),
  /** How many instances have events that cannot be published yet. */
  problems: z.int(),
  import: z
    .object({ state: z.enum(['running', 'stopped', 'finished']), done: z.int(), total: z.int().nullable() })
    .nullable(),
});
nameSchemas({ SourceHealth: sourceHealth });

export const sourceView = resourceView.extend({
  name: z.string(),
  type: z.string(),
  enabled: z.boolean(),
  connectorId: z.int(),
  config: z.record(z.string(), z.unknown()),
  hasCredentials: z.boolean(),
  importSince: shownTime.nullable(),
  /** Where an engine that is not polled posts its events. It is only a path if the bus does not know its public URL. */
  eventsUrl: z.string().nullable(),
  health: sourceHealth,
  warnings: z.array(z.string()).optional(),
});

/** `config` and `credentials` are checked by the source's type, once they are merged with what is stored. */
const fields = z.object({
  tenantId: hostId.nullable(),
  code: optionalCode,
  name,
  type: storedText(32),
  enabled: z.boolean(),
  connectorId: id,
  config: z.record(z.string(), z.unknown()),
  credentials: z.record(z.string(), z.string().nullable()).nullable(),
  replaceCredentials: z.boolean(),
  importSince: blankAsNull(timeInput),
});

export const sourceChange = editable(fields.partial(), sourceView);
export const newSource = editable(
  fields.partial().extend(fields.pick({ name: true, type: true, connectorId: true }).shape),
  sourceView,
);
export type SourceChange = z.output<typeof sourceChange>;
