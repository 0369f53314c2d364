// Camunda has no title, initiator or result. A definition's mapping makes them of an instance's variables.

import { hostIdText } from '../../api/host-id.ts';
import { SYSTEM_USER } from '../../approvals/task.ts';
import { toText } from '../../json/raw.ts';
import { filterLanguage, toCelObject } from '../../requests/expressions.ts';
import { renderText } from '../../templates/render.ts';
import { tryRender } from '../../templates/rendering.ts';
import type { ActivityRow, ProcessRow } from './rest.ts';
import type { MappingConfig } from './settings.ts';

export type Variables = Record<string, unknown>;
type Verdict = 'approved' | 'rejected';

const REFUSING_WORDS =
  /reject|den(y|ied)|declin|refus|(not|un|dis).?approv|驳回|拒绝|否决|[不未](予)?(通过|同意|批准)/i;
/** Narrower than the other, since money follows it. */
const APPROVING_WORDS = /approved$|(通过|批准)$/i;

export class Mapping {
  readonly approve: Variables;
  readonly reject: Variables;
  readonly commentVariable: string;
  /** Whether the model takes notice of what a press would set. If not, a rejection would go on as an approval. */
  readonly canDecide: boolean;
  readonly isApproval: boolean;

  /** `xml` is the BPMN of the instance's definition, unless that has been deleted. */
  constructor(
    private readonly config: MappingConfig | undefined,
    xml: string | undefined,
  ) {
    this.approve = config?.approve ?? { approved: true };
    this.reject = config?.reject ?? { approved: false };
    this.commentVariable = config?.commentVariable ?? 'comment';
    this.canDecide = Boolean(config?.approve) || /[$#]\{[^}]*(?<![\w.'"])approved\b(?!['"])/.test(xml ?? '');
    this.isApproval = config ? !config.ignore : xml === undefined || /<(\w+:)?userTask\b/.test(xml);
  }

  /** What decisions set is no part of the form, or each would revise the other approvers' cards. Nor is `_private`. */
  formOf(variables: Variables): Variables {
    const isDecision = (name: string): boolean =>
      name === this.commentVariable || Object.hasOwn(this.approve, name) || Object.hasOwn(this.reject, name);
    return Object.fromEntries(Object.entries(variables).filter(([name]) => !isDecision(name) && !name.startsWith('_')));
  }

  titleOf(process: ProcessRow, variables: Variables): string {
    const { processDefinitionName, processDefinitionKey, businessKey } = process;
    const plain = [processDefinitionName ?? processDefinitionKey, businessKey].filter(Boolean).join(' ');
    return render(this.config?.title, process, variables) || toText(variables.title ?? '') || plain;
  }

  /** A variable comes first, since the user who starts an instance over REST is usually a program's. */
  initiatorOf(process: ProcessRow, variables: Variables): string {
    const usual = hostIdText(variables.initiator ?? variables.starter);
    return render(this.config?.initiator, process, variables) || usual || process.startUserId || SYSTEM_USER;
  }

  /**
   * `set` has what a task's completion set. One that set nothing of a rejection was simply done, unless the model decides
   * by variables that the mapping does not know.
   */
  verdictOfTask(set: Variables): Verdict | undefined {
    if (!this.canDecide && Object.keys(set).length > 0) return undefined;
    const telling = Object.entries(this.reject).filter(([name, value]) => this.approve[name] !== value);
    return telling.every(([name, value]) => toText(set[name] ?? null) === toText(value)) ? 'rejected' : 'approved';
  }

  /** Undefined if nothing says how it ended, or if the signs disagree. A result is never guessed. */
  verdictOfInstance(process: ProcessRow, variables: Variables, end: ActivityRow | undefined): Verdict | undefined {
    const { approvedWhen, rejectedWhen } = this.config ?? {};
    if (!approvedWhen && !rejectedWhen) return this.#readUsualSigns(variables, end);
    const endEvent = { id: end?.activityId, name: end?.activityName };
    const scope = {
      event: toCelObject({}),
      instance: toCelObject({ ...briefOf(process), formData: variables, endEvent }),
    };
    const [isApproved, isRejected] = [approvedWhen, rejectedWhen].map((rule) =>
      rule ? filterLanguage.compile(rule)(scope) : undefined,
    );
    // A rule that is left out is the opposite of the other.
    const [yes, no] = [(isApproved ?? isRejected === false) === true, (isRejected ?? isApproved === false) === true];
    return yes === no ? undefined : yes ? 'approved' : 'rejected';
  }

  #readUsualSigns(variables: Variables, end: ActivityRow | undefined): Verdict | undefined {
    const holds = (own: Variables, other: Variables): boolean => {
      const telling = Object.entries(own).filter(([name, value]) => other[name] !== value);
      return telling.length > 0 && telling.every(([name, value]) => toText(variables[name] ?? null) === toText(value));
    };
    const words = [end?.activityId ?? '', end?.activityName?.trim() ?? ''];
    const isRefusingEnd = words.some((each) => REFUSING_WORDS.test(each));
    const yes =
      holds(this.approve, this.reject) || (!isRefusingEnd && words.some((each) => APPROVING_WORDS.test(each)));
    const no = holds(this.reject, this.approve) || isRefusingEnd;
    return yes === no ? undefined : yes ? 'approved' : 'rejected';
  }
}

function briefOf({ id, businessKey, processDefinitionName, startUserId }: ProcessRow): object {
  return { id, businessKey, definitionName: processDefinitionName, startUserId };
}

/** Empty if there is no template, or if a variable that it reads is missing. */
function render(template: string | null | undefined, process: ProcessRow, formData: Variables): string {
  const system = { instanceId: process.id, serialNo: process.businessKey ?? undefined };
  const variables = { system, event: {}, instance: { ...briefOf(process), formData }, formData };
  const rendered = tryRender(() => renderText(template ?? '', variables, { zone: 'UTC' }));
  return typeof rendered === 'string' ? rendered.trim() : '';
}
