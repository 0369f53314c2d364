// The count of each state, and the exact sum of each field that holds numbers.
import { z } from 'zod';
import { add, type Decimal, decimalToJson, parseDecimal } from '../../templates/decimal.ts';
import type { Row } from './rows.ts';
import { type ArrivalState, arrivalState } from './states.ts';

const stateTotal = z.object({
  count: z.int(),
  sums: z.record(z.string(), z.string()).describe('Decimals as text, so that no client rounds them'),
  notSummed: z.record(z.string(), z.int()).describe('For each sum, how many rows have no number in that field'),
});
export const totalsView = z.record(arrivalState, stateTotal);
export type TotalsView = z.infer<typeof totalsView>;

const ZERO: Decimal = { units: 0n, scale: 0 };

export class Totals {
  readonly #counts = new Map<ArrivalState, number>();
  /** By field, and then by state. A field appears with its first number. */
  readonly #sums = new Map<string, Map<ArrivalState, { sum: Decimal; rows: number }>>();

  add({ state, fields }: Row): void {
    this.#counts.set(state, (this.#counts.get(state) ?? 0) + 1);
    for (const [field, value] of Object.entries(fields)) {
      const number = parseDecimal(value);
      if (!number) continue;
      const byState = this.#sums.get(field) ?? new Map();
      const { sum = ZERO, rows = 0 } = byState.get(state) ?? {};
      this.#sums.set(field, byState.set(state, { sum: add(sum, number), rows: rows + 1 }));
    }
  }

  show(): TotalsView {
    const showState = (state: ArrivalState): z.infer<typeof stateTotal> => {
      const count = this.#counts.get(state) ?? 0;
      const own = [...this.#sums].map(([field, byState]) => ({ field, sum: ZERO, rows: 0, ...byState.get(state) }));
      return {
        count,
        sums: Object.fromEntries(own.map(({ field, sum }) => [field, String(decimalToJson(sum))])),
        notSummed: Object.fromEntries(own.map(({ field, rows }) => [field, count - rows])),
      };
    };
    return Object.fromEntries(arrivalState.options.map((state) => [state, showState(state)])) as TotalsView;
  }
}
