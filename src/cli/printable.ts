/** Users' text must not be able to move the cursor or recolour the terminal. */
export function printable(content: string): string {
  return content.replace(/\p{Cc}+/gu, ' ');
}
