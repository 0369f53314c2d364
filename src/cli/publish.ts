import { createReadStream, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { messageOf } from '../base/errors.ts';
import type { Published } from '../events/publish.ts';
import { sampleEvent } from '../events/samples.ts';
import type { EventType } from '../events/types.ts';
import type { Piece } from '../json/split.ts';
import { ApiRefusal, apiClient, type CallApi, type ClientFlags } from './client.ts';
import { readEventBatches } from './event-file.ts';
import { progressReporter } from './progress.ts';

const EVENTS_PATH = '/api/workflows/events';

export async function publishCommand(
  file: string | undefined,
  flags: ClientFlags & { sample?: EventType },
): Promise<void> {
  if (Boolean(file) === Boolean(flags.sample)) {
    throw new Error('Give either a file (- for standard input) or --sample TYPE.');
  }
  const call = apiClient(flags);
  if (flags.sample) {
    const { events } = await call<Published>('POST', EVENTS_PATH, { test: true, ...sampleEvent(flags.sample) });
    return console.log(`Published ${flags.sample} ${events[0]?.eventId}`);
  }
  if (file) await publishFile(call, file);
}

async function publishFile(call: CallApi, file: string): Promise<void> {
  const open = (): Readable => (file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 20 }));
  const report = progressReporter();
  const done = { events: 0, duplicates: 0, lastLine: 0 };
  try {
    // A file is checked whole first: publishing half of it, then all of it once mended, would repeat events.
    if (file !== '-' && statSync(file).isFile()) {
      for await (const batch of readEventBatches(open())) report(`Checked up to line ${batch.at(-1)?.line}`);
    }
    for await (const batch of readEventBatches(open())) {
      const { events } = await sendBatch(call, batch);
      done.events += events.length;
      done.duplicates += events.filter((event) => event.duplicate).length;
      done.lastLine = batch.at(-1)?.line ?? 0;
      report(`Published ${done.events} events`);
    }
    if (done.events === 0) throw new Error('there are no events in it');
  } catch (error) {
    const sent = done.events
      ? `The first ${done.events} events, up to the one on line ${done.lastLine}, were accepted.`
      : 'No event was accepted.';
    throw new Error(`${file === '-' ? 'standard input' : file}: ${messageOf(error)}\n${sent}`);
  }
  const fresh = done.events - done.duplicates;
  console.log(
    `Published ${fresh} event${fresh === 1 ? '' : 's'}${done.duplicates ? `; ${done.duplicates} already known` : ''}`,
  );
}

async function sendBatch(call: CallApi, batch: Piece[]): Promise<Published> {
  try {
    return await call<Published>('POST', EVENTS_PATH, `[${batch.map((piece) => piece.source).join(',')}]`);
  } catch (error) {
    const [first, last] = [batch[0]?.line, batch.at(-1)?.line];
    const lines = first === last ? `line ${first}` : `lines ${first} to ${last}`;
    const refused = error instanceof ApiRefusal && error.failure.code < 500;
    throw new Error(`${lines}${refused ? '' : ', which may or may not have been stored'}: ${messageOf(error)}`);
  }
}
