// Runs a test call, builds the reply of its route, and records it among the connector's invocations.
import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import type { Queryable } from '../db/database.ts';
import { cleanText, sql, values } from '../db/sql.ts';
import type { Outcome } from '../outbound/outcome.ts';

export const testResult = z.object({
  ok: z.boolean(),
  httpStatus: z.int().nullable(),
  durationMs: z.int(),
  responseSnippet: z.string().nullable(),
  /** With `ok`, an answer that passes but proves little, such as a 404. */
  error: z.string().nullable(),
  errorCode: z.string().nullable(),
  requestUrl: z.string().nullable(),
});
nameSchemas({ TestResult: testResult });
export type TestResult = z.infer<typeof testResult>;

interface TestCall {
  connectorId: number | null;
  tenantId: string;
  source: 'connector_test' | 'subscription_test' | 'probe';
}

export async function runTestCall(
  db: Queryable,
  call: TestCall,
  send: () => Promise<Outcome>,
  passes = (outcome: Outcome): boolean => outcome.kind === 'delivered',
): Promise<TestResult> {
  const startedAt = performance.now();
  const outcome = await send();
  const result = {
    ok: passes(outcome),
    httpStatus: outcome.responseStatus ?? null,
    durationMs: Math.round(performance.now() - startedAt),
    responseSnippet: outcome.responseBody ?? null,
    error: outcome.errorMessage ? cleanText(outcome.errorMessage) : null,
    errorCode: outcome.errorCode ?? null,
    requestUrl: outcome.requestUrl ?? null,
  };
  if (call.connectorId !== null) {
    const { ok: succeeded, requestUrl, httpStatus: responseStatus, error: errorMessage, durationMs } = result;
    const row = { ...call, succeeded, requestUrl, responseStatus, errorMessage, durationMs };
    await db.query(sql`insert into zenith_bus.connector_tests ${values(row)}`);
  }
  return result;
}
