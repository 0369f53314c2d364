// A connector's private authority, and the certificate by which it signs in.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import type { z } from 'zod';
import { storedText } from '../api/fields.ts';
import { addIssue } from '../api/validate.ts';
import { messageOf } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';

const MAX_PEM_LENGTH = 64 * 1024;
const PEM_BLOCK = /-----BEGIN ([A-Z ]+)-----([^-]*)-----END \1-----/g;

interface ClientCertificate {
  clientCert?: string;
  clientKey?: string;
}

/** The blocks of a PEM text, also after a paste that made its line breaks into spaces or `\n`. */
function blocksOf(written: string, label: RegExp): string[] {
  return [...written.matchAll(PEM_BLOCK)]
    .filter(([, name = '']) => label.test(name))
    .map(([, name, content = '']) => {
      const lines = content.replace(/\s|\\[rn]/g, '').replace(/.{1,64}/g, '$&\n');
      return `-----BEGIN ${name}-----\n${lines}-----END ${name}-----\n`;
    });
}

function certificatesOf(pem: string): X509Certificate[] {
  return blocksOf(pem, /^CERTIFICATE$/).map((block) => new X509Certificate(block));
}

function isReadable(read: () => unknown): boolean {
  try {
    return Boolean(read());
  } catch {
    return false;
  }
}

/** Only the certificates are kept, so a key that was pasted with them is never shown. */
export const certificates = storedText(MAX_PEM_LENGTH).transform((written, context) => {
  const blocks = blocksOf(written, /^CERTIFICATE$/);
  const isWhole = blocks.length === written.split('BEGIN CERTIFICATE-').length - 1;
  if (isWhole && isReadable(() => certificatesOf(written).length)) return blocks.join('');
  return addIssue(
    context,
    text(
      'must be whole PEM certificates, from -----BEGIN CERTIFICATE----- to its END line',
      '须为完整的 PEM 证书，从 -----BEGIN CERTIFICATE----- 到 END 行',
    ),
  );
});

export const privateKey = storedText(MAX_PEM_LENGTH).transform((written, context) => {
  if (/BEGIN ENCRYPTED|4,ENCRYPTED/.test(written)) {
    return addIssue(
      context,
      text('has a passphrase; remove it with: openssl pkey -in FILE', '带有口令，请先去除：openssl pkey -in 文件'),
    );
  }
  const [block = ''] = blocksOf(written, /PRIVATE KEY$/);
  if (isReadable(() => createPrivateKey(block))) return block;
  return addIssue(context, text('must be a whole PEM private key', '须为完整的 PEM 私钥'));
});

export function checkClientCertificate({ clientCert, clientKey }: ClientCertificate, context: z.RefinementCtx): void {
  const refuse = (field: keyof ClientCertificate, why: Text): void => addIssue(context, why, ['credentials', field]);
  if (clientCert && clientKey) {
    if (!certificatesOf(clientCert)[0]?.checkPrivateKey(createPrivateKey(clientKey))) {
      refuse(
        'clientKey',
        text('is not the key of the first certificate in clientCert', '与 clientCert 中的第一张证书不匹配'),
      );
      return;
    }
    try {
      createSecureContext({ cert: clientCert, key: clientKey });
    } catch (error) {
      refuse('clientCert', text(`cannot be used: ${messageOf(error)}`, `无法使用：${messageOf(error)}`));
    }
  } else if (clientCert) refuse('clientKey', text('is required with clientCert', '填写了 clientCert 时必填'));
  else if (clientKey) refuse('clientCert', text('is required with clientKey', '填写了 clientKey 时必填'));
}

/** When the first of a chain's certificates runs out. */
export function expiryOf(chain: string): Date {
  return new Date(Math.min(...certificatesOf(chain).map(({ validTo }) => Date.parse(validTo))));
}

/** The public authorities stay trusted, since a token server often has one where the system itself does not. */
export function tlsOf(
  caCert: string | null | undefined,
  { clientCert, clientKey }: ClientCertificate,
): SecureContext | undefined {
  if (!caCert && !clientCert) return undefined;
  const ca = caCert ? [caCert, ...rootCertificates] : undefined;
  return createSecureContext({ ca, cert: clientCert, key: clientKey });
}
