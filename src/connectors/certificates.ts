// PEM settings of a connector: its private certificate authority, and its client certificate and key.

import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import type { z } from 'zod';
import { blankAsNull, storedText } from '../api/fields.ts';
import { addIssue } from '../api/validate.ts';
import type { BusError } from '../base/errors.ts';
import { invalidField, messageOf } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Hints, Setting } from './description.ts';
import { setting } from './description.ts';

const MAX_PEM_LENGTH = 64 * 1024;
const PEM_BLOCK = /-----BEGIN ([A-Z ]+)-----([^-]*)-----END \1-----/g;

export const CERTIFICATE_HINTS: Hints = { size: 'lines', placeholder: '-----BEGIN CERTIFICATE-----' };

interface ClientCertificate {
  clientCert?: string;
  clientKey?: string;
}

/** Finds the PEM blocks whose label matches. It also repairs a paste that turned line breaks into spaces or `\n`. */
function findPemBlocks(pem: string, label: RegExp): string[] {
  return [...pem.matchAll(PEM_BLOCK)]
    .filter(([, name = '']) => label.test(name))
    .map(([, name, content = '']) => {
      const lines = content.replace(/\s|\\[rn]/g, '').replace(/.{1,64}/g, '$&\n');
      return `-----BEGIN ${name}-----\n${lines}-----END ${name}-----\n`;
    });
}

function parseCertificates(pem: string): X509Certificate[] {
  return findPemBlocks(pem, /^CERTIFICATE$/).map((block) => new X509Certificate(block));
}

function isReadable(read: () => unknown): boolean {
  try {
    return Boolean(read());
  } catch {
    return false;
  }
}

/** Keeps only the certificates, so that a private key pasted along with them is never shown. */
export const certificates = storedText(MAX_PEM_LENGTH).transform((pem, context) => {
  const blocks = findPemBlocks(pem, /^CERTIFICATE$/);
  const isComplete = blocks.length === pem.split('BEGIN CERTIFICATE-').length - 1;
  if (isComplete && isReadable(() => parseCertificates(pem).length)) return blocks.join('');
  return addIssue(
    context,
    text(
      'must be whole PEM certificates, from -----BEGIN CERTIFICATE----- to its END line',
      '须为完整的 PEM 证书，从 -----BEGIN CERTIFICATE----- 到 END 行',
    ),
  );
});

export const privateKey = storedText(MAX_PEM_LENGTH).transform((pem, context) => {
  if (/BEGIN ENCRYPTED|4,ENCRYPTED/.test(pem)) {
    return addIssue(
      context,
      text('has a passphrase; remove it with: openssl pkey -in FILE', '带有口令，请先去除：openssl pkey -in 文件'),
    );
  }
  const [block = ''] = findPemBlocks(pem, /PRIVATE KEY$/);
  if (isReadable(() => createPrivateKey(block))) return block;
  return addIssue(context, text('must be a whole PEM private key', '须为完整的 PEM 私钥'));
});

export function authoritySetting(hints: Hints): Setting<'config', z.ZodOptional<z.ZodType<string | null>>> {
  const label = text("A private authority's certificate", '私有 CA 证书');
  return setting(blankAsNull(certificates).optional(), label, { ...CERTIFICATE_HINTS, decidesTrust: true, ...hints });
}

export function checkClientCertificate({ clientCert, clientKey }: ClientCertificate): void {
  const refusal = (field: keyof ClientCertificate, en: string, zh: string): BusError =>
    invalidField(`credentials.${field}`, text(en, zh));
  if (!clientCert && !clientKey) return;
  if (!clientKey) throw refusal('clientKey', 'is required with clientCert', '填写了 clientCert 时必填');
  if (!clientCert) throw refusal('clientCert', 'is required with clientKey', '填写了 clientKey 时必填');
  if (!parseCertificates(clientCert)[0]?.checkPrivateKey(createPrivateKey(clientKey)))
    throw refusal(
      'clientKey',
      'is not the key of the first certificate in clientCert',
      '与 clientCert 中的第一张证书不匹配',
    );
  try {
    createSecureContext({ cert: clientCert, key: clientKey });
  } catch (error) {
    throw refusal('clientCert', `cannot be used: ${messageOf(error)}`, `无法使用：${messageOf(error)}`);
  }
}

/** The earliest expiry of any certificate in the chain. */
export function findEarliestExpiry(chain: string): Date {
  return new Date(Math.min(...parseCertificates(chain).map(({ validTo }) => Date.parse(validTo))));
}

/** Public authorities stay trusted, because a token server often has a public certificate when the API does not. */
export function buildTlsContext(
  caCert: string | null | undefined,
  { clientCert, clientKey }: ClientCertificate,
): SecureContext | undefined {
  if (!caCert && !clientCert) return undefined;
  const ca = caCert ? [caCert, ...rootCertificates] : undefined;
  return createSecureContext({ ca, cert: clientCert, key: clientKey });
}
