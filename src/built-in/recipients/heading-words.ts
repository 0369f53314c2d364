// What the words of a heading mean.

/** As `spellingOf` gives them. A field's lists go from its surest headings to its vaguest. */
const HEADINGS = {
  userId: [
    'userid 用户id',
    '工号 员工工号 员工编号 员工代码 员工编码 员工号 员工id 职工号 职工编号 人员编号 人员编码 用户编号 employeeid employeeno employeenumber employeecode staffid staffno staffnumber empid empno',
    '账号',
    'id',
    '编号',
  ],
  name: ['name 姓名 员工姓名 人员姓名 fullname employeename', 'displayname 名字', '名称'],
  email: [
    'email 邮箱 企业邮箱 工作邮箱 公司邮箱 电子邮箱 电子邮件 邮箱地址 邮件地址 workemail emailaddress',
    '邮件 mail',
  ],
  phone: [
    'mobile 手机号 手机号码 手机 移动电话 mobilephone mobilenumber cellphone',
    'phone phonenumber 联系电话',
    '电话 电话号码 telephone tel',
  ],
  chatId: ['chatid 聊天账号 聊天id', '飞书id 飞书账号 企业微信账号 企业微信id 企微账号 钉钉id 钉钉账号 slackid'],
  locale: ['locale 首选语言', '语言 language lang'],
};
export type Field = keyof typeof HEADINGS;

export interface Meaning {
  field: Field;
  /** 0 is the surest. */
  rank: number;
}

const MEANINGS = new Map(
  Object.entries(HEADINGS).flatMap(([field, lists]) =>
    lists.flatMap((list, rank) => list.split(' ').map((name) => [name, { field: field as Field, rank }] as const)),
  ),
);

const MAX_HEADING_LENGTH = 64;
const BRACKETS = /[()[\]【】]/;

/** A remark or a group's label that leaves a column the employee's own. */
export const OWN =
  /^(required|optional|mandatory|unique|work|primary|(必填|选填|可选|非必填)项?|唯一|\d+位|86|工作|企业|公司|本人|员工|联系方式|通讯方式|(员工|人员|个人)?(基本|基础|联系|账号|工作)?(信息|资料)|(employee|staff|basic|contact)(info|information|details)?|personal(info|information|details))$/;
/** One that makes it somebody else's, or not for work. */
export const NOT_OWN =
  /manager|supervisor|assistant|emergency|spouse|nextofkin|personal|private|home|紧急|上级|主管|经理|领导|助理|配偶|家属|家庭|亲属|个人|私人/;

/** The heading and each remark in brackets, without case, spaces or punctuation. */
export function wordsOf(heading: string): string[] {
  const parts = heading.normalize('NFKC').toLowerCase().split(BRACKETS);
  return parts.map(spellingOf).filter((word) => word);
}

function spellingOf(part: string): string {
  return part.replace(/[\s+\p{P}\p{Cf}]/gu, '');
}

/** What a heading names, whatever its remarks say. */
export function meaningOf(heading: string): Meaning | undefined {
  if (heading.length > MAX_HEADING_LENGTH) return undefined;
  const [meaning, ...remarks] = wordsOf(heading)
    .filter((word) => !OWN.test(word))
    .map((word) => MEANINGS.get(word));
  // Phone (Mobile) is as sure as Mobile.
  return remarks.reduce(
    (best, each) => (best && each?.field === best.field && each.rank < best.rank ? each : best),
    meaning,
  );
}
