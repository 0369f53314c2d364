export { judgeBySuccessWhen } from './options.ts';
