// Where a reference stands in an XML template, and how a value is escaped there.
import { parseXml, XmlCdata, XmlElement, type XmlNode, XmlText } from '@rgrove/parse-xml';
import { messageOf } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { REFERENCE } from './reference.ts';

/** Private-use characters, which XML allows in no name. */
const MARKER = /\uE000(\d+)\uE001/g;
/** XML 1.0 cannot hold these, even as references. */
const FORBIDDEN = /[^\t\n\r -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&apos;' };

type Escape = (value: string) => string;

/** A parser would turn these line breaks and tabs into others, unless they are references. */
function escaping(characters: RegExp): Escape {
  return (value) =>
    value.replace(FORBIDDEN, '\uFFFD').replace(characters, (each) => ENTITIES[each] ?? `&#${each.charCodeAt(0)};`);
}
/** A `]` at the end could join the template's own text to make `]]>`. */
const inText = escaping(/[&<>\r]|\]$/g);
const inAttribute = escaping(/[&<>"'\t\n\r]/g);

/** CDATA has no escapes, so a value that could end it is written between two sections. */
const inCdata: Escape = (value) =>
  /[\]>\r]/.test(value) ? `]]>${inText(value)}<![CDATA[` : value.replace(FORBIDDEN, '\uFFFD');

/** Gives the escape for each of the template's references, or says what is wrong with it. */
export function findXmlEscapes(template: string): Escape[] | Text {
  if (template.search(FORBIDDEN) >= 0) return text('has a character that XML cannot hold', '含有 XML 不允许的字符');
  let count = 0;
  const marked = template.replace(/[\uE000\uE001]/g, 'x').replace(REFERENCE, () => `\uE000${count++}\uE001`);
  const escapes = new Map<number, Escape>();
  function visit(node: XmlNode): void {
    const note = (content: string, escapeValue: Escape): void => {
      for (const [, position] of content.matchAll(MARKER)) escapes.set(Number(position), escapeValue);
    };
    if (node instanceof XmlText) note(node.text, node instanceof XmlCdata ? inCdata : inText);
    if (!(node instanceof XmlElement)) return;
    for (const value of Object.values(node.attributes)) note(value, inAttribute);
    node.children.forEach(visit);
  }
  try {
    parseXml(marked, { preserveCdata: true }).children.forEach(visit);
  } catch (error) {
    const [reason] = messageOf(error).split('\n');
    return text(`is not well-formed XML: ${reason}`, `不是格式正确的 XML：${reason}`);
  }
  if (/^<\?xml[^>]*encoding\s*=\s*["'](?!utf-8["'])/i.test(template)) {
    return text('is sent in UTF-8, so it cannot declare another encoding', '请求体以 UTF-8 发送，不能声明其他编码');
  }
  if (escapes.size === count) return Array.from({ length: count }, (_, position) => escapes.get(position) as Escape);
  return text("may have variables only in text and in attributes' values", '变量只能出现在文本和属性值中');
}
