import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, useBus } from '../support/bus.js';
import { scratchFolder } from '../support/databases.js';
import { describeStore, describeWith } from '../support/needs.js';

const ARCHIVED = { print: { autoArchive: true } };
const COMMENT = `${'经核对，本次采购的品目、数量与年度预算一致，供应商资质齐全。'.repeat(160)}完毕。`;

describeStore('approval sheets', () => {
  const bus = useBus();

  async function download(api, { instanceId }) {
    const response = await fetch(`${bus.url}/api/workflows/instances/${instanceId}/archive`, {
      headers: { Authorization: `Bearer ${api.key}` },
    });
    return { status: response.status, bytes: Buffer.from(await response.arrayBuffer()) };
  }

  describeWith(['pdftotext', 'pdftoppm', 'zbarimg'], 'of a long Chinese approval', () => {
    it('hold all its text, and a QR code that leads to the verification page', async () => {
      const api = await bus.tenant();
      const 明细 = Array.from({ length: 200 }, (_row, index) => ({
        品名: `办公用品第${index + 1}项`,
        规格: 'A4 / 80g',
        数量: index + 1,
        金额: `${(index + 1) * 12}.50`,
      }));
      const formData = {
        收款方: { 名称: '𠮷野商贸（深圳）有限公司', 账号: 6222020200112233445n },
        加急: true,
        经办人: '龘𪚥😀',
        明细,
        备注: '第一行\n第二行',
      };
      const flow = approval({
        title: '<b>年度采购</b> **申请**\n@all',
        definitionName: '采购审批单',
        serialNo: 'CG-2026-0001',
        formData,
        settings: ARCHIVED,
      });
      await bus.bus.publish(
        [
          flow.created(),
          flow.task('approved', 1, 2, { nodeName: '部门审批', assigneeName: '部门经理', comment: '同意' }),
          { ...flow.task('approved', 2, 3, { assigneeName: '财务经理' }), comment: COMMENT },
          flow.ended('approved'),
        ].map((event) => ({ ...event, tenantId: api.tenantId })),
      );
      await api.untilIdle();
      const { bytes } = await download(api, flow);
      const cwd = scratchFolder();
      writeFileSync(path.join(cwd, 'sheet.pdf'), bytes);
      const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

      const text = run('pdftotext', '-layout', 'sheet.pdf', '-');
      for (const expected of [
        '采购审批单',
        '<b>年度采购</b> **申请**',
        'CG-2026-0001',
        '6222020200112233445',
        '龘[U+2A6A5][U+1F600]',
        '部门经理',
        '完毕。',
      ])
        expect(text).toContain(expected);
      for (const { 品名, 金额 } of 明细) expect(text).toMatch(new RegExp(`${品名}.*${金额}`));
      expect(text.match(/齐/g)).toHaveLength(160);
      expect(text.match(/品名/g).length).toBeGreaterThan(5);

      run('pdftoppm', '-png', '-r', '150', '-singlefile', 'sheet.pdf', 'page');
      const url = run('zbarimg', '--raw', '-q', '--nodbus', 'page.png').trim();
      expect(url.startsWith(`${bus.url}/api/workflows/print-verify/`)).toBe(true);
      const page = await (await fetch(url)).text();
      for (const expected of [
        '&lt;b&gt;年度采购',
        'CG-2026-0001',
        'Approved',
        createHash('sha256').update(bytes).digest('hex'),
      ])
        expect(page).toContain(expected);
      expect(page).not.toMatch(/商贸|经理|申请人/);
      expect((await fetch(`${url}x`)).status).toBe(404);
    });
  });

  it('are made once and never replaced, and one changed byte stops the download', async () => {
    const [api, flow] = [await bus.tenant(), approval({ settings: ARCHIVED })];
    await api.publish([flow.created(), flow.ended('rejected')]);
    await api.untilIdle();
    const first = await download(api, flow);
    await api.publish(flow.ended('approved'));
    await api.untilIdle();
    expect(await download(api, flow)).toEqual({ ...first, status: 200 });

    await bus.sql(
      'update zenith_bus.archives set pdf = set_byte(pdf, 500, get_byte(pdf, 500) # 1) where tenant_id = $1',
      api.tenantId,
    );
    expect(await api.request('GET', `/api/workflows/instances/${flow.instanceId}/archive`)).toMatchObject({
      status: 409,
      error: 'archive_corrupt',
    });
  });

  it('are not made unless the definition asks, nor for a withdrawal', async () => {
    const api = await bus.tenant();
    const [plain, withdrawn] = [approval(), approval({ settings: ARCHIVED })];
    await api.publish([plain.created(), plain.ended('approved'), withdrawn.created(), withdrawn.ended('withdrawn')]);
    await api.untilIdle();
    expect(await api.jobs({ jobType: 'print_archive' })).toEqual([]);
    expect((await download(api, plain)).status).toBe(404);
  });

  it('wait for a public URL, since the QR code could lead nowhere without one', async () => {
    const { admin, parts } = await ownBus();
    parts.settings.publicUrl = undefined;
    const flow = approval({ settings: ARCHIVED });
    await admin.publish([flow.created(), flow.ended('approved')]);
    await expect
      .poll(() => admin.jobs({ jobType: 'print_archive' }))
      .toMatchObject([{ deadReason: 'permanent', errorCode: 'no_public_url' }]);
  });
});
