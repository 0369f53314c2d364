import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';

const FORMAT = 'v1.';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * AES-256-GCM. A sealed value is `v1.` + base64url(nonce, tag, ciphertext), and opens only for the
 * `place` it was sealed for, so one copied into another row is useless.
 */
export class Cipher {
  readonly #key: Buffer;

  constructor(key: Buffer) {
    this.#key = key;
  }

  seal(plain: string, place: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#key, nonce).setAAD(Buffer.from(place));
    const encrypted = Buffer.concat([cipher.update(plain, 'utf8'), cipher.final()]);
    return FORMAT + Buffer.concat([nonce, cipher.getAuthTag(), encrypted]).toString('base64url');
  }

  /** Undefined when nothing is stored, or what is stored does not open. */
  open(sealed: string | null, place: string): string | undefined {
    if (!sealed?.startsWith(FORMAT)) return undefined;
    const bytes = Buffer.from(sealed.slice(FORMAT.length), 'base64url');
    try {
      const decipher = createDecipheriv('aes-256-gcm', this.#key, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** A short tag that tells two secrets of one place apart, and says nothing of either to someone without the key. */
  fingerprint(plain: string, place: string): string {
    return createHmac('sha256', this.#key).update(`${place}\0${plain}`).digest('hex').slice(0, 6);
  }

  sealJson(value: unknown, place: string): string {
    return this.seal(JSON.stringify(value), place);
  }

  openJson<Value>(sealed: string | null, place: string): Value | undefined {
    const plain = this.open(sealed, place);
    return plain === undefined ? undefined : JSON.parse(plain);
  }
}
