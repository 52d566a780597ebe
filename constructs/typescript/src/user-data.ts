import { Token } from 'aws-cdk-lib/core';
import { MultipartUserData, UserData } from 'aws-cdk-lib/aws-ec2';
import { readMultipart } from './private/mime';

const SHELL_SCRIPT = 'text/x-shellscript';
const TYPES_BY_START = {
  '#!': SHELL_SCRIPT,
  '#cloud-config': 'text/cloud-config',
  '#cloud-boothook': 'text/cloud-boothook',
};

/**
 * User data as MIME multipart, which Batch and Amazon Linux node groups require.
 *
 * Each part is a script, cloud-config, a NodeConfig or a whole MIME document, indented or not.
 * A script without a #! line runs in bash. Commands that are added to a UserData later are included.
 */
export function multipartUserData(...parts: (string | UserData)[]): UserData {
  if (!parts.length) throw new Error('multipartUserData() got no parts. Give it a script.');
  const document = new MultipartUserData();
  for (const source of parts) {
    // Once now, to throw where the stack trace shows the caller; and again at synth.
    render(source).forEach((_, index) => document.addPart({ renderBodyPart: () => [render(source)[index]] }));
  }
  return document;
}

function render(source: string | UserData): string[] {
  const text = dedented(typeof source === 'string' ? source : source.render());
  if (!/^(MIME-Version|Content-Type):/i.test(text)) return [asPart(text)];
  const { parts, fault } = readMultipart(text);
  if (fault) throw new Error(`${fault} Mend it, or give multipartUserData() only the scripts.`);
  return parts;
}

function dedented(text: string): string {
  const lines = text
    .replace(/^\ufeff/, '')
    .split(/\r?\n/)
    .map((line) => line.replace(/^[ \t]+$/, ''));
  // Text that starts right after the opening quote has no indent on its first line.
  const flush = /^\S/.test(lines[0]) ? lines.splice(0, 1) : [];
  const filled = lines.filter(Boolean);
  let margin = /^[ \t]*/.exec(filled[0] ?? '')?.[0] ?? '';
  while (!filled.every((line) => line.startsWith(margin))) margin = margin.slice(0, -1);
  return [...flush, ...lines.map((line) => line.slice(margin.length))].join('\n').replace(/^\n+/, '');
}

function asPart(text: string): string {
  if (!text.trim() || /^(<powershell>|\[settings)/.test(text)) {
    const kind = text.trim() ? 'PowerShell or Bottlerocket settings' : 'empty';
    throw new Error(`A part of the user data is ${kind}. Give multipartUserData() a Linux script.`);
  }
  const type = typeOf(text);
  const body = type ? text : `#!/bin/bash\n${text}`;
  const header = `Content-Type: ${type ?? SHELL_SCRIPT}; charset="utf-8"`;
  if (/^\p{ASCII}*$/u.test(body) || Token.isUnresolved(body)) return `${header}\n\n${body}`;
  const encoded = Buffer.from(body)
    .toString('base64')
    .replace(/.{1,76}/g, '$&\n');
  return `${header}\nContent-Transfer-Encoding: base64\n\n${encoded}`;
}

function typeOf(text: string): string | undefined {
  if (/^(---|\w+:)/.test(text) && /^apiVersion: node\.eks\.aws\//m.test(text)) return 'application/node.eks.aws';
  return Object.entries(TYPES_BY_START).find(([start]) => text.startsWith(start))?.[1];
}
