import { fieldsOf, GAP, sketch } from './synth';

const LARGEST_USER_DATA = 16 * 1024;

/** The parts of a multipart document, or why it has none. */
export function readMultipart(text: string): { parts: string[]; fault?: string } {
  const broken = (cause: string) => ({ parts: [], fault: `The user data is not MIME multipart${cause}.` });
  const headers = /^(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)*/.exec(text)?.[0] ?? '';
  const type = /^Content-Type:\s*multipart\/.*(?:\n[ \t].*)*/im.exec(headers)?.[0];
  if (!type) {
    const header = /^([ \t]*)Content-Type:\s*multipart\//im.exec(text);
    if (!header || text.trimStart().startsWith('#!')) return broken('');
    return broken(
      header[1] ? ', because it is indented' : ', because a blank line or other text comes before its Content-Type',
    );
  }
  const declared = /boundary\s*=\s*(?:"([^"]+)"|([^\s;]+))/i.exec(type);
  if (!declared) return broken(', because it declares no boundary');
  const boundary = (declared[1] ?? declared[2]).replace(/[^\w]/g, '\\$&');
  const [body] = text.split(new RegExp(`\\n--${boundary}--[ \\t]*$`, 'm'));
  const parts = body.split(new RegExp(`\\n--${boundary}[ \\t]*\\n`)).slice(1);
  if (parts.length) return { parts };
  return broken(/^[ \t]+--\S/m.test(text) ? ', because it is indented' : ', because no line opens a part');
}

/** What is surely wrong with a launch template's resolved UserData, for Batch. It never quotes the text. */
export function userDataFault(userData: unknown): string | undefined {
  const plain = fieldsOf(userData)['Fn::Base64'];
  if (plain === undefined && /^\s*(#|MIME-Version:|Content-Type:)/.test(sketch(userData))) {
    return 'The user data is not base64.';
  }
  if (plain === undefined && typeof userData !== 'string') return undefined;
  const text = plain === undefined ? Buffer.from(String(userData), 'base64').toString() : sketch(plain);
  if (Buffer.byteLength(text.split(GAP).join('')) > LARGEST_USER_DATA) {
    return "The user data is over EC2's limit of 16 KB.";
  }
  // A gap can hold headers or parts, but it cannot mend a script or an indented start.
  const mayBeMended = plain !== undefined && text.includes(GAP) && !/^(#!|\s+[^\s\0])/.test(text);
  return mayBeMended || !text.trim() ? undefined : readMultipart(text.replace(/\r\n/g, '\n')).fault;
}
