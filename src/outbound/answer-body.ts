// The body of an answer, as text.
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Answer } from './exchange.ts';

const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** We never ask for compression, but some gateways apply it anyway. The limit holds for what comes out. */
export async function decompress(answer: Answer, maxBytes: number): Promise<Answer> {
  const stream = DECOMPRESSORS.get(String(answer.headers['content-encoding']).toLowerCase());
  if (!stream || answer.body.length === 0) return answer;
  const chunks: Buffer[] = [];
  let [size, complete] = [0, answer.complete];
  try {
    for await (const chunk of stream().end(answer.body)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
  } catch {
    complete = false;
  }
  return { ...answer, body: Buffer.concat(chunks, Math.min(size, maxBytes)), complete: complete && size <= maxBytes };
}

export function decode(answer: Answer, maxBytes: number): string {
  if (answer.body.length === 0) return '';
  const charset = /charset="?([\w-]+)/i.exec(answer.headers['content-type']?.toString() ?? '')?.[1];
  const bytes = answer.body.subarray(0, maxBytes);
  try {
    // As a stream, so that a character cut by the limit is left out and not garbled.
    return new TextDecoder(charset).decode(bytes, { stream: !answer.complete || answer.body.length > maxBytes });
  } catch {
    return bytes.toString(); // The declared charset does not exist.
  }
}
