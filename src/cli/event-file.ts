import type { Readable } from 'node:stream';
import { validate } from '../api/validate.ts';
import { BusError, codeOf } from '../base/errors.ts';
import { eventTooLarge, MAX_EVENT_BYTES } from '../events/accept.ts';
import { MAX_PUBLISH_EVENTS } from '../events/publish.ts';
import { eventSchema } from '../events/schema.ts';
import { MalformedJson, parseExact } from '../json/parse.ts';
import { ObjectSplitter, type Piece, SplitError } from '../json/split.ts';

/** The events of a file or a pipe, checked, in batches that each fit one request. */
export async function* readEventBatches(input: Readable): AsyncGenerator<Piece[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const splitter = new ObjectSplitter(MAX_EVENT_BYTES);
  try {
    for await (const chunk of input) {
      const pieces = splitter.push(decoder.decode(chunk, { stream: true }));
      pieces.forEach(checkEvent);
      while (pieces.length > 0) yield pieces.splice(0, MAX_PUBLISH_EVENTS);
    }
    decoder.decode();
    splitter.end();
  } catch (error) {
    if (error instanceof SplitError) throw new Error(`line ${error.line}: ${error.message}`);
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new Error('the input is not UTF-8; save it as UTF-8');
    }
    throw error;
  }
}

function checkEvent({ source, line }: Piece): void {
  try {
    if (Buffer.byteLength(source) > MAX_EVENT_BYTES) throw eventTooLarge();
    validate(eventSchema, parseExact(source));
  } catch (error) {
    // The parser counts lines from the start of the event.
    if (error instanceof MalformedJson) throw new SplitError(line + error.line - 1, `invalid JSON: ${error.problem}`);
    throw error instanceof BusError ? new SplitError(line, error.message) : error;
  }
}
