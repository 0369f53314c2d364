// Reads the pictures in a form. A damaged or oversized picture gives undefined, so that the sheet is still made.
import { inflateSync } from 'node:zlib';
import PDFDocument from 'pdfkit';
import { PNG } from 'pngjs';

/** A PNG is decompressed in memory, and a small file can hold a huge image. */
const MAX_PIXELS = 4_200_000;
const MAX_SHEET_PIXELS = 8 * MAX_PIXELS;
const MAX_BYTES_PER_PIXEL = 8;
const PNG_SIGNATURE = '89504e470d0a1a0a';

export interface Image {
  /** A `data:` URL, which pdfkit uses as a cache key to embed each picture once. */
  url: string;
  width: number;
  height: number;
}

/** The part of pdfkit that its type declarations lack. */
interface OpensImages {
  openImage(file: Buffer): { width: number; height: number; orientation?: number };
}

const READER = new PDFDocument({ autoFirstPage: false }) as unknown as OpensImages;

export class Pictures {
  readonly #images = new Map<string, Image | undefined>();
  #pixelsLeft = MAX_SHEET_PIXELS;

  read(base64: string): Image | undefined {
    if (!this.#images.has(base64)) this.#images.set(base64, this.#open(Buffer.from(base64, 'base64')));
    return this.#images.get(base64);
  }

  #open(file: Buffer): Image | undefined {
    try {
      const image = file.toString('hex', 0, 8) === PNG_SIGNATURE ? this.#openPng(file) : openJpeg(file);
      return image && image.width > 0 && image.height > 0 ? image : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * The PNG is decoded and encoded again, because pdfkit would throw on a damaged one asynchronously, where the error
   * cannot be caught.
   */
  #openPng(file: Buffer): Image | undefined {
    const [width, height] = [file.readUInt32BE(16), file.readUInt32BE(20)];
    if (width * height > Math.min(MAX_PIXELS, this.#pixelsLeft)) return undefined;
    this.#pixelsLeft -= width * height;

    const chunks = { IHDR: [], IDAT: [] } as Record<string, Buffer[] | undefined>;
    for (let at = 8; at + 12 <= file.length; at += 12 + file.readUInt32BE(at)) {
      chunks[file.toString('latin1', at + 4, at + 8)]?.push(file.subarray(at + 8, at + 8 + file.readUInt32BE(at)));
    }
    if (chunks.IHDR?.length !== 1) return undefined;
    // This throws if the data inflates past its declared size. pngjs does not check that for an interlaced PNG.
    inflateSync(Buffer.concat(chunks.IDAT ?? []), { maxOutputLength: (MAX_BYTES_PER_PIXEL * width + 8) * height });
    const plain = PNG.sync.write(PNG.sync.read(file), { colorType: 2, filterType: 2 });
    return { url: `data:image/png;base64,${plain.toString('base64')}`, width, height };
  }
}

function openJpeg(file: Buffer): Image {
  const { width, height, orientation = 1 } = READER.openImage(file);
  const url = `data:image/jpeg;base64,${file.toString('base64')}`;
  // EXIF orientations 5 to 8 turn the picture by 90 degrees.
  return orientation > 4 ? { url, width: height, height: width } : { url, width, height };
}
