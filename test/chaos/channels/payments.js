// The example receiver, on the kit and with a PostgreSQL of its own. It is killed and redeployed among the other faults.
import { createPayments, launchReceiver, PAYMENTS_SECRET } from '../../support/payments.js';
import { queryOnce, startPostgres } from '../../support/postgres.js';
import { freePort, until } from '../../support/wait.js';
import { keepDoing } from '../callers.js';
import { approvedInstances } from '../events.js';
import { Observer } from '../observer.js';

export async function openPayments() {
  const [observer, server, port] = [new Observer(), await startPostgres({ fsync: 'off' }), await freePort()];
  const sql = (text) => queryOnce(server.url, text);
  await createPayments(server.url);
  // Slow, so that a kill finds payments on both sides of their commits.
  await sql(`
    alter table payments add is_observed boolean not null default false;
    create function linger() returns trigger language plpgsql as 'begin perform pg_sleep(0.05); return null; end';
    create trigger in_work after insert on payments for each row execute function linger();
    create constraint trigger in_commit after insert on payments initially deferred for each row execute function linger()`);
  let receiver = await launchReceiver('Node', server.url, port);
  let stopObserving;

  async function observe() {
    const booked = await sql('update payments set is_observed = true where not is_observed returning *');
    // A wrong amount shows as a payment that nobody meant.
    for (const { instance_id: id, amount } of booked) observer.receive(amount === '25800' ? id : `${id} of ${amount}`);
  }

  const channel = {
    name: 'payments',
    observer,
    rules: { neverParks: true },
    movesBy: 1,
    faults: {
      'receiver killed': {
        mayPark: { sends: 0 },
        async inflict() {
          await until(
            async () => (await sql(`select from pg_stat_activity where wait_event = 'PgSleep'`)).length > 0,
            10_000,
          ).catch(() => {});
          await receiver.kill();
          receiver = await launchReceiver('Node', server.url, port);
        },
      },
    },
    async start(anyWorker) {
      const fields = {
        definitionId: 'purchase',
        events: ['instance.approved'],
        secret: PAYMENTS_SECRET,
        receiverDeduplicates: true,
        maxAttempts: 50,
      };
      const { id } = await anyWorker().api.subscribe(receiver.url, fields);
      channel.jobs = () => ({ key: 'event.instance_id', where: `job.subscription_id = ${id}` });
      stopObserving = keepDoing(observe, 200);
    },
    expected: (accepted) => approvedInstances(accepted).map((instanceId) => ({ key: String(instanceId) })),
    finish: () => stopObserving().then(observe),
    async close() {
      await Promise.all([stopObserving?.(), receiver.kill()]);
      await server.remove();
    },
  };
  return channel;
}
