import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { parseCellRef, writeXlsx } from 'hucre/xlsx';
import iconv from 'iconv-lite';
import { expect, it } from 'vitest';
import { useBus } from '../support/bus.js';
import { cli } from '../support/cli.js';
import { scratchFolder } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { POLICY, RECIPIENTS } from '../support/with-chat.js';

const ROWS = [
  ['工号', '姓名', '邮箱', '手机号'],
  ['007', '财务经理', 'finance@example.com', '138 0013 8000'],
  ['A12', '申请人', '', '+44 (0)7700 900123'],
];
const STAFF = [
  { userId: '007', name: '财务经理', email: 'finance@example.com', phone: '+8613800138000' },
  { userId: 'A12', name: '申请人', email: null, phone: '+447700900123' },
];
const csv = (rows = ROWS, delimiter = ',') => rows.map((row) => row.join(delimiter)).join('\r\n');
const zeroPadded = new Map([['3,0', { value: 7, type: 'number', style: { numFmt: '000' } }]]);

const FILES = {
  'UTF-8 with its mark': () => `\ufeff${csv()}`,
  GBK: () => iconv.encode(csv(), 'gbk'),
  'Unicode text': () => iconv.encode(csv(ROWS, '\t'), 'utf-16le', { addBOM: true }),
  'semicolons, a title, empty rows and a total': () =>
    csv([['员工名单, 2026'], [], ...ROWS, ['', '', '', ''], ['合计', '2']], ';'),
  'English headings in another order': () =>
    csv([
      ['Mobile Phone', 'E-mail', 'Department', 'NAME', 'Employee ID'],
      ...ROWS.slice(1).map(([id, name, email, phone]) => [phone, email, '"R&D, Asia"', name, `="${id}"`]),
    ]),
  'a workbook with a cover, whose zeros are only a format': () =>
    writeXlsx({
      sheets: [
        { name: '说明', rows: [['请勿修改表头']] },
        {
          name: '名单',
          rows: [
            ['员工名单'],
            [],
            ['工号（必填）', ...ROWS[0].slice(1)],
            [7, ...ROWS[1].slice(1, 3), 13800138000],
            ROWS[2],
          ],
          cells: zeroPadded,
        },
      ],
    }),
};

const workbook = (rows, more = {}) => writeXlsx({ sheets: [{ name: '名单', rows, ...more }] });
const merged = (...ranges) => ({
  merges: ranges.map((range) => {
    const [start, end] = range.split(':').map(parseCellRef);
    return { startRow: start.row, startCol: start.col, endRow: end.row, endCol: end.col };
  }),
});
const formatted = (value, numFmt) => ({ cells: new Map([['1,0', { value, type: 'number', style: { numFmt } }]]) });

/** For what the writer cannot make. */
async function withXml(file, pattern, replacement) {
  const [parts, name] = [unzipSync(await file), 'xl/worksheets/sheet1.xml'];
  return zipSync({ ...parts, [name]: strToU8(strFromU8(parts[name]).replace(pattern, replacement)) });
}

