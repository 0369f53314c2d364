// Kept apart from outcome.ts, which needs Node's modules, because the console imports it too.

/** True for the error code of a TLS alert by which a server refuses the client certificate, or asks for one. */
export function isCertificateRefusal(code: string): boolean {
  return /^ERR_SSL_.*_ALERT_(CERTIFICATE_\w+|(BAD|UNSUPPORTED)_CERTIFICATE|UNKNOWN_CA)$/.test(code);
}
