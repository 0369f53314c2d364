export { smsTemplateChange, smsTemplateResource, smsTemplateRoutes } from './sms-templates.ts';
