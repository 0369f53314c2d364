// Compares a message that the manual prints with the real one.

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

/** Texts that differ on every run. */
const RANDOM_FORMS = [
  /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/,
  /^[\da-f]{64}$/,
  /^[\da-f]{4}\*{4}[\da-f]{4}$/, // a masked secret
  /^zbk_[\w-]{32}$/, // an API key
  /^zbk_\*{4}[\w-]{4}$/, // its hint
  /^f\d+-\d+-\d+$/, // a feed's cursor
  /^t=\d{10}(,v1=[\da-f]{64})+$/, // a signature
];

/** Fields whose number is a measurement. */
const MEASURED_FIELD = /^(durationMs|p95\w*|\w+P95Ms|\w*AgeSec|databaseBytes)$/;

const isObject = (value) => typeof value === 'object' && value !== null;
const timesIn = (text) => (text.match(/\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)/g) ?? []).map(Date.parse);

function fits(printed, real, field, { supplied, realValues }) {
  if (typeof printed !== typeof real) return false;
  if (typeof printed === 'number' && MEASURED_FIELD.test(field)) return true;
  if (typeof printed !== 'string') return printed === real;
  // One printed value stands for one real value throughout a page: a key that is shown twice did stay the same.
  if (realValues.has(printed)) return realValues.get(printed) === real;
  if (printed === real) return true;
  if (TIME.test(printed)) return TIME.test(real) && !timesIn(supplied).includes(Date.parse(real));
  if (!RANDOM_FORMS.some((form) => form.test(printed) && form.test(real)) || supplied.includes(real)) return false;
  if ([...realValues.values()].includes(real)) return false;
  realValues.set(printed, real);
  return true;
}

/**
 * Lists where two values differ. Times, random texts and measurements need only have the same form, unless the page's
 * requests (`supplied`) gave them. `realValues` gains the real value behind each printed random one.
 */
export function differences(printed, real, context = { supplied: '', realValues: new Map() }, path = []) {
  if (isObject(printed) && isObject(real) && Array.isArray(printed) === Array.isArray(real)) {
    const keys = new Set([...Object.keys(printed), ...Object.keys(real)]);
    return [...keys].flatMap((key) => differences(printed[key], real[key], context, [...path, key]));
  }
  if (fits(printed, real, path.at(-1), context)) return [];
  return [`${path.join('.')}: the page has ${JSON.stringify(printed)}, the bus ${JSON.stringify(real)}`];
}
