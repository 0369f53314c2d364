import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { addIssue, issueMessage } from '../../api/validate.ts';
import { mapValues } from '../../base/collections.ts';
import { text } from '../../base/text.ts';
import { type ConfigOf, setting } from '../../connectors/description.ts';
import { httpUrl } from '../../outbound/fields.ts';
import { filterLanguage } from '../../requests/expressions.ts';
import { findTemplateProblem } from '../../templates/check.ts';

const MAX_DEFINITIONS = 500;

const template = blankAsNull(
  storedText(512).superRefine((written, context) => {
    const problem = findTemplateProblem(written, {});
    if (problem) addIssue(context, problem);
  }),
).optional();
const variables = z.record(storedText(255).min(1), z.union([z.string(), z.number(), z.boolean()])).nullish();

const mappingSettings = {
  title: setting(template, text('Title', '标题'), { placeholder: '{{formData.title}}' }),
  initiator: setting(template, text("The initiator's id", '发起人 ID'), { placeholder: '{{formData.initiator}}' }),
  approvedWhen: setting(filterLanguage.field.optional(), text('It ended approved if', '结束时满足此条件即为通过'), {
    placeholder: 'instance.formData.approved == true',
  }),
  rejectedWhen: setting(filterLanguage.field.optional(), text('It ended rejected if', '结束时满足此条件即为驳回'), {
    placeholder: "instance.endEvent.id == 'declined'",
  }),
  approve: setting(variables, text('Variables that Approve sets', '“同意”设置的变量'), {
    isJson: true,
    placeholder: '{"approved": true}',
  }),
  reject: setting(variables, text('Variables that Reject sets', '“驳回”设置的变量'), {
    isJson: true,
    placeholder: '{"approved": false}',
  }),
  commentVariable: setting(blankAsNull(storedText(255)).optional(), text('Variable for the comment', '审批意见变量'), {
    placeholder: 'comment',
  }),
  ignore: setting(z.boolean().optional(), text('It is no approval, so publish nothing', '不是审批流程，不发布事件')),
};
export type MappingConfig = ConfigOf<typeof mappingSettings>;

/** If both presses set the same, a rejection would pass for an approval. */
function tellsDecisionsApart({ approve, reject }: MappingConfig): boolean {
  if (!approve || !reject) return !approve && !reject;
  return Object.entries(reject).some(([name, value]) => approve[name] !== value);
}

const mapping = (
  z.strictObject(mapValues(mappingSettings, ({ schema }) => schema as z.ZodType)) as z.ZodType<MappingConfig>
).refine(
  tellsDecisionsApart,
  issueMessage('needs both approve and reject, and they must differ', 'approve 和 reject 须同时设置，且不能相同'),
);

export const camundaSettings = {
  appUrl: setting(blankAsNull(httpUrl).optional(), text("The address of Camunda's web apps", 'Camunda Web 应用地址'), {
    placeholder: 'https://bpm.example.com/camunda',
    help: text('Cards link to its Tasklist.', '卡片会链接到它的 Tasklist。'),
    size: 'wide',
  }),
  pollSec: setting(z.number().min(0.1).max(3_600).default(2), text('Seconds between polls', '轮询间隔（秒）')),
  overlapSec: setting(
    // Camunda stores local times, which repeat an hour when summer time ends.
    z.int().min(10).max(86_400).default(4_200),
    text('How far each poll looks back, in seconds', '每次轮询回看的时长（秒）'),
  ),
  definitions: setting(
    z
      .record(storedText(255).min(1), mapping)
      .refine(
        (all) => Object.keys(all).length <= MAX_DEFINITIONS,
        issueMessage('may have at most 500 definitions', '最多 500 个流程定义'),
      )
      .default({}),
    text('Definitions that differ from the defaults', '与默认规则不同的流程定义'),
    {
      rows: { key: text('Process definition key', '流程定义 key'), settings: mappingSettings },
      placeholder: text('Add a definition', '添加流程定义'),
    },
  ),
};
export type CamundaConfig = ConfigOf<typeof camundaSettings>;
