// The settings that every broker has.
import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { addIssue } from '../../api/validate.ts';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { certificates } from '../certificates.ts';

export const brokerConfig = z.strictObject({
  tls: z.boolean().default(false),
  caCert: blankAsNull(certificates).optional(),
  /** When the connector is shared, the routing keys or topics that tenants use must begin with this. */
  sharedPrefix: blankAsNull(storedText(200)).optional(),
});
export type BrokerConfig = z.output<typeof brokerConfig>;

export const brokerCredentials = z.strictObject({
  username: storedText(256).min(1),
  password: storedText(1024).min(1),
});

/** A user who sets `caCert` expects TLS, and must not silently get plain text. */
export function checkTls({ tls, caCert }: BrokerConfig, context: z.RefinementCtx): void {
  if (caCert && !tls) addIssue(context, text('must be true with caCert', '填写了 caCert 时须开启'), ['tls']);
}

/** The platform's credentials may reach every queue or topic, so a tenant may use only names with `sharedPrefix`. */
export function checkSharedName({ sharedPrefix }: BrokerConfig, name: string, field: string): void {
  if (!sharedPrefix) {
    const reason = text(
      'tenants can use this shared connector only once the platform sets its sharedPrefix',
      '平台为该共享连接器设置 sharedPrefix 后，租户才能使用',
    );
    throw invalidField(field, reason);
  }
  if (!name.startsWith(sharedPrefix)) {
    throw invalidField(field, text(`must begin with ${sharedPrefix}`, `须以 ${sharedPrefix} 开头`));
  }
}
