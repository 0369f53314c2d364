// Parses phone numbers as people write them.
import type { CountryCode } from 'libphonenumber-js';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';

/** Matches numbers such as 1 (312) 555-0123, whose digits are also those of a mainland mobile. */
const NORTH_AMERICAN = /^1[ .-]*(\(\d{3}\)|[ .-]\d{3}[ .-]) ?\d{3}[ .-]?\d{4}$/;

/** Returns the number as +8613800138000, or throws a 400 for `field`. `region` applies if it has no country code. */
export type ParsePhone = (written: string, region: string, field: string) => string;

export async function loadPhoneParser(): Promise<ParsePhone> {
  const { parsePhoneNumberFromString } = await import('libphonenumber-js/max');
  return (written, region, field) => {
    const typed = written
      .normalize('NFKC')
      .replace(/\p{Cf}/gu, '')
      .replace(/\p{Pd}/gu, '-')
      .trim()
      .replace(/^\(?(00|\+)/, (start) => (start.startsWith('(') ? '+(' : '+'));
    const number = parsePhoneNumberFromString(typed, { defaultCountry: region as CountryCode, extract: false });
    // A number with a country code only has to be possible, because its range may be newer than the library's tables.
    // One without must be a mobile, because many foreign numbers, such as (415) 555-2671, are also a landline here.
    const isAcceptable = typed.startsWith('+')
      ? number?.isPossible()
      : number?.getType()?.endsWith('MOBILE') && (number.countryCallingCode === '1' || !NORTH_AMERICAN.test(typed));
    if (number && isAcceptable && !number.ext) return number.number;
    throw invalidField(
      field,
      text(
        `"${written}" is not one mobile number of the region ${region}. For any other number, start with + and the country code`,
        `“${written}”不是 ${region} 地区的一个手机号；其他号码请以 + 和国家代码开头`,
      ),
    );
  };
}

export async function isPhoneRegion(region: string): Promise<boolean> {
  return (await import('libphonenumber-js/max')).isSupportedCountry(region);
}