/** An xls file whose numbers have the format 00000. A cell `{formula}` is a shared formula with that result. */
function xls(sheets, { smallSectors = false } = {}) {
  const words = (...values) => Buffer.from(Uint16Array.from(values).buffer);
  const longs = (...values) => Buffer.from(Int32Array.from(values).buffer);
  const padded = (size, parts, fill = 0) => Buffer.concat([...parts, Buffer.alloc(size, fill)], size);
  const record = (type, ...parts) => Buffer.concat([words(type, Buffer.concat(parts).length), ...parts]);
  const wide = (value) => Buffer.concat([Buffer.of(1), Buffer.from(value, 'utf16le')]);
  const string = (value) => Buffer.concat([words(value.length), wide(value)]);
  const section = (records) => Buffer.concat([record(0x809, words(0x600, 0)), ...records, record(0xa)]);
  function cell(value, row, column) {
    if (typeof value === 'number') return record(0x27e, words(row, column, 0), longs(value * 4 + 2));
    if (typeof value === 'string') return record(0x204, words(row, column, 0), string(value));
    const formula = record(0x6, words(row, column, 0, 0, 0, 0, 0xffff));
    return Buffer.concat([formula, record(0x4bc), record(0x207, string(value.formula))]);
  }
  const bodies = sheets.map(({ rows, hiddenColumns = [] }) =>
    section([
      ...hiddenColumns.map((column) => record(0x7d, words(column, column, 0, 0, 1, 0))),
      ...rows.flatMap((values, row) => values.map((value, column) => cell(value, row, column))),
    ]),
  );
  const globals = (start) =>
    section([
      record(0x41e, words(164), string('00000')),
      record(0xe0, words(0, 164)),
      ...sheets.map(({ hidden }, index) => {
        const offset = start + Buffer.concat(bodies.slice(0, index)).length;
        return record(0x85, longs(offset), Buffer.of(hidden ? 1 : 0, 0, 1), wide(`${index}`));
      }),
    ]);
  const END = -2;
  const chain = (first, length) => Array.from({ length }, (_, at) => (at + 1 < length ? first + at + 1 : END));
  const entry = (name, type, first, size) =>
    Buffer.concat([
      padded(64, [Buffer.from(name, 'utf16le')]),
      padded(52, [words(2 * name.length + 2, type)]),
      longs(first, size, 0),
    ]);
  // After the header: the allocation table, the directory, the table of small sectors, and 8 sectors of records.
  return Buffer.concat([
    padded(
      512,
      [
        padded(24, [Buffer.from('d0cf11e0a1b11ae1', 'hex')]),
        words(0x3e, 3, 0xfffe, 9, 6, 0, 0, 0),
        longs(0, 1, 1, 0, 4096, 2, 1, END, 0, 0),
      ],
      0xff,
    ),
    padded(512, [longs(-3, END, END, ...chain(3, 8))], 0xff),
    padded(
      512,
      smallSectors
        ? [entry('Root Entry', 5, 3, 4096), entry('Workbook', 2, 0, 2048)]
        : [entry('Root Entry', 5, END, 0), entry('Workbook', 2, 3, 4096)],
    ),
    padded(512, [longs(...chain(0, 32))], 0xff),
    padded(4096, [globals(globals(0).length), ...bodies]),
  ]);
}

const ANN = { name: 'Ann', email: 'ann@example.com', phone: '+8613800138000' };
const ANN_ROW = ['00007', 'Ann', 'ann@example.com', '13800138000'];
const [OTHER_EMAIL, OTHER_PHONE] = ['other@example.com', '13900139000'];
const EMERGENCY = [
  ['员工', '', '', '', '紧急联系人', '', ''],
  ['工号', '姓名', '邮箱', '联系电话', '关系', '姓名', '手机号'],
  [...ANN_ROW, '配偶', 'Bob', OTHER_PHONE],
];
const TWO_ROWS = [['工号', '姓名', '联系方式', ''], ['', '', '邮箱', '手机号'], ANN_ROW];
const withColumn = (heading, value) => [
  ['Employee ID', 'Name', 'Work Email', '联系电话', heading],
  [...ANN_ROW, value],
];

/** Each lists only Ann. */
const ANN_FILES = {
  "a manager's email": () => csv(withColumn('Email (Manager)', OTHER_EMAIL)),
  'a personal email': () => csv(withColumn('Email [personal]', OTHER_EMAIL)),
  'an email with an unknown remark': () => csv(withColumn('Email (Mentor)', OTHER_EMAIL)),
  "an emergency contact's phone": () => csv(withColumn('手机号（紧急联系人）', OTHER_PHONE)),
  'a landline': () => csv(withColumn('电话', '010 6552 9988')),
  'a hidden email': () => workbook(withColumn('邮箱', OTHER_EMAIL), { columns: [{}, {}, {}, {}, { hidden: true }] }),
  'harmless remarks': () => csv([['*工号【必填】', '姓名(Name)', 'Email (work)', '手机号（11位）'], ANN_ROW]),
  'merged groups of columns': () => workbook(EMERGENCY, merged('A1:D1', 'E1:G1')),
  'one numbered group': () =>
    workbook(
      [['紧急联系人1'], ['关系', '手机号', ...EMERGENCY[1].slice(0, 4)], ['配偶', OTHER_PHONE, ...ANN_ROW]],
      merged('A1:B1'),
    ),
  'groups of columns in CSV': () => csv(EMERGENCY),
  'a merged heading of two rows': () => workbook(TWO_ROWS, merged('A1:A2', 'B1:B2', 'C1:D1')),
  'a heading of two rows in CSV, on each page': () => csv([...TWO_ROWS, ...TWO_ROWS]),
  'a heading in each language': () => csv([ROWS[0], ['userId', 'name', 'email', 'phone'], ANN_ROW]),
  'a title in the middle': () => csv([['', '', '经理名单'], ROWS[0], ANN_ROW]),
  'a hidden row': () => workbook([ROWS[0], ANN_ROW], { rowDefs: new Map([[1, { hidden: true }]]) }),
  'a stray cell in the last corner': () =>
    withXml(
      workbook(TWO_ROWS, merged('A1:A2', 'B1:B2', 'C1:D1')),
      '</sheetData>',
      '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>$&',
    ),
  'only text, as xls': () => xls([{ rows: [ROWS[0], ANN_ROW] }]),
  'only text, as a very small xls': () => xls([{ rows: [ROWS[0], ANN_ROW] }], { smallSectors: true }),
};

