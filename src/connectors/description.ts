// A connector type describes each of its settings once. Validation, OpenAPI, the schema of a configuration file and
// the console's form all follow from that.
import { z } from 'zod';
import { mapValues } from '../base/collections.ts';
import { type Text, text } from '../base/text.ts';

/** A string stands for both languages. */
export type Label = Text | string;

export interface Hints {
  /** Shows it only while another setting is on, or `is` that choice. `shared` names the connector's own switch. */
  when?: { setting: string; is?: string };
  /** Requires it while `when` holds. */
  isNeeded?: boolean;
  /** It decides who receives the credentials, so after a change of it they must be given again. */
  decidesTrust?: boolean;
  /** The labels of an enum's values. */
  options?: Record<string, Label>;
  /** For a map, this labels the button that adds a row. */
  placeholder?: Label;
  help?: Label;
  /** The title of a folded part of the form. */
  section?: Label;
  size?: 'wide' | 'lines';
  /** For a map whose values are objects: the label of a key, and the settings of a value. */
  rows?: { key: Label; settings: Settings };
  /** For an object that is typed as JSON. */
  isJson?: boolean;
  /** What the form starts with. */
  initial?: string | number;
  isApiOnly?: boolean;
}

type Part = 'config' | 'credentials';

export interface Setting<In extends Part = Part, Schema extends z.ZodType = z.ZodType> extends Hints {
  part: In;
  schema: Schema;
  label: Label;
}

/** By name, in the order of the form. */
export type Settings = Record<string, Setting>;

/** The settings of these names are maps whose values are sealed, and shown masked. */
export const SEALED_MAPS = ['headers', 'query'];

/** A field of `config`, which viewers see. */
export function setting<Schema extends z.ZodType>(
  schema: Schema,
  label: Label,
  hints?: Hints,
): Setting<'config', Schema> {
  return { ...hints, part: 'config', schema, label };
}

/** A field of `credentials`: a string that is sealed, and never shown. */
export function credential<Schema extends z.ZodType<string | undefined>>(
  schema: Schema,
  label: Label,
  hints?: Hints,
): Setting<'credentials', Schema> {
  return { ...hints, part: 'credentials', schema, label };
}

type ValuesOf<All extends Settings, In extends Part> = z.output<
  z.ZodObject<{ [Name in keyof All as All[Name]['part'] extends In ? Name : never]: All[Name]['schema'] }>
>;
export type ConfigOf<All extends Settings> = ValuesOf<All, 'config'>;
export type CredentialsOf<All extends Settings> = ValuesOf<All, 'credentials'>;

export interface Description {
  settings: Settings;
  /** Further settings for each choice of the setting `by`. A change of that choice drops the stored credentials. */
  variants?: { by: string; of: Record<string, Settings> };
}

export type Shape = Record<Part, z.ZodObject>;

export function shapeOf({ settings, variants }: Description, choice = ''): Shape {
  const fields = Object.entries({ ...settings, ...variants?.of[choice] });
  const schemasIn = (part: Part): z.ZodRawShape =>
    mapValues(Object.fromEntries(fields.filter(([, each]) => each.part === part)), ({ schema }) => schema);
  const config = { ...schemasIn('config'), ...(variants?.of[choice] && { [variants.by]: z.literal(choice) }) };
  // Another variant's settings are dropped, and not refused.
  return {
    config: variants ? z.object(config) : z.strictObject(config),
    credentials: z.strictObject(schemasIn('credentials')),
  };
}

export function listShapes(type: Description): Shape[] {
  return Object.keys(type.variants?.of ?? { '': {} }).map((choice) => shapeOf(type, choice));
}

export const USER_NAME = text('User name', '用户名');
export const PASSWORD = text('Password', '密码');
export const PORT = text('Port', '端口');
export const ENDPOINT = text('API address', '接口地址');
