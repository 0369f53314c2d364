// The types of source that one bus knows: ours, and those that its host adds.

import { z } from 'zod';
import { validate } from '../api/validate.ts';
import { NeedsNewerRelease } from '../base/errors.ts';
import { camundaSource } from './camunda/type.ts';
import type { SourceType } from './type.ts';
import { zenithAdminSource } from './zenith-admin/type.ts';

const addedTypes = z.array(
  z.object({
    name: z.string().regex(/^[a-z][a-zA-Z\d]{0,31}$/),
    settings: z.record(z.string(), z.object({ schema: z.instanceof(z.ZodType) })),
    abilities: z.function(),
    open: z.function(),
  }),
);

export class SourceTypes {
  readonly all = [zenithAdminSource, camundaSource] as SourceType[];

  constructor(added: SourceType[] = []) {
    validate(addedTypes, added, ['sourceTypes']);
    for (const type of added) {
      if (this.find(type.name)) throw new TypeError(`There are two source types named ${type.name}.`);
      this.all.push(type);
    }
  }

  get names(): string[] {
    return this.all.map(({ name }) => name);
  }

  find(name: string): SourceType | undefined {
    return this.all.find((type) => type.name === name);
  }

  of({ type }: { type: string }): SourceType {
    const found = this.find(type);
    if (!found) throw new NeedsNewerRelease(`the source type ${type}`);
    return found;
  }
}

/** Only a worker that knows a type takes the jobs that call its sources. */
export function queueOfSourceType(type: string): string {
  return `source-type:${type}`;
}
