// Camunda has no title, initiator or result. A definition's mapping makes them of an instance's variables.

import { hostIdText } from '../../api/host-id.ts';
import { SYSTEM_USER } from '../../approvals/task.ts';
import { toText } from '../../json/raw.ts';
import { filterLanguage, toCelObject } from '../../requests/expressions.ts';
import { renderText } from '../../templates/render.ts';
import { tryRender } from '../../templates/rendering.ts';
import type { Model } from './model.ts';
import type { ActivityRow, ProcessRow } from './rest.ts';
import type { MappingConfig } from './settings.ts';

export type Variables = Record<string, unknown>;
type Verdict = 'approved' | 'rejected';

type Sign = [name: string, value: unknown];

export interface Ending {
  event: ActivityRow | undefined;
  /** Something cut in after the last decision, such as a deadline or an error, so that decision was not the last word. */
  isInterrupted: boolean;
}

const REFUSING_WORDS =
  /reject|den(y|ied)|declin|refus|(not|un|dis).?approv|驳回|拒绝|否决|[不未](予)?(通过|同意|批准)/i;
/** Narrower than the other, since money follows it. */
const APPROVING_WORDS = /approved$|(通过|批准)$/i;

export class Mapping {
  readonly approve: Variables;
  readonly reject: Variables;
  readonly commentVariable: string;
  readonly isApproval: boolean;
  /** Whether `approve` and `reject` are the variables that the model decides by. */
  readonly #knowsDecisions: boolean;

  /** There is no model once its definition has been deleted. */
  constructor(
    private readonly config: MappingConfig | undefined,
    private readonly model: Model | undefined,
  ) {
    this.approve = config?.approve ?? { approved: true };
    this.reject = config?.reject ?? { approved: false };
    this.commentVariable = config?.commentVariable ?? 'comment';
    this.#knowsDecisions = Boolean(config?.approve || model?.readsAsBoolean('approved'));
    this.isApproval = config ? !config.ignore : (model?.hasUserTask ?? true);
  }

  /** Whether the model takes notice of what a press on this node would set. If not, a rejection would pass unseen. */
  canDecide(nodeKey: string): boolean {
    return Boolean(this.config?.approve || (this.#knowsDecisions && this.model?.readsAfter(nodeKey, 'approved')));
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
   * `set` has what a task's completion set, and `standing` gives the instance's variables then. It is `skipped` if it was
   * neither decision, and undefined if the model decides by variables that the mapping does not know.
   */
  verdictOfTask(nodeKey: string, set: Variables, standing: () => Variables): Verdict | 'skipped' | undefined {
    if (!this.#knowsDecisions && Object.keys(set).length > 0) return undefined;
    const isRead = (name: string): boolean => this.model?.readsAfter(nodeKey, name) ?? false;
    const [approving, rejecting] = [listSigns(this.approve, this.reject), listSigns(this.reject, this.approve)];
    const [yes, no] = [approving.some(isIn(set)), rejecting.some(isIn(set))];
    if (no) return yes ? 'skipped' : 'rejected';
    const isOwnRefusal = ([name, value]: Sign): boolean =>
      (value === false || (typeof value === 'string' && /^no?$/i.test(value)) || isRefusingWord(value)) && isRead(name);
    if (!this.config?.approve && Object.entries(set).some(isOwnRefusal)) return undefined;
    if (yes) return 'approved';
    // A third answer, such as "rework".
    if ([...approving, ...rejecting].some(([name]) => Object.hasOwn(set, name))) return 'skipped';
    // It was simply done, unless it left a rejection standing for the model to read. Some forms send only what has changed.
    return rejecting.some((sign) => isRead(sign[0]) && isIn(standing())(sign)) ? 'skipped' : 'approved';
  }

  /** Undefined if nothing says how it ended, or if the signs disagree. A result is never guessed. */
  verdictOfInstance(process: ProcessRow, variables: Variables, ending: Ending): Verdict | undefined {
    const { approvedWhen, rejectedWhen } = this.config ?? {};
    if (!approvedWhen && !rejectedWhen) return this.#readUsualSigns(variables, ending);
    const endEvent = { id: ending.event?.activityId, name: ending.event?.activityName };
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

  #readUsualSigns(variables: Variables, { event, isInterrupted }: Ending): Verdict | undefined {
    const holds = (signs: Sign[]): boolean => signs.length > 0 && signs.every(isIn(variables));
    const words = [event?.activityId ?? '', event?.activityName?.trim() ?? ''];
    const isRefusingEnd = words.some(isRefusingWord);
    const yes =
      (!isInterrupted && holds(listSigns(this.approve, this.reject))) ||
      (!isRefusingEnd && words.some((each) => APPROVING_WORDS.test(each)));
    const no = holds(listSigns(this.reject, this.approve)) || isRefusingEnd;
    return yes === no ? undefined : yes ? 'approved' : 'rejected';
  }
}

/** What one decision sets and the other does not. */
function listSigns(own: Variables, other: Variables): Sign[] {
  return Object.entries(own).filter(([name, value]) => other[name] !== value);
}

function isIn(variables: Variables): (sign: Sign) => boolean {
  return ([name, value]) => Object.hasOwn(variables, name) && toText(variables[name]) === toText(value);
}

function isRefusingWord(value: unknown): boolean {
  return typeof value === 'string' && REFUSING_WORDS.test(value);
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