const secondSheet = (rows) =>
  writeXlsx({
    sheets: [
      { name: '北京', rows: ROWS },
      { name: '上海', rows },
    ],
  });
const withRow = (row, cells) => withXml(workbook([ROWS[0]]), '</sheetData>', `<row r="${row}">${cells}</row>$&`);

const HTML = '\r\n<html><body><table><tr><td>工号</td><td>姓名</td></tr></table>';

const REFUSALS = [
  ['a web page named .xls', () => iconv.encode(HTML, 'gbk'), 'save it as xlsx.'],
  ['one in UTF-16', () => iconv.encode(HTML, 'utf-16'), 'save it as xlsx.'],
  ["Excel 2003's XML", () => '<?xml version="1.0"?><Workbook/>', 'save it as xlsx.'],
  [
    'an xls with a hidden sheet',
    () => xls([{ hidden: true, rows: ROWS }, { rows: [ROWS[0], ANN_ROW] }]),
    'save it as xlsx.',
  ],
  [
    'an xls with a hidden email',
    () => xls([{ hiddenColumns: [4], rows: withColumn('邮箱', OTHER_EMAIL) }]),
    '"邮箱" (E)',
  ],
  ['an xls with a formatted id', () => xls([{ rows: [ROWS[0], ANN_ROW.with(0, 7)] }]), 'save it as xlsx.'],
  [
    'an xls with a shared formula',
    () => xls([{ rows: [ROWS[0], ANN_ROW.with(2, { formula: ANN.email })] }]),
    'save it as xlsx.',
  ],
  [
    'an xls with a row of formulas',
    () => xls([{ rows: [ROWS[0], ANN_ROW.map((formula) => ({ formula })), ANN_ROW] }]),
    'Row 2 has',
  ],
  [
    'an xls with a formula in a heading',
    () => xls([{ rows: [ROWS[0].with(2, { formula: 'email' }), ANN_ROW] }]),
    'Row 1 has',
  ],
  ['two emails', () => csv(withColumn('邮箱', OTHER_EMAIL)), '"Work Email" (C), "邮箱" (E)'],
  ['a surer heading with a remark', () => csv(withColumn('手机号（备用）', OTHER_PHONE)), '"手机号（备用）" (E)'],
  ['an only email with a remark', () => `userId,Email (Mentor)\n1,${OTHER_EMAIL}`, '"Email (Mentor)" (B) may not'],
  ['an unknown group', () => `,,担保人\n工号,姓名,手机号\n1,Ann,${OTHER_PHONE}`, '"担保人 / 手机号" (C) may not'],
  ['a rounded id', () => workbook([ROWS[0], [1.10101199003071e17, 'Ann']]), 'may have lost digits'],
  ['an id with a fraction', () => workbook([ROWS[0], [7.5, 'Ann']], formatted(7.5, '000')), 'may have lost digits'],
  ['an id that became a date', () => workbook([ROWS[0], [46024, 'Ann']], formatted(46024, 'd-mmm')), 'as a date'],
  [
    'a formula with no result',
    () => withRow(5000, '<c r="A5000"><v>1</v></c><c r="C5000"><f>A5000</f><v/></c>'),
    'row 5000 of "名单": email: is a formula',
  ],
  [
    'a sheet with an unknown id heading',
    () => secondSheet([['胸牌', '姓名', '邮箱'], ANN_ROW]),
    '"上海" seems to list',
  ],
  ['a sheet with no headings', () => secondSheet([ANN_ROW, ANN_ROW]), '"上海" seems to list'],
];

