export { runDetail, runRoutes, runView } from './routes.ts';
