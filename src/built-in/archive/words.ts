export { formatTime, SHEET_WORDS } from '../words.ts';
