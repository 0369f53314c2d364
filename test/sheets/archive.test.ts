import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { PNG } from 'pngjs';
import { expect, it } from 'vitest';
import { approval, twoRounds } from '../support/approval.js';
import { ownBus, useBus } from '../support/bus.js';
import { scratchFolder } from '../support/databases.js';
import { describeStore, describeWith } from '../support/needs.js';

const ARCHIVED = { print: { autoArchive: true } };
const COMMENT = `${'经核对，本次采购的品目、数量与年度预算一致，供应商资质齐全。'.repeat(160)}完毕。`;

describeStore('approval sheets', () => {
  const bus = useBus();

  async function download(api, { instanceId }, query = '') {
    const response = await fetch(`${bus.url}/api/workflows/instances/${instanceId}/archive${query}`, {
      headers: { Authorization: `Bearer ${api.key}` },
    });
    const disposition = response.headers.get('content-disposition');
    return { status: response.status, disposition, bytes: Buffer.from(await response.arrayBuffer()) };
  }

  /** Gives the function that runs a program in a folder that holds the PDF. */
  function beside({ bytes }) {
    const cwd = scratchFolder();
    writeFileSync(path.join(cwd, 'sheet.pdf'), bytes);
    return (program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });
  }

  async function sheetOf(events) {
    const api = await bus.tenant();
    await api.publish(events);
    await api.untilIdle();
    return beside(await download(api, events[0]));
  }

  describeWith(['pdftotext', 'pdftoppm', 'pdfimages', 'zbarimg'], 'as they print', () => {
    it('show each round under the form that its approvers saw', async () => {
      const run = await sheetOf(twoRounds().events);
      expect(run('pdftotext', '-layout', 'sheet.pdf', '-')).toMatch(
        /第 1 轮.*金额 +25800.*物品.*同意.*认领.*转办 → 财务主管.*超出预算.*请压到两万以内.*第 2 轮.*金额 +19800.*25800 → 19800.*加签 → 法务/s,
      );
    });

    it.each([400, 3000])(
      'show a form that came only with the result, and an approval timed %i ms after it',
      async (skew) => {
        const flow = approval({ settings: ARCHIVED, formData: { amount: 25800 } });
        const created = flow.created();
        const run = await sheetOf([
          { ...created, instance: { ...created.instance, formData: undefined }, occurredAt: 1773018900000 },
          { ...flow.task('approved', 1, 2, { comment: '最后的意见' }), occurredAt: 1773018930000 + skew },
          { ...flow.ended('approved'), occurredAt: 1773018930000 },
        ]);
        expect(run('pdftotext', '-layout', 'sheet.pdf', '-')).toMatch(/25800.*最后的意见/s);
      },
    );

    it('show a field that was changed between two decisions of one round', async () => {
      const flow = approval({ settings: ARCHIVED, formData: { amount: 900, note: '不变' } });
      const lowered = (event) => ({
        ...event,
        instance: { ...flow.created().instance, formData: { amount: 700, note: '不变' } },
      });
      const run = await sheetOf([
        flow.created(),
        flow.task('approved', 1, 2),
        lowered(flow.task('approved', 2, 3)),
        lowered(flow.ended('approved')),
      ]);
      expect(run('pdftotext', '-layout', 'sheet.pdf', '-')).toMatch(
        /amount +900.*不变.*#2.*变更后的字段\s+amount +700\s+审批记录.*#3/s,
      );
    });

    it('write names in their own letters, and pictures as pictures', async () => {
      const names = [
        'Tomáš Dvořák',
        'Łukasz Żółć',
        'Şule Ğ ıİ',
        'Nguyễn Ștefan',
        'Trịnh Thị Thọ Mẹ Dụng',
        'Ọlúṣẹgun Smith',
        'Ελένη',
        'Ґалина Їжак',
        '김민준',
        'สมชาย',
        'やまだ',
      ];
      const png = (width, height) => PNG.sync.write(new PNG({ width, height }));
      const data = (type, bytes) => `data:${type};base64,${bytes.toString('base64')}`;
      const formData = {
        ...names,
        pasted: 'A\u200bB\ufeffC\u00ad',
        decomposed: 'Zoë'.normalize('NFD'),
        signature: data('image/png', png(900, 600)),
        damaged: data('image/png', png(90, 60).subarray(0, 60)),
        vast: data('image/png', png(2100, 2100)),
        contract: data('application/pdf', Buffer.alloc(32 * 1024)),
      };
      const flow = approval({ formData, settings: ARCHIVED });
      const run = await sheetOf([flow.created(), flow.ended('approved')]);
      const text = run('pdftotext', '-layout', 'sheet.pdf', '-');
      for (const expected of [...names, 'ABC', 'Zoë', '[image/png, 60 B]', '[application/pdf, 32 KB]'])
        expect(text).toContain(expected);
      expect(text).not.toMatch(/U\+|base64/);
      const pictures = run('pdfimages', '-list', 'sheet.pdf')
        .trim()
        .split('\n')
        .slice(2)
        .map((line) => line.trim().split(/ +/));
      expect(pictures).toHaveLength(1);
      const [height, perInch] = [pictures[0][4], pictures[0][13]];
      expect((height / perInch) * 2.54).toBeCloseTo(3, 1);
    });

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
      const run = beside({ bytes });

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

  it('are superseded and never replaced, and one changed byte stops the download', async () => {
    const [api, flow] = [await bus.tenant(), approval({ settings: ARCHIVED })];
    await api.publish([flow.created(), flow.ended('rejected')]);
    await api.untilIdle();
    const first = await download(api, flow);
    await api.publish([flow.created(), flow.ended('approved'), flow.ended('approved')]);
    await api.untilIdle();
    const hashOf = ({ bytes }) => createHash('sha256').update(bytes).digest('hex');
    expect((await api.get(`/api/workflows/instances/${flow.instanceId}`)).sheets).toMatchObject([
      { version: 1, result: 'rejected', superseded: true, sha256: hashOf(first) },
      { version: 2, result: 'approved', superseded: false, sha256: hashOf(await download(api, flow)) },
    ]);
    expect(await download(api, flow, '?version=1')).toEqual({ ...first, status: 200 });
    const tokens = await bus.sql(
      'select token from zenith_bus.archives where tenant_id = $1 order by version',
      api.tenantId,
    );
    const pages = await Promise.all(
      tokens.map(({ token }) => api.request('GET', `/api/workflows/print-verify/${token}`)),
    );
    expect(pages.map(({ text }) => text.includes('superseded'))).toEqual([true, false]);

    await bus.sql(
      'update zenith_bus.archives set pdf = set_byte(pdf, 500, get_byte(pdf, 500) # 1) where tenant_id = $1',
      api.tenantId,
    );
    expect(await api.request('GET', `/api/workflows/instances/${flow.instanceId}/archive`)).toMatchObject({
      status: 409,
      error: 'archive_corrupt',
    });
  });

  it.each([
    ['CG-1', 'filename="approval-CG-1.pdf"'],
    ['采购/"1"', `filename="approval-__1_.pdf"; filename*=UTF-8''${encodeURIComponent('approval-采购_1_.pdf')}`],
  ])('are named after the number %s', async (serialNo, names) => {
    const [api, flow] = [await bus.tenant(), approval({ serialNo, settings: ARCHIVED })];
    await api.publish([flow.created(), flow.ended('approved')]);
    await api.untilIdle();
    expect((await download(api, flow)).disposition).toBe(`attachment; ${names}`);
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
