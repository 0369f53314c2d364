import iconv from 'iconv-lite';
import { expect, it } from 'vitest';
import { approval, PEOPLE } from '../support/approval.js';
import { goTo, settled } from '../support/browser.js';
import { signToken } from '../support/bus.js';
import { withChannels } from '../support/channels.js';
import { startChatApp } from '../support/chat-apps.js';
import { CONNECTORS } from '../support/client.js';
import {
  button,
  choose,
  describeConsole,
  dialog,
  field,
  fill,
  rows,
  save,
  seriousViolations,
  untilClosed,
} from '../support/console.js';
import { LOG, POLICY, RECIPIENTS } from '../support/with-chat.js';

const appLink = 'https://oa.example.com/{instanceId}';

describeConsole('reaching people, in the console', { appLink }, (bus, openAs, open) => {
  it('sets up a chat app with buttons, and shows its callback URL', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/connectors');
    const app = await startChatApp('wecomApp');
    const { secret, token, encodingAesKey } = app.connector.credentials;
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Type', 'WeCom app');
    const values = {
      Name: 'OA',
      Code: 'oa',
      'Corp ID': 'ww_corp',
      AgentId: '1000002',
      Secret: secret,
      Token: token,
      EncodingAESKey: encodingAesKey,
      'API address': app.url,
    };
    await fill(page, values);
    await field(page, 'Approve and Reject buttons on cards').click();
    await save(page);
    const [{ id, config, callbackUrl }] = await api.list(CONNECTORS);
    expect([config, (await api.post(`${CONNECTORS}/${id}/test`)).ok]).toMatchObject([
      { agentId: 1000002, approveButtons: true },
      true,
    ]);
    await button(page, 'Edit').click();
    await dialog(page).getByText(callbackUrl).waitFor();
    await save(page);

    await goTo(page, '/notifications?tab=policy');
    await choose(page, page, 'Send direct messages through', 'OA · WeCom app');
    await button(page, 'Save').click();
    await expect.poll(() => api.get(POLICY)).toMatchObject({ chatConnectorId: id });
  });

  it('sets reminders, and previews a template', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=definitions');
    await button(page, 'Add a definition').click();
    await field(page, 'Definition id').fill('leave');
    await field(page, 'Remind whoever holds a task').click();
    await field(page, 'Then every').fill('4');
    await choose(page, dialog(page), 'Then every unit', 'hours');
    await field(page, 'At most this many times').fill('3');
    await field(page, 'Then tell these user ids').fill('21,');
    expect(await seriousViolations(page)).toEqual([]);
    await save(page);
    expect((await api.list('/api/workflows/definitions'))[0].settings.remind).toEqual({
      afterSec: 86_400,
      everySec: 14_400,
      maxTimes: 3,
      escalateTo: ['21'],
    });

    await goTo(page, '/notifications?tab=wording');
    await button(page, 'Add a template').click();
    await field(page, 'Title').fill('请批 {{formData.金额}} 元');
    await page.getByRole('region', { name: 'Preview' }).getByText('请批 25800 元').waitFor();
    await save(page);
    await rows(page).getByText('请批 {{formData.金额}} 元').waitFor();
  });

  it('shows what an import would do, and applies it only once no row is refused', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=recipients');
    const upload = (phone) =>
      field(page, 'File').setInputFiles({
        name: 'staff.csv',
        mimeType: 'text/csv',
        buffer: Buffer.from(`工号,姓名,手机号\n007,财务经理,${phone}`),
      });
    await button(page, 'Import').click();
    await upload('12345');
    await dialog(page).getByText('"12345" is not one mobile number').waitFor();
    expect(await button(page, 'Apply').getAttribute('aria-disabled')).toBe('true');
    await upload('13800138000');
    await dialog(page).getByText('Phone: +8613800138000').waitFor();
    expect([await api.list(RECIPIENTS), await seriousViolations(page)]).toEqual([[], []]);
    await button(page, 'Apply').click();
    await rows(page.locator('main')).getByText('ID 007').waitFor();
  });

  it('asks for the encoding of a file that does not show it', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=recipients');
    await button(page, 'Import').click();
    page.provoked = 400;
    const buffer = iconv.encode('userId,name,Team\n1,財務經理,A', 'big5');
    await field(page, 'File').setInputFiles({ name: 'staff.csv', mimeType: 'text/csv', buffer });
    await dialog(page).getByText('The file is not Unicode').waitFor();
    await choose(page, dialog(page), 'Encoding', 'Traditional Chinese (big5)');
    await dialog(page).getByText('Columns not used: Team').waitFor();
    await settled(page);
    expect(await seriousViolations(page)).toEqual([]);
    await button(page, 'Apply').click();
    await rows(page.locator('main')).getByText('財務經理').waitFor();
  });

  it("follows a user's browser until they choose a language, and then that on every device", async () => {
    const api = await bus.tenant();
    const link = `${bus.url}/#token=${await signToken({ sub: '7', tenantId: api.tenantId })}`;
    const page = await open(link);
    await button(page, '中文').click();
    await page.getByRole('heading', { name: '我的消息' }).waitFor();
    await settled(page);
    expect(await api.list(RECIPIENTS)).toMatchObject([{ locale: 'zh-CN' }]);
    await (await open(link)).getByRole('heading', { name: '我的消息' }).waitFor();

    // The page is loaded again in the new language, and its URL has kept the tab.
    await page.getByRole('tab', { name: '设置' }).click();
    await page.getByLabel('我的语言').selectOption('en');
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    await page.getByLabel('My language').waitFor();
  });

  it('shows what an erasure would remove before it does, also for a recipient that was deleted', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/notifications?tab=recipients');
    await api.put(RECIPIENTS, [{ userId: PEOPLE.finance, name: '财务经理' }]);
    await api.publish(approval().task('created', 1, null, { candidateIds: [PEOPLE.manager, PEOPLE.finance] }));
    await api.untilIdle();
    const confirm = async () => {
      await dialog(page).getByText('events 1, approval sheets 0').waitFor();
      const before = await api.total(LOG);
      await button(page, 'Erase for good').click();
      await untilClosed(page);
      return [before, await api.total(LOG)];
    };
    await page.reload();
    await button(rows(page), 'Erase').click();
    expect(await confirm()).toEqual([2, 1]);
    expect(await api.list(RECIPIENTS)).toEqual([]);

    await button(page, 'Erase a person').click();
    await dialog(page).getByLabel('User id').fill('manager@example.com');
    await button(page, 'Show what would be erased').click();
    await dialog(page).getByText('Nothing was found').waitFor();
    expect(await button(page, 'Erase for good').count()).toBe(0);
    await dialog(page).getByLabel('User id').fill(String(PEOPLE.manager));
    expect(await button(page, 'Erase for good').count()).toBe(0);
    await button(page, 'Show what would be erased').click();
    await dialog(page).getByText('Chat messages').waitFor();
    await settled(page);
    expect(await seriousViolations(page)).toEqual([]);
    expect(await confirm()).toEqual([1, 0]);
  });

  it('sends a mail that fits a phone', async () => {
    const api = await bus.tenant();
    const { smtp } = await withChannels(api);
    const flow = approval({ title: `<img src=x>${'W'.repeat(150)}`, settings: { notifyChannels: { email: true } } });
    await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance, { nodeName: 'N'.repeat(150) })]);
    await api.untilIdle();
    const page = await (
      await open(`${bus.url}/#token=${api.key}`, { viewport: { width: 375, height: 667 }, isMobile: true })
    )
      .context()
      .newPage();
    await page.setContent(smtp.mails[0].html);
    expect(await page.evaluate(() => [document.documentElement.scrollWidth, document.images.length])).toEqual([375, 0]);
    expect(await page.getByRole('link', { name: '查看详情' }).getAttribute('href')).toBe(
      `https://oa.example.com/${flow.instanceId}`,
    );
  });
});
