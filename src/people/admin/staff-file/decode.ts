// Turns a CSV file's bytes into text. A code page is never guessed, because a wrong guess garbles names in silence.
import { isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import { invalidField } from '../../../base/errors.ts';
import { text } from '../../../base/text.ts';
import { isChineseHeading } from './heading-fields.ts';

const HEADING_BYTES = 16 * 1024;
/** Many systems export a web page, or Excel 2003's XML, under the name .xls. */
const MARKUP = /^\s*(<(!|\?xml|html|head|meta|body|style|table|div)|MIME-Version:)/i;

const IS_MARKUP = text(
  'This is a web page or XML, and not a workbook. Open it in Excel, and save it as xlsx.',
  '该文件是网页或 XML，不是工作簿。请用 Excel 打开后另存为 xlsx。',
);
const ENCODING_NEEDED = text(
  'The file is not Unicode. Name its encoding, such as gbk, big5 or windows-1252, or save it as xlsx or CSV UTF-8.',
  '文件不是 Unicode 编码。请指定编码（如 gbk、big5、windows-1252），或另存为 xlsx 或 CSV UTF-8。',
);
const UNKNOWN_ENCODING = text(
  'is not a known encoding, such as gbk, big5 or windows-1252',
  '不是已知的编码（如 gbk、big5、windows-1252）',
);

export function decodeCsv(file: Buffer, named: string | undefined): { content: string; encoding: string } {
  if (named && !iconv.encodingExists(named)) throw invalidField('encoding', UNKNOWN_ENCODING);
  const encoding = readByteOrderMark(file) ?? named ?? proveEncoding(file);
  const content = iconv.decode(file, encoding ?? 'latin1');
  if (MARKUP.test(content)) throw invalidField('', IS_MARKUP, 'unreadable_file');
  if (!encoding) throw invalidField('', ENCODING_NEEDED, 'encoding_needed');
  return { content, encoding };
}

function readByteOrderMark(file: Buffer): string | undefined {
  const start = file.toString('hex', 0, 3);
  if (start === 'efbbbf') return 'utf-8';
  return /^(fffe|feff)/.test(start) ? 'utf-16' : undefined;
}

function proveEncoding(file: Buffer): string | undefined {
  if (file.subarray(0, 8).includes(0)) return 'utf-16';
  if (isUtf8(file)) return 'utf-8';
  const cells = iconv.decode(file.subarray(0, HEADING_BYTES), 'gb18030').split(/[,;\t|\r\n]/);
  return cells.some(isChineseHeading) ? 'gb18030' : undefined;
}
