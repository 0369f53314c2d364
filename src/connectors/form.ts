// A connector type as the API shows it: all that the console needs to draw its form.
import { z } from 'zod';
import { type JsonSchema, nameSchemas } from '../api/components.ts';
import { toJsonSchema } from '../api/openapi.ts';
import { type Text, text } from '../base/text.ts';
import { CONNECTOR_KINDS } from './connector.ts';
import type { Description, Label, Setting } from './description.ts';
import type { ConnectorType } from './destination.ts';

const CONTROLS = {
  string: 'text',
  integer: 'number',
  number: 'number',
  boolean: 'switch',
  array: 'list',
  object: 'pairs',
} as const;

const label = z.object({ en: z.string(), 'zh-CN': z.string() });
const plainField = z.object({
  part: z.enum(['config', 'credentials']),
  name: z.string(),
  label,
  control: z.enum([...new Set(Object.values(CONTROLS)), 'choice', 'json', 'rows']),
  required: z.boolean(),
  options: z.array(z.object({ value: z.union([z.string(), z.number()]), label })).optional(),
  when: z.object({ setting: z.string(), is: z.string().optional() }).optional(),
  placeholder: label.optional(),
  help: label.optional(),
  section: label.optional(),
  size: z.enum(['wide', 'lines']).optional(),
  initial: z.union([z.string(), z.number(), z.boolean()]).optional(),
});
const fieldView = plainField.extend({ rows: z.object({ key: label, fields: z.array(plainField) }).optional() });
export const connectorTypeView = z.object({
  name: z.string(),
  label,
  kind: z.enum(CONNECTOR_KINDS),
  /** What a subscription's `url` is called, if it is not a URL. */
  urlLabel: label.optional(),
  fields: z.array(fieldView),
});
nameSchemas({ Label: label, ConnectorField: fieldView, ConnectorType: connectorTypeView });

export function showConnectorType(type: ConnectorType): z.input<typeof connectorTypeView> {
  return { ...type, label: toText(type.label), urlLabel: toText(type.urlLabel), fields: showFields(type) };
}

export function showFields({ settings, variants }: Description): z.input<typeof fieldView>[] {
  const ofVariants = Object.entries(variants?.of ?? {}).flatMap(([is, own]) =>
    Object.entries(own).map(([name, each]): [string, Setting] => [
      name,
      { ...each, when: { setting: variants?.by ?? '', is } },
    ]),
  );
  const fields = [...Object.entries(settings), ...ofVariants].filter(([, { isApiOnly }]) => !isApiOnly);
  return fields.map((field) => showField(...field));
}

function showField(name: string, setting: Setting): z.input<typeof fieldView> {
  const { schema, options, placeholder, rows, isJson } = setting;
  const described = toJsonSchema(schema, 'input');
  const { type, enum: choices } = (described.anyOf?.[0] ?? described) as JsonSchema;
  const { success: isOptional, data: fallback } = schema.safeParse(undefined);
  const control = rows
    ? 'rows'
    : isJson
      ? 'json'
      : choices
        ? 'choice'
        : (CONTROLS[type as keyof typeof CONTROLS] ?? 'text');
  const isPreset = control === 'choice' || control === 'switch';
  const preset = (control === 'switch' && !isOptional ? false : fallback) as string | boolean | undefined;
  return {
    ...setting,
    name,
    control,
    label: toText(setting.label),
    required: !isOptional || setting.isNeeded === true,
    options: (choices as (string | number)[] | undefined)?.map((value) => ({
      value,
      label: toText(options?.[value] ?? String(value)),
    })),
    placeholder: toText(placeholder ?? (isPreset || typeof fallback === 'object' ? undefined : fallback?.toString())),
    rows: rows && { key: toText(rows.key), fields: showFields(rows) },
    help: toText(setting.help),
    section: toText(setting.section),
    initial: setting.initial ?? (isPreset ? preset : undefined),
  };
}

export function toText<Given extends Label | undefined>(given: Given): Text | Extract<Given, undefined> {
  return typeof given === 'string' ? text(given, given) : (given as Text);
}