describeStore('importing staff', () => {
  const bus = useBus();
  const upload = (api, file, query = '') => api.request('POST', `${RECIPIENTS}/import?${query}`, file);

  it.each(Object.keys(FILES))('reads %s', async (name) => {
    const api = await bus.tenant();
    expect((await upload(api, await FILES[name]())).data).toMatchObject({ applied: true, added: 2 });
    expect(await api.list(RECIPIENTS)).toMatchObject(STAFF);
  });

  const added = async (file) => {
    const { data, message } = await upload(await bus.tenant(), await file, 'dryRun=true');
    return data?.rows.map(({ userId, fields }) => ({ userId, ...fields })) ?? message;
  };

  it.each(Object.keys(ANN_FILES))("takes a person's own details from a file with %s", async (name) => {
    expect(await added(ANN_FILES[name]())).toEqual([{ userId: '00007', ...ANN }]);
  });

  it.each(REFUSALS)('refuses %s', async (_name, file, cause) => {
    expect((await upload(await bus.tenant(), await file())).message).toContain(cause);
  });

  it('reads an id as its format shows it', async () => {
    const ids = {
      '00000_ ': '00007',
      '00000;@': '00007',
      '000\\-000': '000-007',
      '00000_);[Red]\\(00000\\)': '00007',
      '[$-804]0000': '0007',
      '"E"General': 'E7',
      '0.00': '7',
      '#,##0': '7',
    };
    for (const [format, userId] of Object.entries(ids))
      expect(await added(workbook([ROWS[0], [7, 'Ann']], formatted(7, format)))).toEqual([{ userId, name: 'Ann' }]);
  });

  it('gives a merged value to each of its rows, and reads every sheet', async () => {
    expect(await added(workbook([ROWS[0], ANN_ROW, ['8', 'Bob']], merged('C2:C3')))).toMatchObject([
      { email: ANN.email },
      { email: ANN.email },
    ]);
    expect(await added(secondSheet([['员工代码', '姓名', '邮箱'], ANN_ROW]))).toHaveLength(3);
  });

  it('tells people from totals and from blanks', async () => {
    const file = 'Team,Name,Employee ID\n,Sum,1\n,Na,2\nTotal,Null,3\n,Total,3\nSum,,3\n,3 people,Sum';
    expect(await added(file)).toEqual([
      { userId: '1', name: 'Sum' },
      { userId: '2', name: 'Na' },
      { userId: '3', name: 'Null' },
    ]);
  });

  it("reads a tenant's file ahead of another tenant's queue", async () => {
    const [busy, other] = [await bus.tenant(), await bus.tenant()];
    let waiting = 8;
    const queue = Array.from({ length: waiting }, () => upload(busy, csv(), 'dryRun=true').then(() => waiting--));
    await Promise.race(queue);
    expect((await upload(other, csv())).data.added).toBe(2);
    expect(waiting).toBeGreaterThan(1);
    await Promise.all(queue);
  });

  it.each([
    ['big5', '工號,姓名', '財務經理'],
    ['big5', 'userId,name', '財務經理'],
    ['gbk', 'userId,name', '财务经理'],
    ['windows-1251', 'userId,name', 'Иван Петров'],
    ['windows-1250', 'userId,name', 'Łukasz Dvořák'],
    ['windows-1252', 'userId,name', 'Müller'],
  ])('asks for the encoding of a file in %s with the headings %s', async (encoding, headings, name) => {
    const [api, file] = [await bus.tenant(), iconv.encode(`${headings}\n1,${name}`, encoding)];
    expect(await upload(api, file)).toMatchObject({ status: 400, error: 'encoding_needed' });
    await upload(api, file, `encoding=${encoding}`);
    expect(await api.list(RECIPIENTS)).toMatchObject([{ name }]);
  });

  it('refuses an unknown encoding, and trusts a byte order mark over a named one', async () => {
    const api = await bus.tenant();
    expect((await upload(api, csv(), 'encoding=ansi')).message).toContain('encoding: is not a known');
    expect((await upload(api, `\ufeff${csv()}`, 'encoding=big5')).data).toMatchObject({ encoding: 'utf-8', added: 2 });
  });

  it.each([
    ['Last Name,First Name', ['Lee,Ann', '王,小明', 'Na,Li', ',Cher'], ['Ann Lee', '王小明', 'Li Na', 'Cher']],
    ['Name,Surname', ['Ann,Lee', '"Lee, Ann",Lee', 'Lin,Li'], ['Ann Lee', 'Lee, Ann', 'Lin Li']],
    ['姓氏,名字', ['王,小明', '王,王小明'], ['王小明', '王小明']],
    ['Name,First Name,First Name,Last Name', ['Dr Lee,Ann,Bob,Lee'], ['Dr Lee']],
  ])('makes one name of %s', async (headings, rows, names) => {
    const file = [`userId,${headings}`, ...rows.map((row, id) => `${id},${row}`)].join('\n');
    expect((await added(file)).map(({ name }) => name)).toEqual(names);
  });

  it('says which columns it has used, and which not', async () => {
    const api = await bus.tenant();
    const layoutOf = async (file) => {
      const { columns, unusedColumns } = (await upload(api, await file, 'dryRun=true')).data;
      return [columns, unusedColumns];
    };
    expect(await layoutOf('ID,First Name,Last Name,Team,,Email (Manager)\n1,Ann,Lee')).toEqual([
      { userId: 'ID', name: 'First Name + Last Name' },
      ['Team', 'Email (Manager)'],
    ]);
    expect(await layoutOf(workbook([['ID', 'First Name', 'Email']]))).toEqual([
      { userId: 'ID', email: 'Email' },
      ['First Name'],
    ]);
  });

  it('writes only what changes, keeps what a blank cell has, and is one audit entry', async () => {
    const api = await bus.tenant();
    await upload(api, csv());
    const [before] = await api.list(RECIPIENTS);
    const second = csv([ROWS[0], ['007', '', '', '13800138000'], ['A12', '新名字', '', ''], ['3', '新人', '', '']]);
    const expected = {
      added: 1,
      changed: 1,
      unchanged: 1,
      rows: [
        { row: 3, action: 'change', fields: { name: '新名字' } },
        { row: 4, action: 'add' },
      ],
    };
    expect((await upload(api, second, 'dryRun=true')).data).toMatchObject({ ...expected, applied: false });
    expect((await upload(api, second)).data).toMatchObject({ ...expected, applied: true });
    expect((await api.list(RECIPIENTS)).at(-1)).toEqual(before);
    expect(await api.list('/api/access/audit', { targetType: 'recipient' })).toMatchObject([
      { action: 'recipient.import' },
      { details: { added: 2 } },
    ]);
  });

  it('names each refused row, and then applies none, from the command line', async () => {
    const [api, file] = [await bus.tenant(), path.join(scratchFolder(), 'staff.csv')];
    const run = (...flags) =>
      cli(['recipients', 'import', file, ...flags], { env: { ZENITH_URL: bus.url, ZENITH_API_KEY: api.key } }).exited;
    writeFileSync(
      file,
      csv([
        ...ROWS,
        ['1', 'a', '', '1.38E+10'],
        ['2', 'b', '', '1 (312) 555-0123'],
        ['007', 'c', '', ''],
        ['', 'd', '', ''],
        ['4', 'e', 'f', 'g', 'h'],
        ['制表人：人事部'],
      ]),
    );
    const refused = await run();
    expect(refused.code).toBe(1);
    expect(refused.stdout).toMatch(
      /row 4.*1\.38E\+10.*\nrow 5.*region CN.*\nrow 6.*also in row 2.*\nrow 7.*userId.*\nrow 8.*more cells.*\nrow 9.*note.*\nNothing was changed/,
    );
    writeFileSync(file, iconv.encode('userId,name,Отдел\n1,Иван', 'windows-1251'));
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('--encoding names it') });
    expect(await run('--dry-run', '--encoding', 'windows-1251')).toMatchObject({
      stdout: expect.stringContaining('name=Иван'),
      stderr: 'Columns not used: Отдел\n',
    });
    writeFileSync(file, csv());
    expect(await run('--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining('row 2: add 007') });
    expect(await api.list(RECIPIENTS)).toEqual([]);
    expect(await run()).toMatchObject({ code: 0, stdout: 'Added 2, changed 0, unchanged 0.\n' });
  });

  it('refuses a file that it cannot read, and says why', async () => {
    const api = await bus.tenant();
    expect((await upload(api, 'a,b\n1,2')).message).toContain('No row of headings');
    expect((await upload(api, 'userId,name,name\n1,2,3')).message).toContain('twice');
    expect((await upload(api, 'userId,name\n1,"open')).message).toContain('Quote');
    expect(
      (await upload(api, zipSync({ 'xl/workbook.xml': new Uint8Array(170 * 2 ** 20) }, { level: 1 }))).status,
    ).toBe(413);
  });

  it("reads a phone number by the policy's region, and guesses none", async () => {
    const api = await bus.tenant();
    const phoneOf = async (phone) => {
      const { data, issues } = await api.request('PUT', `${RECIPIENTS}/1`, { phone });
      return data?.phone ?? issues[0].path;
    };
    for (const same of ['１３８－００１３－８０００', '8613800138000', '0086 138 0013 8000', '(+86) 13800138000'])
      expect(await phoneOf(same)).toBe('+8613800138000');
    for (const bad of [
      '(415) 555-2671',
      '1 (312) 555-0123',
      '1-312-555-0123',
      '12345',
      '+86 138',
      '13800138000 ext. 5',
    ])
      expect(await phoneOf(bad)).toBe('phone');
    expect(await phoneOf('+86 10 6552 9988')).toBe('+861065529988');
    expect((await api.request('PUT', POLICY, { phoneRegion: 'XX' })).status).toBe(400);
    await api.put(POLICY, { phoneRegion: 'us' });
    expect(await phoneOf('1 (312) 555-0123')).toBe('+13125550123');
  });
});
