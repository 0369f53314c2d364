// A type from outside is often plain JavaScript. Its mistakes must neither repeat a send, show a secret, nor stop the bus.

import { isDeepStrictEqual, types } from 'node:util';
import { z } from 'zod';
import { issueMessage, validate } from '../api/validate.ts';
import { mapValues } from '../base/collections.ts';
import { BusError, invalidField, messageOf } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { withDeadline } from '../base/time.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { failure, outcomeOfError } from '../outbound/outcome.ts';
import { scrub } from '../secrets/mask.ts';
import type { Connector } from './connector.ts';
import { CONNECTOR_KINDS, secretsOf } from './connector.ts';
import { SEALED_MAPS, shapeOf } from './description.ts';
import type { ConnectorType, Destination, Target } from './destination.ts';
import { connectorTypeView, showConnectorType } from './form.ts';

/** How long after its connector's timeout a send that has not ended is given up. */
const DEADLINE_GRACE_MS = 2_000;

const method = z.custom((value) => typeof value === 'function', issueMessage('must be a function', '须为函数'));
const syncMethod = method.refine(
  (value) => !types.isAsyncFunction(value),
  issueMessage('must not be async', '不能是异步函数'),
);

/** A chat app can decide a task, so none may be added. In OpenAPI, `NewFaxConnector` belongs to the type `fax`. */
const addedType = z
  .object({
    name: z
      .string()
      .refine(
        (name) => /^(?!new($|[A-Z]))[a-z][a-zA-Z\d]{0,31}$/.test(name),
        issueMessage(
          'must be one word in camelCase, and not begin with the word new',
          '须为一个驼峰式单词，且不以 new 一词开头',
        ),
      ),
    kind: z.enum(CONNECTOR_KINDS).exclude(['chatApp']),
    settings: z.record(z.string(), z.object({ schema: z.instanceof(z.ZodType) })),
    addresses: syncMethod,
    open: syncMethod,
    check: syncMethod.optional(),
    resolve: syncMethod.optional(),
  })
  .refine(({ kind, resolve }) => resolve || (kind !== 'http' && kind !== 'broker'), {
    path: ['resolve'],
    ...issueMessage('is required for the kinds http and broker', 'http 和 broker 类必填'),
  });

const outcomeSchema = z.object({
  kind: z.enum(['delivered', 'notSent', 'refused', 'unknown', 'permanent', 'skipped', 'released']),
  errorCode: z.string().optional(),
  errorMessage: z.string().optional(),
  retryAfterMs: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional()
    .catch(undefined),
  blamesReceiver: z.boolean().optional(),
  concernsAddressee: z.boolean().optional(),
  requestUrl: z.string().optional(),
  requestHeaders: z.record(z.string(), z.string()).optional(),
  responseStatus: z.int().min(0).max(999).optional(),
  responseBody: z.string().optional(),
});

/** Throws if the type is not whole. Gives a copy that checks what its functions return. */
export function adoptType(type: ConnectorType): ConnectorType {
  const path = ['connectorTypes', String(type?.name)];
  validate(addedType, type, path);
  const { fields } = validate(connectorTypeView, showConnectorType(type), path);
  const misnamed = fields.find(
    ({ part, name, control }) => part === 'config' && SEALED_MAPS.includes(name) && control !== 'pairs',
  );
  if (misnamed) throw new TypeError(`In the connector type ${type.name}, only a map may be named ${misnamed.name}.`);
  return {
    ...type,
    check(config, credentials) {
      const choice = (config as Record<string, string>)[type.variants?.by ?? ''];
      // Every edit checks the stored values again.
      if (
        !isDeepStrictEqual(z.object(shapeOf(type, choice)).safeParse({ config, credentials }).data, {
          config,
          credentials,
        })
      )
        throw invalidField(
          'config',
          text("the type's schemas change a value each time that they check it", '该类型的校验每次都会改写配置值'),
        );
      try {
        type.check?.(config, credentials);
        z.array(z.object({ field: z.string(), url: z.instanceof(URL) })).parse(type.addresses(config, credentials));
      } catch (error) {
        if (error instanceof BusError) throw error;
        const reason = scrub(messageOf(error), secretsOf(credentials));
        throw invalidField(
          'config',
          text(`the type's check or addresses failed: ${reason}`, `该类型的 check 或 addresses 出错：${reason}`),
        );
      }
    },
    open: (connector, http) => openSafely(() => type.open(connector, http), connector),
  };
}

function openSafely(open: () => Destination, { type, timeoutMs, credentials }: Connector): Destination {
  let opened: Destination | undefined;
  const hide = <Shown extends string | undefined>(shown: Shown): Shown =>
    (shown && scrub(shown, secretsOf(credentials))) as Shown;

  /** `prepare` sends nothing, and gives the function that does. */
  async function run(prepare: (destination: Destination) => (() => Promise<Outcome>) | undefined): Promise<Outcome> {
    let hasStarted = false;
    try {
      opened ??= open();
      const send = prepare(opened);
      if (!send) return failure('permanent', 'plugin_failed', `Not sent: what the type ${type} opens cannot do this`);
      hasStarted = true;
      const { data } = outcomeSchema.safeParse(await withDeadline(timeoutMs + DEADLINE_GRACE_MS, send));
      if (!data) return failure('unknown', 'plugin_failed', `The type ${type} did not say what became of the send`);
      const requestHeaders = data.requestHeaders && mapValues(data.requestHeaders, hide);
      return { ...data, requestHeaders, requestUrl: hide(data.requestUrl), responseBody: hide(data.responseBody) };
    } catch (error) {
      return outcomeOfError(error, hasStarted);
    }
  }

  return {
    sendMessage: (...call) => run((own) => own.sendMessage?.bind(own, ...call)),
    target(settings) {
      let own: Target | undefined;
      const targetOf = (destination: Destination): Target | undefined => (own ??= destination.target?.(settings));
      return {
        send: (request) => run((destination) => targetOf(destination)?.send.bind(own, request)),
        probe: (limitMs) => run((destination) => targetOf(destination)?.probe.bind(own, limitMs)),
      };
    },
    check: (message) =>
      run(
        (own) =>
          own.check?.bind(own) ??
          (message && own.sendMessage?.bind(own, message, { operationKey: crypto.randomUUID() })),
      ),
    close: async () => opened?.close?.(),
  };
}
