// A rule that calls an unreliable receiver three times, in turn, for each instance that is approved.
import { startServer } from '../../support/server.js';
import { approvedInstances } from '../events.js';
import { answerOverHttp, Observer, VERY_UNRELIABLE } from '../observer.js';

const ACTIONS = [0, 1, 2];

export async function openAutomation(seed) {
  const observer = new Observer(VERY_UNRELIABLE, seed, 'automation');
  const server = await startServer((request, response) => {
    server.requests.length = 0;
    const key = `${request.json.instanceId} action ${request.url.slice(1)}`;
    return answerOverHttp(observer.receive(key), request, response);
  });

  return {
    name: 'automation',
    observer,
    rules: { isChain: true },
    start: (anyWorker) =>
      anyWorker().api.post('/api/workflows/automations', {
        name: 'campaign',
        definitionId: 'purchase',
        trigger: 'approved',
        actions: ACTIONS.map((index) => ({ type: 'webhook', url: `${server.url}/${index}` })),
      }),
    expected: (accepted) =>
      approvedInstances(accepted).flatMap((instanceId) =>
        ACTIONS.map((index) => ({
          key: `${instanceId} action ${index}`,
          after: index > 0 ? `${instanceId} action ${index - 1}` : undefined,
        })),
      ),
    jobs: () => ({
      key: `event.instance_id || ' action ' || (select action_index from zenith_bus.automation_runs where job_id = job.id)`,
      where: `job.job_type = 'automation_action'`,
    }),
    close: server.close,
  };
}
