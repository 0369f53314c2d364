// Maps a column heading to the field that it names.

/**
 * Headings as `stripPunctuation` returns them, in lower case. Each field's lists go from the most specific to the
 * vaguest.
 */
const HEADINGS = {
  userId: [
    'userid 用户id',
    '工号 员工工号 员工编号 员工代码 员工编码 员工号 员工id 职工号 职工编号 人员编号 人员编码 用户编号 employeeid employeeno employeenumber employeecode staffid staffno staffnumber empid empno 工號 員工編號 員工代號',
    '账号',
    'id',
    '编号',
  ],
  name: ['name 姓名 员工姓名 人员姓名 fullname employeename', 'displayname 名字', '名称'],
  firstName: ['firstname givenname forename 名'],
  lastName: ['lastname surname familyname 姓 姓氏'],
  email: [
    'email 邮箱 企业邮箱 工作邮箱 公司邮箱 电子邮箱 电子邮件 邮箱地址 邮件地址 workemail emailaddress 郵箱 電子郵件 電子信箱',
    '邮件 mail',
  ],
  phone: [
    'mobile 手机号 手机号码 手机 移动电话 mobilephone mobilenumber cellphone 手機 手機號碼 行動電話',
    'phone phonenumber 联系电话',
    '电话 电话号码 telephone tel',
  ],
  chatId: ['chatid 聊天账号 聊天id', '飞书id 飞书账号 企业微信账号 企业微信id 企微账号 钉钉id 钉钉账号 slackid'],
  locale: ['locale 首选语言', '语言 language lang'],
};
export type Field = keyof typeof HEADINGS;

export interface FieldMatch {
  field: Field;
  /** 0 is the most specific. */
  rank: number;
}

const MATCHES = new Map(
  Object.entries(HEADINGS).flatMap(([field, lists]) =>
    lists.flatMap((list, rank) => list.split(' ').map((name) => [name, { field: field as Field, rank }] as const)),
  ),
);

export const MAX_HEADING_LENGTH = 64;
const BRACKETS = /[()[\]【】]/;

/** A remark or group label that still means the employee's own data. */
export const OWN_REMARK =
  /^(required|optional|mandatory|unique|work|primary|(必填|选填|可选|非必填)项?|唯一|\d+位|86|工作|企业|公司|本人|员工|联系方式|通讯方式|(员工|人员|个人)?(基本|基础|联系|账号|工作)?(信息|资料)|(employee|staff|basic|contact)(info|information|details)?|personal(info|information|details))$/;
/** A remark or group label that means somebody else's data, or private data. */
export const FOREIGN_REMARK =
  /manager|supervisor|assistant|emergency|spouse|nextofkin|personal|private|home|紧急|上级|主管|经理|领导|助理|配偶|家属|家庭|亲属|个人|私人/;

/** Splits a heading into its main text and its bracketed remarks, in lower case and without spaces or punctuation. */
export function splitHeading(heading: string): string[] {
  const parts = heading.normalize('NFKC').toLowerCase().split(BRACKETS);
  return parts.map(stripPunctuation).filter((word) => word);
}

function stripPunctuation(part: string): string {
  return part.replace(/[\s+\p{P}\p{Cf}]/gu, '');
}

/** Finds the field that a heading names, even if a remark says that it is somebody else's. */
export function matchField(heading: string): FieldMatch | undefined {
  if (heading.length > MAX_HEADING_LENGTH) return undefined;
  const [match, ...remarks] = splitHeading(heading)
    .filter((word) => !OWN_REMARK.test(word))
    .map((word) => MATCHES.get(word));
  // A remark can improve the rank: "Phone (Mobile)" ranks as "Mobile".
  return remarks.reduce(
    (best, remark) => (best && remark?.field === best.field && remark.rank < best.rank ? remark : best),
    match,
  );
}

export function isChineseHeading(heading: string): boolean {
  return splitHeading(heading).some((word) => /\p{sc=Han}/u.test(word) && MATCHES.has(word));
}
