import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';

const FORMAT = 'v1.';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * AES-256-GCM. A sealed value is `v1.` + base64url(nonce, tag, ciphertext). It opens only with the `aad` (additional
 * authenticated data) that it was sealed with, so a value copied into another row is useless.
 */
export class Cipher {
  readonly #key: Buffer;

  constructor(key: Buffer) {
    this.#key = key;
  }

  seal(plain: string, aad: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#key, nonce).setAAD(Buffer.from(aad));
    const encrypted = Buffer.concat([cipher.update(plain, 'utf8'), cipher.final()]);
    return FORMAT + Buffer.concat([nonce, cipher.getAuthTag(), encrypted]).toString('base64url');
  }

  /** Returns undefined if nothing is stored, or if the value does not open. */
  open(sealed: string | null, aad: string): string | undefined {
    if (!sealed?.startsWith(FORMAT)) return undefined;
    const bytes = Buffer.from(sealed.slice(FORMAT.length), 'base64url');
    try {
      const decipher = createDecipheriv('aes-256-gcm', this.#key, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(aad)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** A short tag that tells two secrets with one `aad` apart. Without the key it reveals nothing about either. */
  fingerprint(plain: string, aad: string): string {
    return createHmac('sha256', this.#key).update(`${aad}\0${plain}`).digest('hex').slice(0, 6);
  }

  sealJson(value: unknown, aad: string): string {
    return this.seal(JSON.stringify(value), aad);
  }

  openJson<Value>(sealed: string | null, aad: string): Value | undefined {
    const plain = this.open(sealed, aad);
    return plain === undefined ? undefined : JSON.parse(plain);
  }
}
