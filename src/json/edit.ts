// Edits to JSON text that leave every other byte as it was written.
import { type Node, parseTree } from 'jsonc-parser';

interface Splice {
  start: number;
  end: number;
}

/** Puts members at the start of an object that has others and lacks these. */
export function prependMembers(source: string, members: Record<string, unknown>): string {
  const added = JSON.stringify(members).slice(1, -1);
  return added ? `{${added},${source.slice(1)}` : source;
}

/** Removes the members, at any depth, whose path `unwanted` accepts. */
export function removeMembers(source: string, unwanted: (path: string[]) => boolean): string {
  const splices: Splice[] = [];
  const search = (node: Node, path: string[]): void => {
    const children = node.children ?? [];
    if (node.type === 'array') for (const child of children) search(child, path);
    if (node.type !== 'object') return;

    let keptAny = false;
    children.forEach((member, index) => {
      const [key, value] = member.children ?? [];
      const memberPath = [...path, key?.value];
      if (!unwanted(memberPath)) {
        keptAny = true;
        if (value) search(value, memberPath);
      } else if (keptAny) {
        // Goes with the comma before it; a leading member goes with the comma after it.
        splices.push({ start: endOf(children[index - 1] ?? member), end: endOf(member) });
      } else {
        splices.push({ start: member.offset, end: children[index + 1]?.offset ?? endOf(member) });
      }
    });
  };
  const root = parseTree(source);
  if (root) search(root, []);

  let edited = '';
  let position = 0;
  for (const { start, end } of splices) {
    edited += source.slice(position, start);
    position = end;
  }
  return edited + source.slice(position);
}

function endOf(node: Node): number {
  return node.offset + node.length;
}
