import { type BusError, conflict, notFound } from '../base/errors.ts';
import { text } from '../base/text.ts';

/** Why a repair was not made. A batch counts its skipped jobs under these names. */
export const REFUSALS = {
  notFound: text('No such job.', '作业不存在。'),
  disabled: text('Its subscription is disabled. Enable the subscription first.', '订阅已停用，请先启用订阅。'),
  deleted: text('Its subscription has been deleted, so it cannot be sent.', '订阅已删除，无法再发送。'),
  arrived: text(
    'It arrived: its answer was a success, which came after the cancel.',
    '请求已送达：取消之后收到了成功的响应。',
  ),
  notBackingOff: text(
    'Only a job that waits for its next attempt can be sent now.',
    '只有等待下次尝试的作业才能立即发送。',
  ),
  pending: text('The job is already waiting to run.', '作业已在等待执行。'),
  running: text('The job is running now.', '作业正在执行。'),
  retrying: text(
    'The job will retry by itself. To have it go sooner, send it now.',
    '作业会自动重试；如需提前，请使用“立即发送”。',
  ),
  success: text('The job has already succeeded.', '作业已成功完成。'),
  skipped: text('The job ended without sending.', '作业已跳过，未发送。'),
  cancelled: text('The job is already cancelled.', '作业已取消。'),
  inFlight: text(
    'The cancelled request may still be in flight. Try again in a moment.',
    '已取消的请求可能仍在途中，请稍后再试。',
  ),
  notUnconfirmed: text(
    'Only a job whose outcome is unconfirmed can be resolved.',
    '只有结果待确认的作业才能确认完成。',
  ),
  noConfirmUrl: text(
    'It was sent with no confirmUrl, so its receiver cannot be asked.',
    '该作业发送时没有 confirmUrl，无法向接收方查询。',
  ),
  notLatest: text(
    'This is not the latest record of its job. Use the latest one.',
    '这不是该作业的最新记录，请在最新记录上操作。',
  ),
  triedSince: text(
    'The job has been tried again since you saw it. Look at its latest attempt first.',
    '你查看之后该作业又被执行过，请先查看最新一次尝试。',
  ),
  paused: text(
    'Its subscription is paused, or its connector disabled, so nothing can go until that ends.',
    '订阅已暂停或连接器已停用，恢复之前不会发送。',
  ),
  superseded: text(
    'This event has since been redelivered to this subscription. Use the record of that newer job.',
    '该事件已向此订阅重新投递过，请在较新作业的记录上操作。',
  ),
  unconfirmed: text(
    'It may already have arrived. Check with the receiver, then settle it among the jobs.',
    '请求可能已经送达，请先与接收方核实，再到作业中处理。',
  ),
  noHandler: text(
    'There is still no handler for this result. Deploy one, then retry.',
    '该结果仍没有对应的处理程序，请部署后再重试。',
  ),
  laterResultSent: text(
    'A later result of this instance has been sent, so this one would arrive out of order.',
    '该实例更晚的结果已经发出，再发送此结果会造成乱序。',
  ),
  neverDelivered: text('No attempt of this job succeeded.', '该作业没有真实投递成功的记录。'),
};

export type Refusal = keyof typeof REFUSALS;

/** To programs, a deleted subscription is a disabled one. */
export function nameOfRefusal(refusal: Refusal): Refusal {
  return refusal === 'deleted' ? 'disabled' : refusal;
}

export function refusalError(refusal: Refusal): BusError {
  if (refusal === 'notFound') return notFound(text('job', '作业'));
  return conflict(`job_${nameOfRefusal(refusal).replace(/[A-Z]/g, '_$&').toLowerCase()}`, REFUSALS[refusal]);
}

/** For a route that acts on one job: a refusal is an error. */
export function onlyRepaired<Job>({ repaired, refusals }: { repaired: Job[]; refusals: Refusal[] }): Job {
  const [job] = repaired;
  if (!job) throw refusalError(refusals[0] ?? 'notFound');
  return job;
}
