import { expect, it } from 'vitest';
import { launch, ROOT } from '../support/cli.js';
import { apiClient } from '../support/client.js';
import { owned } from '../support/processes.js';
import { until } from '../support/wait.js';

it('the BPMN example approves, pays, rejects and withdraws', { timeout: 120_000 }, async () => {
  const example = owned(launch(process.execPath, [`${ROOT}examples/bpmn-approval/main.js`]));
  await example.untilPrinted(/approve the card/, 60_000);
  const [, url] = /purchases +(\S+)\/purchases/.exec(example.stdout);
  const as = (user) => apiClient(`${url}/bus`, new RegExp(`${user} +\\S+#token=(\\S+)`).exec(example.stdout)[1]);
  const openCard = (user) => until(async () => (await as(user).list('/api/me/cards', { state: 'open' }))[0]);
  const decide = async (user, decision) =>
    as(user).post(`/api/me/cards/${(await openCard(user)).id}/${decision}`, { comment: '意见' });
  const app = apiClient(url);
  const expectRow = (index, row) =>
    expect.poll(async () => JSON.parse((await app.request('GET', '/purchases')).text)[index]).toMatchObject(row);

  await expectRow(0, { status: 'in review', payment_id: null });
  await decide('manager', 'approve');
  await decide('finance', 'approve');
  await expectRow(0, { status: 'approved', payment_id: 2 });
  expect(await openCard('cashier')).toMatchObject({
    instanceId: 2,
    title: '付款：笔记本电脑',
    fields: [{ name: 'amount', value: '25800' }],
  });
  await decide('cashier', 'approve');

  await app.request('POST', '/purchases', { item: '打印机', amount: 1 });
  await decide('manager', 'approve');
  await decide('finance', 'reject');
  await expectRow(1, { status: 'rejected', payment_id: null });

  const { approvalId } = await app.request('POST', '/purchases', { item: '投影仪', amount: 2 });
  await openCard('manager');
  await app.request('POST', `/approvals/${approvalId}/withdraw`);
  await expectRow(2, { status: 'withdrawn' });
  await as('operator').untilIdle();
  expect(await as('manager').list('/api/me/cards', { state: 'open' })).toEqual([]);

  const results = example.stdout.match(/(?<=✓ signed instance\.)(?!created).*/g);
  expect(results.sort()).toEqual([
    'approved of payment 2',
    'approved of purchase 1',
    'rejected of purchase 3',
    'withdrawn of purchase 4',
  ]);
  expect(await example.kill('SIGINT')).toMatchObject({ code: 0, stderr: '' });
});
