import { BusError, invalidField, tooLarge } from '../base/errors.ts';
import { text } from '../base/text.ts';

export const MAX_BODY_BYTES = 2 ** 20;

/** The body as text. It stops reading at the limit, and does not start when the stated length is over it. */
export async function readBody(request: Request, maxBytes: number): Promise<string> {
  const overLimit = (): BusError => {
    const limit = `${maxBytes / 2 ** 20} MiB`;
    return tooLarge(text(`The request body may be at most ${limit}.`, `请求体不能超过 ${limit}。`));
  };
  const statedLength = request.headers.get('content-length');
  if (Number(statedLength) > maxBytes) throw overLimit();
  if (!/^(identity)?$/i.test(request.headers.get('content-encoding') ?? '')) {
    const why = text('Send the body without Content-Encoding.', '请求体不能使用 Content-Encoding 压缩。');
    throw new BusError(415, 'unsupported_encoding', why);
  }

  let bytes: Uint8Array;
  if (statedLength === null) {
    const chunks: Uint8Array[] = [];
    let size = 0;
    // Cancelling the stream would close the connection before the refusal could be read.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > maxBytes) throw overLimit();
      chunks.push(chunk);
    }
    bytes = Buffer.concat(chunks);
  } else {
    bytes = new Uint8Array(await request.arrayBuffer());
  }

  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw invalidField(
      '',
      text('The body is not valid UTF-8. Send it as UTF-8.', '请求体不是有效的 UTF-8，请改用 UTF-8 编码。'),
      'invalid_encoding',
    );
  }
}
