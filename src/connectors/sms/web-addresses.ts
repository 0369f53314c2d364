const WEB_ADDRESS = new RegExp(
  [
    /(https?:\/\/|(?<![\w.-])www\.)[!-~]*/,
    /(?<![\w.-])[\w.-]+\.(com|cn|net|org)\b([.:/?#][!-~]*)?/,
    /(?<![\d.])\d{1,3}(\.\d{1,3}){3}\b([:/][!-~]*)?/,
  ]
    .map((form) => form.source)
    .join('|'),
  'gi',
);

/** Providers refuse a whole message for a URL, a domain or an IP address in a variable. */
export function withoutWebAddresses(variable: string): string {
  return variable.replace(WEB_ADDRESS, '…');
}
