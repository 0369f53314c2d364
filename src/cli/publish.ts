import { createReadStream, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { validate } from '../api/validate.ts';
import { BusError, codeOf, messageOf } from '../base/errors.ts';
import { checkImportable, eventTooLarge, MAX_EVENT_BYTES } from '../events/accept.ts';
import { MAX_PUBLISH_EVENTS, type Published } from '../events/publish.ts';
import { harmlessSample } from '../events/samples.ts';
import { eventSchema } from '../events/schema.ts';
import type { EventType } from '../events/types.ts';
import { MalformedJson, parseExact } from '../json/parse.ts';
import { type JsonObjectText, ObjectSplitter, SplitError } from '../json/split.ts';
import { ApiError, apiClient, type CallApi, type ClientFlags } from './client.ts';
import { createProgressReporter } from './output.ts';

const EVENTS_PATH = '/api/workflows/events';

export async function publishCommand(
  file: string | undefined,
  flags: ClientFlags & { sample?: EventType; import?: boolean },
): Promise<void> {
  if (Boolean(file) === Boolean(flags.sample)) {
    throw new Error('Give either a file (- for standard input) or --sample TYPE.');
  }
  if (flags.sample && flags.import) throw new Error('A sample cannot be imported.');
  const call = apiClient(flags);
  if (flags.sample) {
    const { events } = await call<Published>('POST', EVENTS_PATH, { test: true, ...harmlessSample(flags.sample) });
    return console.log(`Published ${flags.sample} ${events[0]?.eventId}`);
  }
  if (file) await publishFile(call, file, flags.import === true);
}

async function publishFile(call: CallApi, file: string, isImport: boolean): Promise<void> {
  const open = (): Readable => (file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 20 }));
  const report = createProgressReporter();
  const verb = isImport ? 'Imported' : 'Published';
  let total = 0;
  const done = { events: 0, duplicates: 0, lastLine: 0 };
  try {
    // A file is validated whole first. Publishing half of it, and all of it once corrected, would repeat events.
    if (file !== '-' && statSync(file).isFile()) {
      for await (const batch of readEventBatches(open(), isImport)) {
        total += batch.length;
        report(`Checked up to line ${batch.at(-1)?.line}`);
      }
    }
    for await (const batch of readEventBatches(open(), isImport)) {
      const { events } = await sendBatch(call, isImport ? `${EVENTS_PATH}?import=true` : EVENTS_PATH, batch);
      done.events += events.length;
      done.duplicates += events.filter((event) => event.duplicate).length;
      done.lastLine = batch.at(-1)?.line ?? 0;
      report(`${verb} ${done.events}${total ? ` of ${total}` : ''} events`);
    }
    if (done.events === 0) throw new Error('there are no events in it');
  } catch (error) {
    const sent = done.events
      ? `The first ${done.events} events, up to the one on line ${done.lastLine}, were accepted.`
      : 'No event was accepted.';
    throw new Error(`${file === '-' ? 'standard input' : file}: ${messageOf(error)}\n${sent}`, { cause: error });
  }
  const fresh = done.events - done.duplicates;
  console.log(
    `${verb} ${fresh} event${fresh === 1 ? '' : 's'}${done.duplicates ? `; ${done.duplicates} already known` : ''}`,
  );
}

async function sendBatch(call: CallApi, path: string, batch: JsonObjectText[]): Promise<Published> {
  try {
    return await call<Published>('POST', path, `[${batch.map((piece) => piece.source).join(',')}]`);
  } catch (error) {
    const [first, last] = [batch[0]?.line, batch.at(-1)?.line];
    const lines = first === last ? `line ${first}` : `lines ${first} to ${last}`;
    const refused = error instanceof ApiError && error.failure.code < 500;
    throw new Error(`${lines}${refused ? '' : ', which may or may not have been stored'}: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Reads and validates the events of a file or a pipe, in batches that each fit one request. */
async function* readEventBatches(input: Readable, isImport: boolean): AsyncGenerator<JsonObjectText[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const splitter = new ObjectSplitter(MAX_EVENT_BYTES);
  try {
    for await (const chunk of input) {
      const pieces = splitter.push(decoder.decode(chunk, { stream: true }));
      for (const piece of pieces) checkEvent(piece, isImport);
      while (pieces.length > 0) yield pieces.splice(0, MAX_PUBLISH_EVENTS);
    }
    decoder.decode();
    splitter.end();
  } catch (error) {
    if (error instanceof SplitError) throw new Error(`line ${error.line}: ${error.message}`, { cause: error });
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new Error('the input is not UTF-8; save it as UTF-8', { cause: error });
    }
    throw error;
  }
}

function checkEvent({ source, line }: JsonObjectText, isImport: boolean): void {
  try {
    if (Buffer.byteLength(source) > MAX_EVENT_BYTES) throw eventTooLarge();
    const event = validate(eventSchema, parseExact(source));
    if (isImport) checkImportable(event);
  } catch (error) {
    // The parser counts lines from the start of the event.
    if (error instanceof MalformedJson) throw new SplitError(line + error.line - 1, `invalid JSON: ${error.problem}`);
    throw error instanceof BusError ? new SplitError(line, error.message) : error;
  }
}
